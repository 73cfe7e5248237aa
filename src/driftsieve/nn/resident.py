"""Rows that stay on the device while a network trains on them, so that a step never waits for the host.

Chance is drawn on the host, where it depends on nothing that the device computes, and is sent ahead. So a seed picks
the same rows on any device.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.memory.reservoir import Reservoir
from driftsieve.nn.device import send


class Pool(NamedTuple):
    """Inputs and labels on the device. A row is known by its place in them."""

    x: Tensor
    y: Tensor

    @classmethod
    def of(cls, rows: Batch, device: torch.device) -> "Pool":
        return cls(torch.as_tensor(rows.x, device=device), torch.as_tensor(rows.y, device=device))

    def at(self, places: Array | Tensor) -> "Pool":
        places = send(places, self.x.device)
        return Pool(self.x.index_select(0, places), self.y.index_select(0, places))


class ScoredReservoir:
    """A reservoir of places in a pool, each with its latest loss and its task. The host knows only how many there are.

    The pool must begin with the rows of `buffer`.
    """

    def __init__(self, buffer: Reservoir, device: torch.device) -> None:
        self.size = len(buffer)
        self.offered = buffer.offered
        self.slots = torch.arange(buffer.capacity, device=device)
        self.places = self.slots.clone()
        self.losses = torch.zeros(buffer.capacity, device=device)
        self.tasks = torch.zeros_like(self.slots)
        if self.size:
            self.losses[: self.size] = send(buffer.notes["loss"], device)
            self.tasks[: self.size] = send(buffer.notes["task"], device)

    def draw(self, count: int, rng: np.random.Generator) -> Tensor:
        """Up to `count` distinct slots."""
        return send(rng.choice(self.size, min(count, self.size), replace=False), self.slots.device)

    def offer(
        self, places: Tensor, losses: Tensor, task: int, rng: np.random.Generator, victim: Callable[[], Tensor] | None
    ) -> None:
        """As `Reservoir.offer`. An accepted row replaces a uniform slot, or the one that `victim` picks."""
        capacity = len(self.slots)
        free = min(capacity - self.size, len(places))
        filled = slice(self.size, self.size + free)
        self.places[filled] = places[:free]
        self.losses[filled] = losses[:free]
        self.tasks[filled].fill_(task)
        self.size += free
        uniform = rng.integers(self.offered + np.arange(free, len(places)) + 1)
        self.offered += len(places)
        for row, slot in enumerate(uniform.tolist(), free):
            if slot < capacity:
                replaced = self.slots == (victim() if victim else slot)  # indexing by a scalar would read it back
                self.places = torch.where(replaced, places[row], self.places)
                self.losses = torch.where(replaced, losses[row], self.losses)
                self.tasks.masked_fill_(replaced, task)

    def write_to(self, buffer: Reservoir, pool: Batch) -> None:
        places, losses, tasks = (each[: self.size].cpu().numpy() for each in (self.places, self.losses, self.tasks))
        buffer.hold(pool[places], loss=losses, task=tasks)
        buffer.offered = self.offered

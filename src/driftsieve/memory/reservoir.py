"""Reservoir sampling (Vitter, 1985)."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.memory.buffer import Buffer


class Reservoir(Buffer):
    """A uniform sample of everything offered."""

    saved = ("offered",)

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self.offered = 0

    def offer(self, rows: Batch, rng: np.random.Generator, floor: int = 0, **notes: Array) -> None:
        """The k-th row offered takes a free slot, or else is accepted with probability capacity / k.

        It then replaces a uniform slot. A class with no more than `floor` rows loses none, and its rows are always
        accepted.
        """
        free = min(self.room, len(rows))
        if free:
            self.append(rows[:free], **{name: note[:free] for name, note in notes.items()})
        slots = rng.integers(self.offered + np.arange(free, len(rows)) + 1)
        self.offered += len(rows)
        counts = np.bincount(self.y, minlength=rows.y.max(initial=0) + 1)
        for row in free + np.flatnonzero((slots < self.capacity) | (counts[rows.y[free:]] < floor)):
            slot = slots[row - free]
            if slot >= self.capacity and counts[rows.y[row]] >= floor:
                continue
            if slot >= self.capacity or counts[self.y[slot]] <= floor:
                slot = rng.choice(np.flatnonzero(counts[self.y] > floor))
            counts[self.y[slot]] -= 1
            counts[rows.y[row]] += 1
            self.overwrite(slot, rows, int(row), **notes)

"""Reservoir sampling (Vitter, 1985)."""

from collections.abc import Callable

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

    def offer(
        self, rows: Batch, rng: np.random.Generator, victim: Callable[[], int] | None = None, **notes: Array
    ) -> None:
        """The k-th row offered takes a free slot, or else is accepted with probability capacity / k.

        It then replaces a uniform slot, or the one that `victim` picks.
        """
        free = min(self.room, len(rows))
        if free:
            self.append(rows[:free], **{name: note[:free] for name, note in notes.items()})
        slots = rng.integers(self.offered + np.arange(free, len(rows)) + 1)
        self.offered += len(rows)
        for row in np.flatnonzero(slots < self.capacity):
            self.overwrite(victim() if victim else slots[row], rows, free + int(row), **notes)

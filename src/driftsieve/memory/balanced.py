"""Buffers that keep classes in balance."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.memory.reservoir import Reservoir


class ClassBalanced(Reservoir):
    """A reservoir that counts offers by class, and has two ways to keep the classes level."""

    saved = ("offers",)

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self.offers: Array = np.zeros(0, np.int64)

    def grow(self, n_classes: int, space: Space) -> None:
        super().grow(n_classes, space)
        self.offers = widen(self.offers, n_classes)

    def _overflow(self, rows: Batch, **notes: Array) -> Iterator[tuple[int, float, Array]]:
        """Fill the free slots; then yield each further row with the quota of a class and the classes' sizes."""
        free = min(self.room, len(rows))
        if free:
            self.append(rows[:free], **{name: note[:free] for name, note in notes.items()})
        for row, label in enumerate(rows.y):
            self.offers[label] += 1
            if row >= free:
                yield (
                    row,
                    self.capacity / np.count_nonzero(self.offers),
                    np.bincount(self.y, minlength=len(self.offers)),
                )

    def offer_greedily(self, rows: Batch, rng: np.random.Generator) -> None:
        """GDumb: a row of a class under its quota replaces a random row of the largest class."""
        for row, quota, sizes in self._overflow(rows):
            if sizes[rows.y[row]] < quota:
                self.overwrite(rng.choice(np.flatnonzero(self.y == sizes.argmax())), rows, row)

    def offer_by_purity(self, rows: Batch, purity: Array, rng: np.random.Generator) -> None:
        """SPR: a reservoir for each class. The victim is the least pure row of a class that is over its quota."""
        for row, quota, sizes in self._overflow(rows, purity=purity):
            if rng.random() < quota / self.offers[rows.y[row]]:
                label = rng.choice(len(sizes), p=softmax(np.where(sizes > 0, sizes - quota, -np.inf)))
                victim = np.where(self.y == label, self.notes["purity"], np.inf).argmin()
                self.overwrite(int(victim), rows, row, purity=purity)

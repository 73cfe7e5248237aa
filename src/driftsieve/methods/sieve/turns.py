"""Noticing that the classes come in turn, each in timesteps of its own."""

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.labels import SOLE_SHARE
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

LEAST_ROWS = 20
"""A smaller timestep may be of one class by chance, and says nothing."""
HALF_LIFE = 1000.0
"""Rows that came in one way count half after so many have come in the other."""


class Turns(Stateful):
    """Then the latest rows say which class came last, and nothing of the next row's.

    A stream with one common class often has timesteps of that alone, so only the other classes' rows count.
    """

    saved = shared = ("alone", "together", "counts")

    def __init__(self) -> None:
        self.alone: Array = np.zeros(0)  # each class's rows in timesteps of its own
        self.together = 0.0  # the rows in other timesteps
        self.counts: Array = np.zeros(0)  # each class's rows, however they came

    def grow(self, n_classes: int, space: Space) -> None:
        self.alone = widen(self.alone, n_classes)
        self.counts = widen(self.counts, n_classes)

    def remap_classes(self, mapping: ClassMap) -> None:
        self.alone = mapping.summed(self.alone)
        self.counts = mapping.summed(self.counts)

    def see(self, labels: Array) -> None:
        counts = np.bincount(labels, minlength=len(self.alone))
        fade = 0.5 ** (len(labels) / HALF_LIFE)
        self.counts = self.counts + counts
        if len(labels) >= LEAST_ROWS and counts.max() >= SOLE_SHARE * len(labels):
            self.alone = self.alone + counts * (counts == counts.max())
            self.together *= fade
        else:
            self.alone = self.alone * fade
            self.together += len(labels)

    @property
    def are_taken(self) -> bool:
        return bool(self.alone.sum() - self.alone.max() > self.together)

    def overlap(self, labels: Array) -> float:
        """Of the classes' shares among these labels, and among all so far."""
        shares = np.bincount(labels, minlength=len(self.counts)) / len(labels)
        return float(np.minimum(shares, self.counts / self.counts.sum()).sum())

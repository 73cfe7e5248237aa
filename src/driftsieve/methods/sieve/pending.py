"""The rows that the costly experts have yet to learn."""

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch, Sparse
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

MOST_ROWS, MOST_SHARE = 500, 0.125
"""It is learnt once it has so many rows, or over this share of a class's stored ones: a new class never waits."""


class Pending(Stateful):
    """Small batches, joined. They keep their codes and weights, but not their terms."""

    saved = shared = ("x", "y", "ids", "codes", "mass")

    def __init__(self) -> None:
        self.x: Array = np.zeros((0, 0), np.float32)
        self.y: Array = np.zeros(0, np.int64)
        self.ids: Array = np.zeros(0, np.int64)
        self.codes: Array = np.zeros((0, 0), np.int64)
        self.mass: Array = np.zeros(0, np.float32)

    def __len__(self) -> int:
        return len(self.y)

    def grow(self, n_classes: int, space: Space) -> None:
        self.x = widen(self.x, space.width)

    def add(self, batch: Batch) -> None:
        self.x = np.concatenate([widen(self.x, batch.x.shape[1]), batch.x])
        self.y = np.concatenate([self.y, batch.y])
        self.ids = np.concatenate([self.ids, batch.ids])
        self.codes = np.concatenate([widen(self.codes, batch.codes.shape[1]), batch.codes])
        self.mass = np.concatenate([self.mass, batch.mass])

    def is_due(self, stored: Array) -> bool:
        """Given the labels of the stored rows, among which are its own."""
        counts = np.bincount(self.y)
        known = np.bincount(stored, minlength=len(counts))[: len(counts)]
        return len(self) >= MOST_ROWS or bool((counts > MOST_SHARE * known).any())

    @property
    def rows(self) -> Batch:
        return Batch(self.x, self.y, self.ids, Sparse(self.codes), self.mass)

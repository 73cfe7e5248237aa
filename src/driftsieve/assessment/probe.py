"""A small model of a few batches, for asking what they would teach without teaching it to the method."""

import numpy as np

from driftsieve.core.arrays import Array, as_shares, widen
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.memory.features import RandomFeatures

RANDOM_FEATURES = 160
"""As many as `sieve` uses on a table."""


class Probe(Stateful):
    """Ridge regression on random features, kept as sums. It is empty, and stores nothing, until it learns."""

    saved = ("features", "gram", "sums", "head")
    shared = ("gram", "sums", "head")

    def __init__(self) -> None:
        self.features = RandomFeatures(0, seed=0)
        self.gram: Array = np.zeros((0, 0))
        self.sums: Array = np.zeros((0, 0))
        self.head: Array = np.zeros((0, 0))

    @property
    def rows(self) -> int:
        return int(self.gram[0, 0]) if self.gram.size else 0

    def _features(self, x: Array) -> Array:
        """Inputs that were added after the first batch are left out."""
        width = len(self.features.gain)
        return self.features(widen(x, width)[:, :width])

    def learn(self, x: Array, targets: Array, space: Space) -> None:
        """`targets` has a column for each class."""
        if not self.rows:
            self.features = RandomFeatures(RANDOM_FEATURES, seed=0)
            self.features.grow(0, space)
            self.gram = np.zeros((len(self.features), len(self.features)))
            self.sums = np.zeros((len(self.features), 0))
        features = self._features(x)
        self.gram = self.gram + features.T @ features
        self.sums = widen(self.sums, targets.shape[1]) + features.T @ targets
        self.head = np.linalg.solve(self.gram + np.eye(len(self.gram)), self.sums)

    def shares(self, x: Array, n_classes: int) -> Array:
        return as_shares(widen(self._features(x) @ self.head, n_classes))

    def left_out(self, x: Array, targets: Array) -> Array:
        """Shares for the rows that it has learnt, each without its own targets."""
        features = self._features(x)
        leverage = np.einsum("ij,ji->i", features, np.linalg.solve(self.gram + np.eye(len(self.gram)), features.T))
        return as_shares((features @ self.head - leverage[:, None] * targets) / (1 - leverage[:, None]))

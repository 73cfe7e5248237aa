"""Merging and retiring classes, as one map from old indices to new ones."""

from dataclasses import dataclass

import numpy as np

from driftsieve.core.arrays import Array


@dataclass(frozen=True)
class ClassMap:
    targets: Array
    """The new index of each old class, or -1 for one that is retired."""
    size: int
    counts: Array
    """The rows of each old class."""

    def labels(self, labels: Array) -> Array:
        """-1, for no class, stays."""
        return np.append(self.targets, -1)[labels].astype(labels.dtype)

    def summed(self, values: Array) -> Array:
        """Along the last axis."""
        summed, kept = np.zeros((*values.shape[:-1], self.size), values.dtype), self.targets >= 0
        np.add.at(summed.T, self.targets[kept], values.T[kept])
        return summed

    def shares(self, shares: Array) -> Array:
        """What a retired class had goes to the others."""
        summed = self.summed(shares) + np.asarray(1e-9, shares.dtype)
        return summed / summed.sum(-1, keepdims=True)

    def transition(self, transition: Array) -> Array:
        """A merged class errs as its parts did, by their sizes."""
        return self.shares(self.summed(transition.T * (self.counts + 1e-3)).T)

    @property
    def largest(self) -> Array:
        """For each new class, the old one that gives it the most rows."""
        return ((self.targets == np.arange(self.size)[:, None]) * (self.counts + 1)).argmax(1)

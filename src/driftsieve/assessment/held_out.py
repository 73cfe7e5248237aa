"""Scores for rows that their own labels had no part in, for a method that has none of its own."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.methods.sieve.experts.ridge import Ridge
from driftsieve.methods.sieve.method import TABLE_FEATURES


class HeldOutScorer(Stateful):
    """A network memorises its rows, and knows nothing of a new class when the rows arrive. Ridge regression has
    neither fault, since its leave-one-out scores are exact. So a network on features gets one beside it.
    """

    saved = ("ridge",)

    def __init__(self, space: Space, seed: int) -> None:
        on_table = space.kind == "table"
        self.ridge = Ridge(TABLE_FEATURES["mixed"] * on_table, not on_table, seed)

    @property
    def _no_noise(self) -> Array:
        return np.eye(self.ridge.heads.shape[2])

    def learn(self, batch: Batch, originals: Array) -> Array:
        features = self.ridge.features(batch.x, np.float32)
        self.ridge.add(features, batch)
        return self.ridge.leave_one_out(self.ridge.solve(self._no_noise), features, batch, originals)

    def relabel(self, revision: Revision) -> None:
        self.ridge.replace_labels(revision)
        self.ridge.solve(self._no_noise)

    def remap_classes(self, mapping: ClassMap) -> None:
        self.ridge.remap_classes(mapping)
        self.ridge.solve(self._no_noise)

    def shares(self, rows: Encoded) -> Array:
        return self.ridge.shares(rows.x)

    def rough_shares(self, x: Array) -> Array:
        return self.ridge.shares(x)

    def left_out(self, batch: Batch) -> Array:
        return self.ridge.left_out(batch, self._no_noise)

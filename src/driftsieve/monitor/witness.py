"""Scores for rows that their own labels had no part in, whatever the method."""

import numpy as np

from driftsieve.core.arrays import Array, as_shares
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.state import Stateful
from driftsieve.methods.base import Method
from driftsieve.methods.sieve.method import TABLE_FEATURES, Sieve
from driftsieve.methods.sieve.ridge import RidgeExperts

HINDSIGHT = {"table": 0.15, "embedding": 0.9}
"""The say of all rows so far, against that of a row's own time. Tables drift more than an encoder's features."""


class Witness(Stateful):
    """A network memorises its rows, and knows nothing of a new class when the rows arrive. Ridge regression has
    neither fault, since its leave-one-out scores are exact. So a network on features gets ridge sums beside it, and
    `sieve` lends its own. Pixels and tokens are scored by the network itself, before it learns them.
    """

    saved = ("own",)

    def __init__(self, method: Method) -> None:
        self.method, space = method, method.context.space
        self.own: RidgeExperts | None = None
        if space.is_vector and not isinstance(method, Sieve):
            on_table = space.kind == "table"
            self.own = RidgeExperts(TABLE_FEATURES["mixed"] * on_table, not on_table, method.context.seed)

    def learn(self, batch: Batch) -> Array | None:
        if self.own is None:
            return None
        features = self.own.features(batch.x, np.float32)
        self.own.add(features, batch)
        return self.own.leave_one_out(self.own.solve(np.eye(self.method.context.n_classes))[:2], features, batch)

    def relabel(self, revision: Revision) -> None:
        if self.own is not None:
            self.own.revise(revision)
            self.own.solve(np.eye(self.method.context.n_classes))

    def of_new(self, x: Array) -> Array:
        """Shares of the observed labels, for rows that were not learnt."""
        if isinstance(self.method, Sieve):
            return self.method.shares(x)
        return self.method.scores(x) if self.own is None else as_shares(self.own.opinions(self.own.features(x)).mean(0))

    def of_learnt(self, batch: Batch, recorded: Array) -> Array:
        """The `recorded` scores of learnt rows, joined with what all other rows up to now say of them."""
        ridge = self.method.ridge if isinstance(self.method, Sieve) else self.own
        if ridge is None:
            return recorded
        transition = self.method.transition if isinstance(self.method, Sieve) else np.eye(recorded.shape[1])
        factor = ridge.long.factor(1.0)
        features = ridge.features(batch.x)
        fitted = features @ factor.solve(ridge.long.targets(transition))
        hindsight = ridge.long.leave_one_out(factor, fitted, features, batch.y, batch.ids)
        weight = HINDSIGHT[self.method.context.space.kind]
        return np.where(np.isnan(recorded), hindsight, weight * hindsight + (1 - weight) * recorded)

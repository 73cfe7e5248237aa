"""What a model knows of its labels and of itself. Nothing here changes the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftsieve.assessment.assessor import Assessor, Learner
from driftsieve.assessment.reviewed import Reviewed
from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded
from driftsieve.noise.estimate import LabelNoise, assess_noise
from driftsieve.noise.suspicion import Suspicion

HINDSIGHT_WEIGHT = {"table": 0.15, "embedding": 0.9}
"""The weight of all rows so far, against that of a row's own time. Tables drift more than an encoder's features."""


@dataclass(frozen=True)
class Assessment:
    """Of the model as it is now. Figures are worked out on first use and then kept, so ask again after a change."""

    model: Learner
    assessor: Assessor

    @cached_property
    def reviewed(self) -> Reviewed:
        return Reviewed(self.model.monitor)

    @cached_property
    def noise(self) -> LabelNoise:
        """Of the recent labels, as they were first given."""
        return self.model.driver.method.noise or self.noise_of(self.model.monitor.recent)

    def noise_of(self, rows: slice) -> LabelNoise:
        """Of some rows of the ledger, from their labels alone."""
        monitor = self.model.monitor
        return assess_noise(monitor.ledger.entries.scores[rows], monitor.ledger.entries.given[rows], monitor.is_table)

    @cached_property
    def suspicion(self) -> Suspicion:
        recent = self.reviewed.recent
        return self.model.driver.context.taught or Suspicion.fitted(recent.scores, recent.given, self.noise)

    def label_shares(self, rows: Encoded) -> Array:
        """The chance of each given label, for rows that were not learnt."""
        scorer = self.assessor.held_out_scorer(self.model)
        return scorer.shares(rows) if scorer else self.model.scores(rows)

    def rough_shares(self, x: Array) -> Array:
        """`label_shares` from the ridge regression alone, where there is one, at a small part of the cost."""
        scorer = self.assessor.held_out_scorer(self.model)
        return scorer.rough_shares(x) if scorer else self.model.scores(Encoded(x))

    def held_out_scores(self, batch: Batch, recorded: Array) -> Array:
        """The `recorded` scores of learnt rows, joined with what all other rows up to now say of them."""
        scorer = self.assessor.held_out_scorer(self.model)
        if scorer is None:
            return recorded
        hindsight = scorer.left_out(batch)
        weight = HINDSIGHT_WEIGHT[self.model.driver.context.space.kind]
        return np.where(np.isnan(recorded), hindsight, weight * hindsight + (1 - weight) * recorded)

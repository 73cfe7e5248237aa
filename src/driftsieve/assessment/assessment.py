"""What a model knows of its labels and of itself. Nothing here changes the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftsieve.assessment.assessor import Assessor, Learner
from driftsieve.assessment.reviewed import Reviewed
from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded
from driftsieve.monitor.accuracy import Accuracy, assess_accuracy
from driftsieve.monitor.curves import Curves, curves
from driftsieve.monitor.ledger import Entries
from driftsieve.monitor.outlook import expected_accuracy
from driftsieve.noise.estimate import LabelNoise, assess_noise
from driftsieve.noise.review_fit import ReviewFit
from driftsieve.noise.skill import share_of_skill
from driftsieve.noise.survey import Share
from driftsieve.noise.suspicion import Suspicion

HINDSIGHT_WEIGHT = {"table": 0.15, "embedding": 0.9}
"""The weight of all rows so far, against that of a row's own time. Tables drift more than an encoder's features."""
MISSED_APPEAL = 3.0
"""Where a small class may have lost labels, its likely rows get so many times the attention of all other doubts."""


@dataclass(frozen=True)
class Assessment:
    """Of the model as it is now. Figures are worked out on first use and then kept, so ask again after a change."""

    model: Learner
    assessor: Assessor

    @cached_property
    def reviewed(self) -> Reviewed:
        return Reviewed(self.model.monitor)

    @property
    def recent(self) -> Entries:
        return self.reviewed.recent

    # Noise

    @cached_property
    def noise(self) -> LabelNoise:
        """Of the recent labels, as they were first given.

        It is the very estimate that the method undoes, if it has one. Where sources are weighted, the method undoes
        what the weights leave, and the noise that they took away is added back here.
        """
        own = self.model.driver.method.noise
        if own and not self.assessor.source_weights.are_uneven:
            return own
        rows = self.recent.take(~np.isnan(self.recent.scores[:, 0]))
        if own and len(rows.given):
            noise = own.diluted(share_of_skill(rows.scores, rows.given, rows.weight))
        else:
            noise = self.noise_of(self.model.monitor.recent)
        reviews = ReviewFit(self.model.driver.context.reviews.suspicion, self.assessor.wrong)
        return reviews.inform(noise, rows.scores, rows.given)

    def noise_of(self, rows: slice) -> LabelNoise:
        """Of some rows of the ledger, from their labels alone."""
        monitor = self.model.monitor
        return assess_noise(monitor.ledger.entries.scores[rows], monitor.ledger.entries.given[rows], monitor.is_table)

    @cached_property
    def suspicion(self) -> Suspicion:
        """Gives each row's likeliest class, and the chance that its label is wrong."""
        reviewed = self.model.driver.context.reviews.suspicion
        return reviewed or Suspicion.fitted(
            self.recent.scores, self.recent.given, self.noise, self.model.monitor.is_table
        )

    def doubt(self, scores: Array, labels: Array) -> Array:
        """How much a review of each of these rows would tell, on no fixed scale."""
        wrong = self.suspicion(scores, labels)[1]
        doubt = np.sqrt(wrong * (1 - wrong)) + 1e-9
        missable = list(self.noise.missable)
        missed = self.suspicion.prior(scores)[:, missable].sum(1) * ~np.isin(labels, missable)
        return doubt + MISSED_APPEAL * doubt.sum() * missed / (missed.sum() + 1e-9)

    # Accuracy

    @cached_property
    def tested(self) -> Accuracy | None:
        """How the predictions for recent rows agreed with their labels. None until a batch has been tested."""
        return assess_accuracy(self.recent.guess, self.recent.given, self.noise)

    @cached_property
    def accuracy(self) -> Share | None:
        """On the true classes of recent rows: from reviews, or else the agreement with the noise undone."""
        tested = Share(self.tested.clean, self.tested.low, self.tested.high) if self.tested else None
        return self.reviewed.accuracy() or tested

    @cached_property
    def recall(self) -> Array | None:
        """By true class, and NaN for one that recent rows lack.

        After a review it goes by each row's likely class, since undoing T would overstate it where the model shares the
        labels' mistakes.
        """
        if not self.noise.from_reviews:
            return self.tested.recall if self.tested else None
        rows = self.recent.take(self.recent.guess >= 0)
        chances = self.suspicion.chances(rows.scores, rows.given)
        right = np.bincount(rows.guess, chances[np.arange(len(chances)), rows.guess], chances.shape[1])
        return np.where(chances.sum(0) >= 1, right / np.maximum(chances.sum(0), 1), np.nan)

    @cached_property
    def _predictions(self) -> tuple[Array, Array]:
        """The probabilities that recent rows were given before they were learnt, and their labels."""
        monitor = self.model.monitor
        scores, labels = monitor.tested()
        return scores[monitor.recent], labels[monitor.recent]

    def expected_accuracy(self, confidence: float) -> float | None:
        """On new rows whose predictions have this mean confidence."""
        scores, labels = self._predictions
        if self.accuracy is None or not len(labels):
            return None
        return expected_accuracy(confidence, self.model.weighted(scores), labels, self.accuracy.value)

    def curves(self) -> Curves | None:
        scores, labels = self._predictions
        if not len(labels):
            return None
        return curves(self.model.weighted(scores), labels, self.noise, self.model.classes.labels)

    # Held-out scores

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

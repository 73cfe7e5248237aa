"""What reviewed rows say of all rows: how labels go wrong, how often, and how accurate the model is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from driftsieve.core.arrays import Array, one_hot
from driftsieve.monitor.ledger import Entries
from driftsieve.monitor.monitor import Monitor
from driftsieve.monitor.reviews import Asked
from driftsieve.noise.estimate import assess_noise, margin_of_error
from driftsieve.noise.review_model import fit_review_model
from driftsieve.noise.survey import Clues, Share, estimate_share
from driftsieve.noise.suspicion import Suspicion

LEAST_ROWS = 20
HALF_LIFE, SHIFT = 50_000, 0.06
"""A review counts half after so many more rows, and a third once the disagreement of labels has moved by so much."""
MOST_CHANGED = 0.6
"""Picked rows of which more were wrong are a list of mistakes, and no sample."""
FITTED_CELLS, NAMED_CLASSES = 200_000, 10


@dataclass(frozen=True)
class Reviewed:
    """The verdicts so far, beside the recent rows that they speak for."""

    monitor: Monitor

    @cached_property
    def recent(self) -> Entries:
        return self.monitor.ledger.entries.take(self.monitor.recent)

    @cached_property
    def answered(self) -> Asked:
        asked = self.monitor.reviews.asked
        return asked.take(asked.truth >= 0)

    @cached_property
    def freshness(self) -> Array:
        """What each verdict is still worth, from 1 down."""
        own = self.answered
        if not len(own.truth):
            return np.zeros(0)
        age = np.maximum(self.recent.position[0] - own.position, 0)
        return 0.5 ** (age / HALF_LIFE) * np.exp(-(((self.recent.disagreement - own.disagreement) / SHIFT) ** 2))

    @cached_property
    def is_drawn(self) -> Array:
        return ~np.isnan(self.answered.chance)

    @property
    def worth(self) -> float:
        """Of the drawn rows, in fresh ones."""
        return float(self.freshness[self.is_drawn].sum())

    @cached_property
    def _unaided(self) -> Suspicion:
        scores, labels = self.recent.scores, self.recent.given
        return Suspicion.fitted(
            scores, labels, assess_noise(scores, labels, self.monitor.is_table), self.monitor.is_table
        )

    def _picked_fairly(self) -> bool:
        """Whether the rows that the user picked look like any others. A model of suspects alone would mislead."""
        picked = self.answered.take(~self.is_drawn & ~np.isnan(self.answered.scores[:, 0]))
        if len(picked.truth) < LEAST_ROWS or (picked.truth != picked.given).mean() > MOST_CHANGED:
            return False
        usual, own = float(picked.disagreement.mean()), (picked.scores.argmax(1) != picked.given).mean()
        return bool(abs(own - usual) < 2 * margin_of_error(usual, len(picked.truth)))

    def suspicion(self) -> Suspicion | None:
        """None unless held-out verdicts show that a review model helps."""
        own = self.answered
        usable = (self.is_drawn | self._picked_fairly()) & ~np.isnan(own.scores[:, 0]) & (self.freshness > 0.05)
        rows = np.flatnonzero(usable)[-FITTED_CELLS // own.scores.shape[1] :]
        if self.freshness[rows].sum() < LEAST_ROWS or own.scores.shape[1] < 2:
            return None
        evidence = self._unaided.evidence(own.scores[rows], own.given[rows])
        model = fit_review_model(evidence, own.truth[rows], self.freshness[rows], self.monitor.is_table)
        return model and replace(self._unaided, review_model=model)

    def wrong_share(self) -> Share | None:
        """Of the recent labels. None until enough drawn rows have been reviewed."""
        right = self._share(self.recent.given, self.answered.given)
        return right and Share(1 - right.value, 1 - right.high, 1 - right.low)

    def accuracy(self) -> Share | None:
        """Of the predictions that were made before the rows were learnt. If none were, of held-out scores."""
        both = (self.recent, self.answered)
        return self._share(*(rows.guess for rows in both)) or self._share(
            *(np.where(np.isnan(rows.scores[:, 0]), -1, rows.scores.argmax(1)) for rows in both)
        )

    def _share(self, claims: Array, judged: Array) -> Share | None:
        """How often these classes are the true ones of the recent rows, from how often `judged` are. -1 is no claim."""
        own, rows = self.answered, np.flatnonzero(self.is_drawn & (judged >= 0))
        if self.freshness[rows].sum() < LEAST_ROWS or not (claimed := claims >= 0).any():
            return None
        picked = own.take(~self.is_drawn)
        is_picked = np.isin(self.recent.position, picked.position) & claimed
        known = (self.recent.label == claims)[is_picked]
        if not (rest := claimed & ~is_picked).any():
            return None
        weights = self.freshness[rows] / own.chance[rows]
        share = estimate_share(
            self._clues(self.recent.take(rest), claims[rest]),
            self._clues(own.take(rows), judged[rows]),
            own.truth[rows] == judged[rows],
            weights,
            float(np.average(self.freshness[rows], weights=weights)),
        )
        return Share(*(float((known.sum() + end * rest.sum()) / claimed.sum()) for end in share))

    def _clues(self, rows: Entries | Asked, claims: Array) -> Clues:
        each, n_classes = np.arange(len(claims)), rows.scores.shape[1]
        scores, chances = np.nan_to_num(rows.scores), self._unaided.chances(rows.scores, rows.given)
        traits = [chances[each, claims], scores[each, claims], scores.argmax(1) == rows.given, claims == rows.given]
        by_class = [one_hot(claims, n_classes) / 2] if n_classes <= NAMED_CLASSES else []
        return Clues(traits[0], np.column_stack([*traits, *by_class]))

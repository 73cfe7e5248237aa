"""What the assessment keeps, and its part in each change of the model."""

import copy
from dataclasses import replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from driftsieve.assessment.copies import Copies
from driftsieve.assessment.held_out import HeldOutScorer
from driftsieve.assessment.reviewed import Reviewed
from driftsieve.assessment.source_weights import SourceWeights
from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.labels import Vocabulary
from driftsieve.core.state import State
from driftsieve.methods.base import HeldOutScores, tested_rows
from driftsieve.methods.driver import Driver
from driftsieve.monitor.monitor import Monitor
from driftsieve.monitor.observer import Identities
from driftsieve.noise.review_fit import NO_REVIEWS, ReviewFit
from driftsieve.noise.survey import Share
from driftsieve.noise.suspicion import Suspicion

STALE = 0.2
"""Reviews are fitted again once their worth has changed by this share: a rule of thumb."""
SURVEY_ROWS = 1000
"""The share of wrong labels follows the recent rows, so it is worked out again after so many."""


class Learner(Protocol):
    """The parts of a model that are assessed."""

    monitor: Monitor
    counts: Array
    classes: Vocabulary
    assessor: "Assessor"

    @property
    def driver(self) -> Driver: ...

    def scores(self, rows: Encoded) -> Array: ...

    def weighted(self, scores: Array) -> Array: ...


class Prepared(NamedTuple):
    """A timestep's rows, as the method is to learn them."""

    batch: Batch
    """With the given labels, and the weights to learn with."""
    labels: Array
    """To learn in place of the given ones."""
    scores: Array
    """Held-out scores, as far as they are known before the method learns."""
    copies: Copies


class Assessor:
    """A timestep calls `before_learning`, then the method, `held_out`, the observers, and `after_learning`."""

    def __init__(self) -> None:
        self.scorer: HeldOutScorer | None = None  # for a method on features that has no held-out scores
        self.fitted_worth = 0.0  # what the reviewed rows were worth when they were last fitted
        self.surveyed_at = 0  # the position in the stream at which they last gave the share of wrong labels
        self.wrong: Share | None = None  # that share
        self.source_weights = SourceWeights()

    def held_out_scorer(self, model: Learner) -> HeldOutScores | None:
        """None for pixels and tokens, which only the network itself can score."""
        return self.scorer or model.driver.method.held_out

    def tested(self, model: Learner, count: int) -> slice:
        """The rows of a timestep that the method is to be tested on before it learns them."""
        return tested_rows(count, len(model.counts)) if self.held_out_scorer(model) else slice(None)

    # A timestep

    def before_learning(
        self, model: Learner, batch: Batch, arrival: Array | None, identities: Identities, sources: Array | None
    ) -> Prepared:
        """`arrival` holds the method's scores for the `tested` rows, and is None in the first timestep.

        `sources` holds the index of the one source that labelled each row, or -1.
        """
        batch = self._weighted(batch, sources)
        copies = Copies(model.monitor.ledger, identities.content, batch)
        originals = copies.originals
        model.driver.context.originals = originals if (originals != batch.ids).any() else None
        is_known = model.counts[batch.y] > 0
        if self.scorer:
            scores = self.scorer.learn(batch, originals)
        else:
            scores = np.full((len(batch), len(model.counts)), np.nan, np.float32)
            if arrival is not None:
                scores[self.tested(model, len(batch))] = arrival
                scores[~is_known] = np.nan  # the method could not have guessed a new class
        labels = batch.y
        if not model.driver.method.config.uses_reviews:
            labels = np.where(is_known, _mended(model, copies.share(scores), labels), labels)
        return Prepared(batch, labels, scores, copies)

    def _weighted(self, batch: Batch, sources: Array | None) -> Batch:
        if sources is None and not len(self.source_weights.sources):
            return batch
        sources = np.full(len(batch), -1) if sources is None else sources
        self.source_weights.see(batch.ids, sources)
        weights = self.source_weights.of(sources)
        return batch if (weights == 1).all() else replace(batch, weights=weights * batch.mass)

    def held_out(self, prepared: Prepared, left_out: Array | None) -> Array:
        """The scores to record, given any that the method returned as it learnt."""
        scores = prepared.scores if left_out is None or self.scorer else left_out
        return prepared.copies.share(scores)

    def after_learning(self, model: Learner) -> None:
        model.driver.context.originals = None
        self.source_weights.refit(model.monitor.ledger)
        reviewed = Reviewed(model.monitor)
        if abs(reviewed.freshness.sum() - self.fitted_worth) > STALE * max(self.fitted_worth, 1):
            self.fit_reviews(model)
        elif self.wrong and model.driver.rows - self.surveyed_at >= SURVEY_ROWS:
            self._survey(model, reviewed, model.driver.context.reviews.suspicion)

    # Other changes

    def fit_reviews(self, model: Learner) -> None:
        """Learn from the reviewed rows how labels go wrong, and have the method take that in."""
        reviewed = Reviewed(model.monitor)
        driver = model.driver
        earlier = driver.context.reviews
        self._survey(model, reviewed, reviewed.suspicion())
        self.fitted_worth = float(reviewed.freshness.sum())
        if driver.method.config.uses_reviews:
            if any(earlier) or any(driver.context.reviews):
                driver.apply_reviews()
        elif driver.context.reviews.suspicion:
            _mend_buffer(model)

    def _survey(self, model: Learner, reviewed: Reviewed, suspicion: Suspicion | None) -> None:
        """The share of wrong labels is among all rows, so it is not that of a method whose rows are weighted."""
        self.wrong = reviewed.wrong_share()
        self.surveyed_at = model.driver.rows
        model.driver.context.reviews = ReviewFit(suspicion, None if self.source_weights.are_uneven else self.wrong)

    def relabel(self, revision: Revision) -> None:
        if self.scorer:
            self.scorer.relabel(revision)

    def grow(self, model: Learner, n_classes: int) -> None:
        """Once the method and the observers have grown."""
        context = model.driver.context
        if self.scorer is None and context.space.is_vector and model.driver.method.held_out is None:
            self.scorer = HeldOutScorer(context.space, context.seed)
        if self.scorer:
            self.scorer.grow(n_classes, context.space)
        suspicion = context.reviews.suspicion
        if suspicion and len(suspicion.transition) < n_classes:
            context.reviews = context.reviews._replace(suspicion=Reviewed(model.monitor).suspicion())

    def remap_classes(self, model: Learner, mapping: ClassMap) -> None:
        """Before the other parts. `fit_reviews` follows them."""
        model.driver.context.reviews = NO_REVIEWS
        if self.scorer:
            self.scorer.remap_classes(mapping)

    # Copies and storage

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.scorer = self.scorer and self.scorer.copy()
        twin.source_weights = self.source_weights.copy()
        return twin

    def state(self, model: Learner) -> State:
        return {
            "scorer": self.scorer and self.scorer.state(),
            "fitted_worth": self.fitted_worth,
            "surveyed_at": self.surveyed_at,
            "wrong": self.wrong and list(self.wrong),
            "reviews": model.driver.context.reviews.state(),
            "source_weights": self.source_weights.state(),
        }

    def restore(self, model: Learner, state: State) -> None:
        """Once it has grown."""
        if self.scorer:
            self.scorer.restore(state["scorer"])
        self.fitted_worth = state["fitted_worth"]
        self.surveyed_at = state["surveyed_at"]
        self.wrong = state["wrong"] and Share(*state["wrong"])
        self.source_weights.restore(state["source_weights"])
        model.driver.context.reviews = ReviewFit.from_state(state["reviews"])


def _mended(model: Learner, scores: Array, labels: Array) -> Array:
    """The likeliest true classes by what reviews have shown, for the rows that have scores."""
    suspicion = model.driver.context.reviews.suspicion
    if suspicion is None:
        return labels
    return np.where(np.isnan(scores[:, 0]), labels, suspicion(scores, labels)[0])


def _mend_buffer(model: Learner) -> None:
    ledger = model.monitor.ledger
    stored = model.driver.stored()
    entries = ledger.at(stored.ids)
    rows = stored[entries >= 0]
    if len(rows):
        known = ledger.entries.take(entries[entries >= 0])
        labels = np.where(known.trusted, known.label, _mended(model, known.scores, known.given)).astype(np.int64)
        model.driver.relabel(Revision(replace(rows, y=labels), rows.y, known.trusted, trusted=False))

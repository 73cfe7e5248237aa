"""What the assessment keeps, and its part in each change of the model."""

import copy
from dataclasses import replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from driftsieve.assessment.held_out import HeldOutScorer
from driftsieve.assessment.reviewed import Reviewed
from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.state import State
from driftsieve.methods.base import HeldOutScores, tested_rows
from driftsieve.methods.driver import Driver
from driftsieve.monitor.monitor import Monitor
from driftsieve.monitor.observer import Identities
from driftsieve.noise.suspicion import Suspicion

STALE = 0.2
"""Reviews are fitted again once their worth has changed by this share: a rule of thumb."""


class Learner(Protocol):
    """The parts of a model that are assessed."""

    monitor: Monitor
    counts: Array

    @property
    def driver(self) -> Driver: ...

    def scores(self, rows: Encoded) -> Array: ...


class Prepared(NamedTuple):
    """A timestep's rows, as the method is to learn them."""

    batch: Batch
    """With the given labels, and the weights to learn with."""
    labels: Array
    """To learn in place of the given ones."""
    scores: Array
    """Held-out scores, as far as they are known before the method learns."""


class Assessor:
    """A timestep calls `before_learning`, then the method, `held_out`, the observers, and `after_learning`."""

    def __init__(self) -> None:
        self.scorer: HeldOutScorer | None = None  # for a method on features that has no held-out scores
        self.fitted_worth = 0.0  # what the reviewed rows were worth when they were last fitted

    def held_out_scorer(self, model: Learner) -> HeldOutScores | None:
        """None for pixels and tokens, which only the network itself can score."""
        return self.scorer or model.driver.method.held_out

    def tested(self, model: Learner, count: int) -> slice:
        """The rows of a timestep that the method is to be tested on before it learns them."""
        return tested_rows(count) if self.held_out_scorer(model) else slice(None)

    # A timestep

    def before_learning(
        self, model: Learner, batch: Batch, arrival: Array | None, identities: Identities, sources: Array | None
    ) -> Prepared:
        """`arrival` holds the method's scores for the `tested` rows, and is None in the first timestep.

        `sources` holds the index of the one source that labelled each row, or -1.
        """
        is_known = model.counts[batch.y] > 0
        if self.scorer:
            scores = self.scorer.learn(batch)
        else:
            scores = np.full((len(batch), len(model.counts)), np.nan)
            if arrival is not None:
                scores[self.tested(model, len(batch))] = arrival
                scores[~is_known] = np.nan  # the method could not have guessed a new class
        if model.driver.method.config.takes_lessons:
            return Prepared(batch, batch.y, scores)
        return Prepared(batch, np.where(is_known, _mended(model, scores, batch.y), batch.y), scores)

    def held_out(self, prepared: Prepared, left_out: Array | None) -> Array:
        """The scores to record, given any that the method returned as it learnt."""
        return prepared.scores if left_out is None or self.scorer else left_out

    def after_learning(self, model: Learner) -> None:
        worth = Reviewed(model.monitor).freshness.sum()
        if abs(worth - self.fitted_worth) > STALE * max(self.fitted_worth, 1):
            self.fit_reviews(model)

    # Other changes

    def fit_reviews(self, model: Learner) -> None:
        """Learn from the reviewed rows how labels go wrong, and have the method take that in."""
        reviewed = Reviewed(model.monitor)
        driver = model.driver
        earlier = driver.context.taught
        driver.context.taught = reviewed.taught()
        self.fitted_worth = float(reviewed.freshness.sum())
        if earlier or driver.context.taught:
            driver.apply_lesson()
        if driver.context.taught and not driver.method.config.takes_lessons:
            _mend_buffer(model)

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
        if context.taught and len(context.taught.transition) < n_classes:
            context.taught = Reviewed(model.monitor).taught()

    def remap_classes(self, model: Learner, mapping: ClassMap) -> None:
        """Before the other parts. `fit_reviews` follows them."""
        model.driver.context.taught = None
        if self.scorer:
            self.scorer.remap_classes(mapping)

    # Copies and storage

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.scorer = self.scorer and self.scorer.copy()
        return twin

    def state(self, model: Learner) -> State:
        taught = model.driver.context.taught
        return {
            "scorer": self.scorer and self.scorer.state(),
            "fitted_worth": self.fitted_worth,
            "reviews": taught and taught.state(),
        }

    def restore(self, model: Learner, state: State) -> None:
        """Once it has grown."""
        if self.scorer:
            self.scorer.restore(state["scorer"])
        self.fitted_worth = state["fitted_worth"]
        model.driver.context.taught = state["reviews"] and Suspicion.from_state(state["reviews"])


def _mended(model: Learner, scores: Array, labels: Array) -> Array:
    """The likeliest true classes by what reviews have shown, for the rows that have scores."""
    taught = model.driver.context.taught
    if taught is None:
        return labels
    return np.where(np.isnan(scores[:, 0]), labels, taught(scores, labels)[0])


def _mend_buffer(model: Learner) -> None:
    ledger = model.monitor.ledger
    stored = model.driver.stored()
    entries = ledger.at(stored.ids)
    rows = stored[entries >= 0]
    if len(rows):
        known = ledger.entries.take(entries[entries >= 0])
        labels = np.where(known.trusted, known.label, _mended(model, known.scores, known.given)).astype(np.int64)
        model.driver.relabel(Revision(replace(rows, y=labels), rows.y, known.trusted, trusted=False))

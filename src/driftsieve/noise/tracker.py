"""The estimate of the noise, kept current on a stream."""

import copy

import numpy as np

from driftsieve.core.arrays import Array, identity, widen
from driftsieve.core.batch import Batch
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import State, Stateful
from driftsieve.memory.buffer import Window
from driftsieve.noise.estimate import LabelNoise, bounded, least_noise
from driftsieve.noise.review_fit import NO_REVIEWS, ReviewFit
from driftsieve.noise.transition import Noise, can_judge, estimate_noise, is_identity, unmixing

ROWS, LEAST_ROWS = 5000, 300
REFIT = 0.3
"""The estimate is stale once this share of the rows is new."""
SIGNIFICANCE, LEAST_CHANGE = 6.0, 0.1


class NoiseTracker(Stateful):
    """T, fitted to the held-out scores of recent rows. Rows from before a sudden change are set aside."""

    saved = ("recent", "transition", "earlier", "rates", "missable", "from_reviews", "since", "unfitted")
    shared = ("transition", "earlier")

    def __init__(self) -> None:
        self.recent = Window(ROWS)
        self.transition: Array = np.eye(0)
        self.earlier: Array = np.eye(0)  # the mean T before the last change
        self.rates: list[float] | None = None  # the share of wrong labels, and its bounds
        self.missable: list[int] = []
        self.from_reviews = False
        self.since = 0  # the position in the stream of the last change
        self.unfitted = 0
        self.is_table = True  # from the space, so it is not saved
        self._undone: tuple[Array, Array] = (self.transition, self.transition)

    @property
    def estimate(self) -> LabelNoise | None:
        if self.rates is None:
            return None
        rate, low, high = self.rates
        return LabelNoise(rate, low, high, self.transition, tuple(self.missable), self.from_reviews)

    @property
    def undo(self) -> Array:
        """The matrix that takes shares of observed labels to shares of true ones."""
        if self._undone[0] is not self.transition:
            self._undone = (self.transition, unmixing(self.transition))
        return self._undone[1]

    @property
    def overall(self) -> Array:
        """The mean T of the whole stream, which sums over all rows hold."""
        if not self.since:
            return self.transition
        share = self.since / (self.recent.ids.max(initial=self.since) + 1)
        return share * _grown(self.earlier, len(self.transition)) + (1 - share) * self.transition

    @property
    def is_stale(self) -> bool:
        return self.unfitted >= REFIT * len(self.recent)

    def state(self) -> State:
        """The identity is stored as an empty matrix."""
        twin = copy.copy(self)
        twin.transition = np.eye(0) if is_identity(self.transition) else self.transition
        return Stateful.state(twin)

    def restore(self, state: State) -> None:
        n_classes = len(self.transition)
        super().restore(state)
        self.transition = _grown(self.transition, max(n_classes, len(self.transition)))

    def grow(self, n_classes: int, space: Space) -> None:
        self.is_table = space.kind == "table"
        self.recent.notes = {name: widen(scores, n_classes) for name, scores in self.recent.notes.items()}
        self.transition = _grown(self.transition, n_classes)

    def remap_classes(self, mapping: ClassMap) -> None:
        self.recent.remap_classes(mapping)
        self.recent.notes = {name: mapping.shares(scores) for name, scores in self.recent.notes.items()}
        self.earlier = mapping.transition(_grown(self.earlier, len(self.transition))) if self.since else np.eye(0)
        self.transition = mapping.transition(self.transition)
        self.missable = []

    def see(self, rows: Batch, scores: Array) -> None:
        """Keep scores that the rows' own labels had no part in."""
        recent = self.recent
        recent.capacity = ROWS if can_judge(ROWS, scores.shape[1]) else LEAST_ROWS
        recent.push(Batch(rows.x[:, :0], rows.y, rows.ids), scores=scores.astype(np.float32))
        self.unfitted += len(rows)
        start = change_point(recent.notes["scores"].argmax(1), recent.y)
        if start and not self._is_hard_spell(start):
            self.earlier = self.overall
            recent.keep(slice(start, None))
            self.since, self.unfitted = int(recent.ids.min()), len(recent)

    def _is_hard_spell(self, start: int) -> bool:
        """Whether the rows from there on disagree more, but show no more noise than is known. Alone, they would be
        too few to tell their overlap from noise.
        """
        scores = self.recent.notes["scores"]
        labels = self.recent.y
        wrong = scores.argmax(1) != labels
        has_risen = wrong[start:].mean() > wrong[:start].mean()
        return bool(has_risen and least_noise(scores[start:], labels[start:]) <= least_noise(scores, labels))

    def refit(self, reviews: ReviewFit = NO_REVIEWS) -> None:
        scores = self.recent.notes["scores"]
        self._adopt(estimate_noise(scores, self.recent.y, self.is_table), scores, self.recent.y, reviews)

    def refit_with(self, sample: Batch, reviews: ReviewFit, scores: Array) -> Noise:
        """Fit to a sample of the whole stream, which has classes that recent rows lack, and to recent rows if it is
        small. Returns the noise of that sample, as its labels alone show it.
        """
        recent, current = self.recent, sample.ids >= self.since
        more = np.flatnonzero(~np.isin(recent.ids, sample.ids))[::-1][: max(ROWS - current.sum(), 0)]
        pooled = np.concatenate([scores[current], recent.notes.get("scores", scores[:0])[more]])
        labels = np.concatenate([sample.y[current], recent.y[more]])
        noise = estimate_noise(pooled, labels, self.is_table)
        self._adopt(noise, pooled, labels, reviews)
        return noise if current.all() else estimate_noise(scores, sample.y, self.is_table)

    def _adopt(self, noise: Noise, scores: Array, labels: Array, reviews: ReviewFit) -> None:
        estimate = reviews.inform(bounded(noise, scores, labels), scores, labels)
        self.transition = estimate.transition
        self.rates = [estimate.rate, estimate.low, estimate.high]
        self.missable = list(estimate.missable)
        self.from_reviews = estimate.from_reviews
        self.unfitted = 0


def _grown(transition: Array, n_classes: int) -> Array:
    """New classes start without noise."""
    if (known := len(transition)) == n_classes:
        return transition
    if is_identity(transition):
        return identity(n_classes)
    grown = np.eye(n_classes)
    grown[:known, :known] = transition
    return grown


def change_point(guesses: Array, labels: Array) -> int:
    """Where the labels' agreement with the guesses most clearly jumps, or 0 if it does not.

    Each row is compared with others of its guessed class, so that a turn to harder classes is no jump.
    """
    if (rows := len(labels)) < 2 * LEAST_ROWS:
        return 0
    wrong = guesses != labels
    excess = wrong - (np.bincount(guesses, wrong) / np.maximum(np.bincount(guesses), 1))[guesses]
    cuts = np.arange(LEAST_ROWS, rows - LEAST_ROWS + 1)
    worth = cuts * (rows - cuts) / rows
    jumps = np.abs(excess.cumsum()[cuts - 1]) / worth
    best = int((jumps**2 * worth).argmax())
    is_clear = jumps[best] > max(SIGNIFICANCE * excess.std() / worth[best] ** 0.5, LEAST_CHANGE)
    return int(cuts[best]) if is_clear else 0

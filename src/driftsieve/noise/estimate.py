"""How noisy the labels are."""

from dataclasses import dataclass

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.noise.transition import Noise, can_judge, estimate_noise, small_classes, sureness

CLEAR_WIDTH = 0.12
"""The widest interval that is still worth quoting as a value: a rule of thumb."""
FADING = 0.7
"""How much of the fall in disagreement towards the surest rows may go on beyond them."""
LEAST_LABELS, MOST_SHORTFALL = 8, 0.1
"""A small class can lose many labels and hardly move the rate. With so many, a shortfall of this share is reported."""
PATTERN_RATE = 0.002
"""Below this rate, T has no pattern worth scaling up."""


def margin_of_error(share: float, rows: int) -> float:
    """Two standard errors of a share, which stay above zero at 0 and 1."""
    return 2 * float(np.sqrt((share * (1 - share) + 1 / (rows + 1)) / max(rows, 1)))


@dataclass(frozen=True)
class LabelNoise:
    """The share of wrong labels, with bounds, and T."""

    rate: float
    low: float
    high: float
    transition: Array
    missable: tuple[int, ...] = ()
    """The small classes that may have lost many more of their labels than T says."""
    from_reviews: bool = False

    @property
    def is_clear(self) -> bool:
        """Whether noise can be told from the overlap of classes."""
        return self.high - self.low <= CLEAR_WIDTH and not self.missable

    def at(self, rate: float) -> Array:
        """T, with more or less noise of the same pattern. What is added is symmetric."""
        n_classes = len(self.transition)
        own = max(self.rate, 1e-9)
        if rate <= own or n_classes < 2:
            return np.eye(n_classes) + min(rate / own, 1) * (self.transition - np.eye(n_classes))
        drawn = min((rate - own) / max(1 - 1 / n_classes - own, 1e-9), 0.95)
        return (1 - drawn) * self.transition + drawn / n_classes

    def diluted(self, kept: float) -> "LabelNoise":
        """Once all but that share of the labels is drawn at random."""
        n_classes = len(self.transition)
        random = (1 - kept) * (1 - 1 / n_classes)
        rate, low, high = (kept * share + random for share in (self.rate, self.low, self.high))
        return LabelNoise(rate, low, high, kept * self.transition + (1 - kept) / n_classes, self.missable)

    def scaled_to(self, rate: float) -> Array:
        """As `at`, but what is added follows the pattern too, as far as each class keeps most of its own labels."""
        worst = 1 - self.transition.diagonal().min()
        if rate <= self.rate or self.rate < PATTERN_RATE or worst >= 0.5:
            return self.at(rate)
        factor = min(rate / self.rate, 0.5 / worst)
        identity = np.eye(len(self.transition))
        return LabelNoise(factor * self.rate, 0, 1, identity + factor * (self.transition - identity)).at(rate)


def assess_noise(scores: Array, labels: Array, is_table: bool = True) -> LabelNoise:
    """From out-of-sample scores, of which any may be NaN."""
    scored = ~np.isnan(scores[:, 0])
    return bounded(estimate_noise(scores[scored], labels[scored], is_table), scores[scored], labels[scored])


def bounded(noise: Noise, scores: Array, labels: Array) -> LabelNoise:
    """Any label that disagrees with its scores may be wrong, which bounds the rate above."""
    if not can_judge(*scores.shape):
        return LabelNoise(0.0, 0.0, 1.0, noise.transition)
    prior = noise.prior(scores)
    rate = max(float(1 - prior.mean(0) @ np.diag(noise.transition)), 0.0)
    overall = float((prior.argmax(1) != labels).mean())
    high = max(rate, overall) + margin_of_error(overall, len(labels))
    missable = _missable(scores, labels, noise.transition)
    return LabelNoise(rate, least_noise(prior, labels, rate), min(high, 1.0), noise.transition, missable)


def least_noise(scores: Array, labels: Array, rate: float = 1.0) -> float:
    """A lower bound on the share of wrong labels, which is below any estimated `rate`.

    Overlap fades as scores grow sure and noise does not. So the further disagreement falls towards the surest rows,
    the more of what is left there may be overlap too.
    """
    guess = scores.argmax(1)
    is_sure = sureness(scores) < 0.25
    overall = float((guess != labels).mean())
    surest = float((guess != labels)[is_sure].mean())
    error = margin_of_error(surest, int(is_sure.sum()))
    by_chance = np.bincount(labels, minlength=scores.shape[1])[guess[is_sure]].mean() / len(labels)
    if 1 - surest - error <= by_chance:  # scores that know nothing are level too
        return 0.0
    return max(min(rate, surest) - error - FADING * max(overall - surest, 0), 0.0)


def _missable(scores: Array, labels: Array, transition: Array) -> tuple[int, ...]:
    """The small classes whose likeliest rows lack their label more often than T explains."""
    counts = np.bincount(labels, minlength=scores.shape[1])
    found = []
    small = small_classes(labels, scores.shape[1])
    for label in small[counts[small] >= LEAST_LABELS].tolist():
        size = max(counts[label] // 2, LEAST_LABELS)
        likeliest = np.argpartition(-scores[:, label], size - 1)[:size]
        kept = transition[label, label]
        if (labels[likeliest] == label).mean() < kept - MOST_SHORTFALL - 2 * np.sqrt(kept * (1 - kept) / size):
            found.append(label)
    return tuple(found)

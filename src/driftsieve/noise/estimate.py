"""How noisy the labels are."""

from dataclasses import dataclass, replace

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.noise.transition import MIN_ROWS, estimate_noise

CLEAR_WIDTH = 0.12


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

    @property
    def is_clear(self) -> bool:
        """Whether noise can be told from the overlap of classes."""
        return self.high - self.low <= CLEAR_WIDTH

    def at(self, rate: float) -> Array:
        """T, with more or less noise of the same pattern. What is added is symmetric."""
        n_classes, own = len(self.transition), max(self.rate, 1e-9)
        if rate <= own or n_classes < 2:
            return np.eye(n_classes) + min(rate / own, 1) * (self.transition - np.eye(n_classes))
        drawn = min((rate - own) / max(1 - 1 / n_classes - own, 1e-9), 0.95)
        return (1 - drawn) * self.transition + drawn / n_classes


def assess_noise(scores: Array, labels: Array) -> LabelNoise:
    """From out-of-sample scores, of which any may be NaN.

    Any label that disagrees with its scores may be wrong, which bounds the rate above. Overlap fades as scores grow
    sure and noise does not, so the rate is only bounded below where disagreement has levelled off among sure rows.
    """
    scored = ~np.isnan(scores[:, 0])
    scores, labels = scores[scored], labels[scored]
    noise = estimate_noise(scores, labels)
    if len(labels) < MIN_ROWS or scores.shape[1] < 2:
        return LabelNoise(0.0, 0.0, 1.0, noise.transition)
    rate = float(1 - noise.prior.mean(0) @ np.diag(noise.transition))
    guess, wrong = noise.prior.argmax(1), noise.prior.argmax(1) != labels
    order = np.lexsort((-noise.prior.max(1), guess))
    sizes = np.bincount(guess)
    rank = ((np.arange(len(order)) - (np.cumsum(sizes) - sizes)[guess[order]]) / sizes[guess[order]])[np.argsort(order)]
    surest, next_surest = wrong[rank < 0.25], wrong[(rank >= 0.25) & (rank < 0.5)]
    floor, error = float(surest.mean()), margin_of_error(float(surest.mean()), len(surest))
    levelled = next_surest.sum() <= len(next_surest) * (floor + 1.5 * error + 0.01)
    # Scores that know nothing are level too.
    informed = 1 - floor - error > np.bincount(guess[rank < 0.25], minlength=len(sizes)) @ (
        np.bincount(labels, minlength=scores.shape[1])[: len(sizes)]
    ) / (len(surest) * len(labels))
    low = max(min(rate, floor) - error, 0.0) if levelled and informed else 0.0
    high = max(rate, float(wrong.mean())) + margin_of_error(float(wrong.mean()), len(wrong))
    fitted = LabelNoise(rate, low, min(high, 1.0), noise.transition)
    if not low:
        return fitted
    # The fit takes some noise for overlap when rows are few. The level is a second estimate, which errs the other way.
    rate = (rate + float(wrong[rank < 0.5].mean())) / 2
    return replace(fitted, rate=rate, low=min(low, rate), high=max(fitted.high, rate), transition=fitted.at(rate))

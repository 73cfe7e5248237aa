"""How good a model is on the true labels, from its guesses at noisy ones."""

import math
from dataclasses import dataclass

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.noise.estimate import LabelNoise, margin_of_error

RIDGE = 1e-6
"""Added to the diagonal of T, which may be singular."""


@dataclass(frozen=True)
class Accuracy:
    rows: int
    agreement: float
    """The share of guesses that equal the given label."""
    majority: float
    """The agreement of always guessing the commonest label."""
    clean: float
    low: float
    high: float
    recall: Array
    """By true class; NaN for one that these rows lack."""

    @property
    def beats_majority(self) -> bool:
        return self.agreement > self.majority + margin_of_error(self.majority, self.rows) / 2


def _true_confusion(counts: Array, transition: Array) -> Array:
    """Counts by true class and guess, from counts by given label and guess: E[counts] = Tᵀ·confusion."""
    size, spill = len(counts), transition[0, -1] * (len(counts) > 1)
    kept = transition[0, 0] - spill
    if np.abs(transition - spill - kept * np.eye(size)).max() < 1e-12:  # symmetric noise needs no solve
        return (counts - spill * counts.sum(0) / (kept + RIDGE + size * spill)) / (kept + RIDGE)
    return np.linalg.solve(transition.T + RIDGE * np.eye(size), counts)


def _mean_beyond(bound: float) -> float:
    """The mean of a standard normal variable, given that it exceeds the bound."""
    if bound > 30:  # the tail underflows, and this is within 0.0001
        return bound + 1 / bound
    return math.sqrt(2 / math.pi) * math.exp(-(bound**2) / 2) / math.erfc(bound / math.sqrt(2))


def assess_accuracy(guesses: Array, labels: Array, noise: LabelNoise) -> Accuracy | None:
    """From guesses made before their rows were learnt (-1 where none was). It assumes that whether a label is wrong
    depends on the true class alone. The interval spans that of the noise rate.
    """
    guesses, labels, n_classes = guesses[guesses >= 0], labels[guesses >= 0], len(noise.transition)
    if not (rows := len(labels)):
        return None
    counts = np.bincount(labels.astype(np.int64) * n_classes + guesses, minlength=n_classes**2).reshape(n_classes, -1)
    agreement = float(np.trace(counts) / rows)
    confusion = _true_confusion(counts, noise.transition)
    clean = float(np.trace(confusion) / rows)
    ends = [np.trace(_true_confusion(counts, noise.at(rate))) / rows for rate in (noise.low, noise.high)]
    error = margin_of_error(agreement, rows) / max(1 - noise.rate * n_classes / max(n_classes - 1, 1), 0.1)
    sizes = confusion.sum(1)
    recall = np.where((sizes >= 1) & counts.any(1), np.diag(confusion) / np.maximum(sizes, 1), np.nan).clip(0, 1)
    # An estimate near 1 or beyond is more likely too high than too low: take the mean of what lies below 1.
    room = (1 - clean) / (error / 2)
    clean -= error / 2 * _mean_beyond(-room)
    clean = min(max(clean, 0.0), 1.0)
    low = max(min(*ends, clean) - error, 0.0)
    high = min(max(*ends, clean) + error, 1.0)
    return Accuracy(rows, agreement, float(counts.sum(1).max() / rows), clean, float(low), float(high), recall)

"""What a block of rows says of a fall in agreement: which of its days are affected, and whether the cause is noise."""

from collections.abc import Sequence

import numpy as np

from driftsieve.core.arrays import Array, one_hot, row_max
from driftsieve.core.random import random_stream
from driftsieve.memory.sums import RidgeSums

NOISY_LOSS, LASTING_LOSS = 0.25, 0.18
"""The share of their agreement that the surest rows must lose to show noise: in one block, or over several."""
LEAST_ROWS = 30
"""Fewer rows are too few to refit a model to, so a fall is not narrowed down to them."""
MOST_CUTS = 200
"""Every pair of cuts between periods is tried."""
LEAST_EVIDENCE = 10.0
"""The log likelihood ratio by which some periods must differ from the others: the log of the number of pairs."""


def worst_periods(periods: Array, agreed: Array) -> Array:
    """Marks the rows of the consecutive periods that agreed clearly less than the others, or else all rows.

    It is Kulldorff's scan statistic: the run of periods for which two rates fit the rows best.
    """
    order = np.argsort(periods, kind="stable")
    cuts = np.r_[np.unique(periods[order], return_index=True)[1], len(order)]
    cuts = np.unique(np.r_[cuts[:: -(-len(cuts) // MOST_CUTS)], len(order)])
    first, stop = (cuts[ends] for ends in np.triu_indices(len(cuts), 1))
    sums = np.r_[0, np.cumsum(agreed[order])]
    rows = stop - first
    hits = sums[stop] - sums[first]
    evidence = _fit(hits, rows) + _fit(sums[-1] - hits, len(order) - rows) - _fit(sums[-1], np.array(len(order)))
    evidence[(rows < LEAST_ROWS) | (hits > rows * agreed.mean())] = 0
    best = evidence.argmax()
    if evidence[best] < LEAST_EVIDENCE:
        return np.ones(len(order), bool)
    return np.isin(np.arange(len(order)), order[first[best] : stop[best]])


def _fit(hits: Array, rows: Array) -> Array:
    """The log likelihood of so many hits, at their own rate."""
    rate = hits / np.maximum(rows, 1)
    return hits * np.log(rate + (hits == 0)) + (rows - hits) * np.log(1 - rate + (hits == rows))


def sure_misses(scores: Array, agreed: Array) -> Array:
    """Minus each disagreeing row's sureness, which is its squared rank by confidence and has a mean of a third.

    Noise hits the rows that the model is sure of as much as any, and among them it stands out sooner.
    """
    sureness = ((row_max(scores).argsort(kind="stable").argsort() + 0.5) / len(scores)) ** 2
    return sureness * (agreed - 1.0)


def sure_agreement(mean_miss: float) -> float:
    """Agreement with each row weighted by its sureness."""
    return float(1 + 3 * mean_miss)


def shows_noise(sure: Sequence[float]) -> bool:
    """A hard spell, or a shift in the mix of classes, spares the surest rows or soon passes. Noise does neither."""
    losses = 1 - np.array(sure[1:]) / max(sure[0], 1e-9)
    return bool(losses.mean() > (NOISY_LOSS if len(losses) == 1 else LASTING_LOSS))


def baseline(guesses: Array, labels: Array) -> float:
    """The agreement that a refitted model must beat to have found a new relation.

    Even on shuffled labels it can name the commonest. But labels that agree less than chance do follow the inputs.
    """
    agreement = float((guesses == labels).mean())
    shares = np.bincount(labels, minlength=guesses.max() + 1) / len(labels)
    is_contrary = agreement < shares[guesses].mean() - 3 * 0.5 / np.sqrt(len(labels))  # by three standard errors
    return agreement if is_contrary else max(agreement, float(shares.max()))


def refitted_guesses(x: Array, scores: Array, labels: Array) -> Array:
    """Leave-one-out guesses of a small model of these rows alone, which may build on the old model's scores."""
    inputs = (x - x.mean(0)) / (np.sqrt(x.var(0).sum()) + 1e-9)
    rng = random_stream(0, "refit")
    hidden = np.maximum(inputs @ rng.normal(size=(x.shape[1], 128)) + rng.normal(0, 0.5, 128), 0) / 6
    features = np.hstack([np.ones((len(x), 1)), inputs[:, :512], hidden, one_hot(scores.argmax(1), scores.shape[1])])
    ids = np.zeros(len(x))
    sums = RidgeSums(np.inf)
    sums.resize(scores.shape[1], features.shape[1], 0)
    sums.add(features, labels, ids)
    factor = sums.factor(1.0)
    return sums.leave_one_out(factor, features @ factor.solve(sums.noisy), features, labels, ids).argmax(1)

"""How well scores rank rows.

scikit-learn gives the same figures, but its import and its checks take seconds on a thousand classes.
"""

import numpy as np

from driftsieve.core.arrays import Array


def judged_classes(labels: Array) -> Array:
    """The rarer of two classes, or all that occur if there are more. None if only one occurs."""
    present, counts = np.unique(labels, return_counts=True)
    if len(present) < 2:
        return present[:0]
    return present[[counts.argmin()]] if len(present) == 2 else present


def rank_measures(scores: Array, is_positive: Array, block: Array, blocks: int) -> Array:
    """AUROC and average precision, shaped (2, 1 + blocks): on all rows, and then without each block of them.

    Both follow from how many rows of each kind score above each positive row, or the same. NaN if a kind is missing.
    """
    # Level 2i + 1 is the score of the i-th distinct positive, and the even levels lie between those.
    cuts = np.unique(scores[is_positive])
    below = np.searchsorted(cuts, scores)
    level = 2 * below + (cuts.take(below, mode="clip") == scores)
    cell = 2 * level + is_positive

    def count(cells: Array) -> Array:
        return np.bincount(cells, minlength=4 * len(cuts) + 2).reshape(-1, 2)

    total = count(cell)
    starts = np.searchsorted(block, np.arange(blocks + 1))
    without = [_from_counts(total - count(cell[starts[b] : starts[b + 1]])) for b in range(blocks)]
    return np.array([_from_counts(total), *without]).T


def _from_counts(counts: Array) -> tuple[float, float]:
    """`counts` holds the negative and the positive rows at each level, from the lowest up."""
    negatives, positives = counts[::-1].T
    false_alarms = negatives.cumsum()
    hits = positives.cumsum()
    if not false_alarms[-1] or not hits[-1]:
        return np.nan, np.nan
    outranked_by = false_alarms - negatives / 2
    precision = hits / np.maximum(hits + false_alarms, 1)
    return 1 - positives @ outranked_by / hits[-1] / false_alarms[-1], positives @ precision / hits[-1]


def pr_auc(scores: Array, labels: Array) -> float | None:
    """The average precision of the rarer of two classes, or its mean over more. None if only one occurs."""
    block = np.zeros_like(labels)
    each = [rank_measures(scores[:, label], labels == label, block, 0)[1, 0] for label in judged_classes(labels)]
    return float(np.mean(each)) if each else None

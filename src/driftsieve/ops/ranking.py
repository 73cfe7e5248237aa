"""How well scores rank rows."""

import numpy as np

from driftsieve.core.arrays import Array


def _average_precision(scores: Array, is_positive: Array) -> float:
    """The mean, over the positive rows, of the precision among the rows that score at least as high."""
    every, positive = np.sort(scores), np.sort(scores[is_positive])
    hits, found = (len(rows) - np.searchsorted(rows, positive) for rows in (positive, every))
    return float((hits / found).mean())


def pr_auc(scores: Array, labels: Array) -> float | None:
    """The average precision of the rarer of two classes, or its mean over more. None if only one occurs.

    scikit-learn's gives the same, but its import and its checks take seconds on a thousand classes.
    """
    present, counts = np.unique(labels, return_counts=True)
    if len(present) < 2:
        return None
    judged = present[[counts.argmin()]] if len(present) == 2 else present
    return float(np.mean([_average_precision(scores[:, label], labels == label) for label in judged]))

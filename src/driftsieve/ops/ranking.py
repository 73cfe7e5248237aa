"""How well scores rank rows."""

import numpy as np

from driftsieve.core.arrays import Array


def pr_auc(scores: Array, labels: Array) -> float | None:
    """The average precision of the rarer of two classes, or its mean over more. None if only one occurs."""
    from sklearn.metrics import average_precision_score

    present, counts = np.unique(labels, return_counts=True)
    if len(present) < 2:
        return None
    judged = present[[counts.argmin()]] if len(present) == 2 else present
    return float(np.mean([average_precision_score(labels == label, scores[:, label]) for label in judged]))

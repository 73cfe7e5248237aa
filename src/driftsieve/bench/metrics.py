"""Measures of a run."""

import numpy as np

from driftsieve.core.arrays import Array


def accuracy_by_stage(right: Array, stage: Array, n_stages: int) -> Array:
    """The accuracy on each domain or task; NaN for one without test rows."""
    with np.errstate(invalid="ignore"):
        return np.bincount(stage, right, n_stages) / np.bincount(stage, minlength=n_stages)


def final_forgetting(accuracies: Array) -> float:
    """The mean drop from each stage's best accuracy before the last stage to its accuracy after it.

    `accuracies[t, j]` is that of stage j after stage t. The result can be negative (AER supplement, Eq. 1).
    """
    drops = [accuracies[j:-1, j].max() - accuracies[-1, j] for j in range(len(accuracies) - 1)]
    return float(np.nanmean(drops)) if drops else 0.0


def purity(labels: Array, ids: Array, truth: Array) -> float | None:
    """The share of stored labels that are right; None for an empty buffer."""
    return float((labels == truth[ids]).mean()) if len(ids) else None

"""Measures of a run."""

from typing import Any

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
    drops = [drop for drop in drops if not np.isnan(drop)]
    return float(np.mean(drops)) if drops else 0.0


def rows_by_stage(ids: Array, stages: list[int]) -> list[int]:
    """How many of the rows came from each domain or task. `stages` holds the position at which each ends."""
    return np.bincount(np.searchsorted(stages, ids, side="right"), minlength=len(stages)).tolist()


def mean(values: Array | list[Any]) -> float | None:
    """Of the values that are not None; None if there are none."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def purity(labels: Array, ids: Array, truth: Array) -> float | None:
    """The share of stored labels that are right; None for an empty buffer."""
    return float((labels == truth[ids]).mean()) if len(ids) else None

"""An input that is sorted by class. Its order says nothing about time, and would be taken for drift."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import warn

LEAST_RUN = 2
"""The mean rows of a class, below which a single run of each is no sign of sorting."""


def is_grouped(labels: Sequence[Any]) -> bool:
    """Whether each class comes in one run."""
    seen = set()
    for label, _ in groupby(label for label in labels if label is not None):
        if label in seen:
            return False
        seen.add(label)
    return len(labels) >= LEAST_RUN * len(seen)


def mixing_times(labels: Sequence[Any], source: str) -> Array | None:
    """If the rows are sorted by class, times that spread each class evenly and keep the order within it."""
    if not is_grouped(labels) or len(set(labels) - {None}) < 2:
        return None
    warn(
        f"{source} is sorted by class, so its classes are learnt side by side. If they did arrive in turn, learn them "
        "in turn, or name a time column."
    )
    sizes = [len(list(run)) for _, run in groupby(label for label in labels if label is not None)]
    times = np.full(len(labels), np.nan)
    times[[label is not None for label in labels]] = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    return times

"""An input that is sorted by class. Its order says nothing about time, and would be taken for drift."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import warn
from driftsieve.core.labels import SOLE_SHARE
from driftsieve.core.random import random_stream

LEAST_ROWS = 20
"""Fewer rows may lie together by chance."""
SORTED = 0.7
"""The least `sortedness` of a sorted input. Two classes reach it with up to 15% of their labels changed afterwards."""


def sortedness(labels: Sequence[Any]) -> float:
    """How far the rows of each class lie together: about 0 in a random order, and 1 if each class is one run.

    A class of n rows is looked for in the n consecutive places that hold most of it.
    """
    numbers: dict[Any, int] = {}
    y = np.array([numbers.setdefault(label, len(numbers)) for label in labels if label is not None], np.int64)
    if len(numbers) < 2 or len(y) < max(LEAST_ROWS, 2 * len(numbers)):
        return 0.0
    counts = np.bincount(y)
    places = np.sort(2 * len(y) * y + np.arange(len(y)))  # by class, with a wide gap between classes
    following = np.searchsorted(places, places + np.repeat(counts, counts)) - np.arange(len(y)) - 1
    found = np.maximum.reduceat(following, counts.cumsum() - counts).sum()
    by_chance = (counts - 1) @ counts / len(y)
    return float((found - by_chance) / ((counts - 1).sum() - by_chance))


def sole_class(labels: Sequence[Any]) -> Any:
    """The label of nearly all labelled rows, or None."""
    counts = Counter(labels)
    del counts[None]
    return next((label for label, count in counts.most_common(1) if count >= SOLE_SHARE * counts.total()), None)


def may_begin_sorted(labels: Sequence[Any]) -> bool:
    return sole_class(labels) is not None or sortedness(labels) >= SORTED


def random_times(count: int, seed: int) -> Array:
    """Rows that were sorted by class may be sorted by a column within each, so nothing of their order is kept."""
    return random_stream(seed, "mixing").random(count)


def mixing_times(labels: Sequence[Any], source: str, seed: int) -> Array | None:
    """If the rows are sorted by class, times that shuffle them."""
    if sortedness(labels) < SORTED:
        return None
    warn(
        f"{source} is sorted by class, so its rows are learnt in a random order. If they did arrive in this one, name "
        "a time column."
    )
    return random_times(len(labels), seed)

"""The setting `class_weight`, as a factor for each class."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import listing, warn
from driftsieve.core.labels import Vocabulary


def class_weights(wished: str | Mapping[str, float], classes: Vocabulary, counts: Array) -> Array:
    if wished == "balanced":
        return 1 / np.where(counts > 0, counts, counts.max() + 1)
    weights = np.ones(len(counts))
    if isinstance(wished, dict):
        for index, weight in zip(classes.find(list(wished)), wished.values(), strict=True):
            weights[np.arange(len(counts)) == index] = weight
    return weights


def warn_of_unknown_weights(wished: str | Mapping[str, float], classes: Vocabulary) -> None:
    """It is no error, since the class may yet arrive."""
    weighted = list(wished) if isinstance(wished, dict) else []
    if unknown := list(compress(weighted, (classes.find(weighted) < 0) & ~classes.are_retired(weighted))):
        warn(
            f"class_weight names {listing(unknown)}, but the model has no such class so far. "
            f"Its classes are {listing(classes.labels)}."
        )

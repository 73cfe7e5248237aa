"""The setting `class_weight`, as a factor for each class."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import listing, warn
from driftsieve.core.labels import Vocabulary
from driftsieve.model.settings import Settings


def class_weights(wished: str | Mapping[str, float], classes: Vocabulary, counts: Array) -> Array:
    if wished == "balanced":
        return 1 / np.where(counts > 0, counts, counts.max() + 1)
    weights = np.ones(len(counts))
    if isinstance(wished, dict):
        for index, weight in zip(classes.find(list(wished)), wished.values(), strict=True):
            weights[np.arange(len(counts)) == index] = weight
    return weights


def warn_of_unknown_classes(settings: Settings, classes: Vocabulary) -> None:
    """It is no error, since the class may yet arrive."""
    for setting in ("class_weight", "threshold", "incumbent"):
        by_class = getattr(settings, setting)
        named = list(filter(None, by_class)) if isinstance(by_class, dict) else []
        unknown = named and list(compress(named, (classes.find(named) < 0) & ~classes.are_retired(named)))
        if unknown:
            warn(
                f"{setting} names {listing(unknown)}, but the model has no such class so far. "
                f"Its classes are {listing(classes.labels)}."
            )

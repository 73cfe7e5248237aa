"""Labels and gaps among plain Python values."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote

_NAN_TYPES = (float, np.floating, Decimal, np.datetime64, np.timedelta64)


def as_labels(values: Sequence[Any], strip: bool = False) -> list[Any]:
    """Plain Python values, with None for each kind of gap."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.datetime64):
            value = value.astype("datetime64[us]")
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str):
            return (value.strip() if strip else value) if value.strip() else None
        if isinstance(value, list | dict | np.ndarray):
            raise InputError(f"Unknown label type: {quote(value)} holds several values. Give one label a row.")
        return None if is_gap(value) else value

    return [value if type(value) is int else plain(value) for value in values]


def is_gap(value: Any) -> bool:
    """None, NaN, or one of pandas' markers."""
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, _NAN_TYPES) and value != value)
    )


def are_labelled(labels: Iterable[Any]) -> Array:
    """A mask of the labels that are not None."""
    return np.array([label is not None for label in labels], bool)


def as_ids(labels: Iterable[Any]) -> list[str]:
    """Ids as text, with "" for a row that has none."""
    return ["" if name is None else str(name) for name in labels]

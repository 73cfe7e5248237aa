"""Tokens: hashed values that each select a line of a table."""

from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import CODE_PRIME
from driftsieve.core.compiled import compiled

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

Numbers = TypeVar("Numbers", Array, "Value")


def scattered(values: Numbers, salts: Array | int) -> Numbers:
    """A number below `CODE_PRIME` for each value, which differs with its column's salt.

    The arithmetic reads the same in NumPy and in ONNX, and no product passes 2⁶³.
    """
    mixed = (values + (salts * 7_368_787 + 1)) % CODE_PRIME * 1_103_515_245 % CODE_PRIME
    return mixed * (mixed + 48_271) % CODE_PRIME


class Tokens(NamedTuple):
    """Row r has the entries from `starts[r]` to `starts[r + 1]`."""

    starts: Array
    places: Array
    values: Array

    @classmethod
    def of(cls, places: Array, values: Array | float) -> "Tokens":
        """From an equal number in every row."""
        flat = np.full(places.shape, values, np.float32).ravel()
        return cls(np.arange(len(places) + 1) * places.shape[1], places.ravel(), flat)


def add_up(tokens: Tokens, table: Array, width: int) -> Array:
    """For each row, the sum of its tokens' values times the `width` entries of a flat table from their places on."""
    sums = np.zeros((len(tokens.starts) - 1, width), np.float32)
    _add_up(*tokens, table, sums)
    return sums


@compiled
def _add_up(starts: Array, places: Array, values: Array, table: Array, sums: Array) -> None:
    for row in range(len(sums)):
        for token in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            value, place = values[token], places[token]
            for entry in range(sums.shape[1]):
                sums[row, entry] += value * table[np.uint32(place + entry)]

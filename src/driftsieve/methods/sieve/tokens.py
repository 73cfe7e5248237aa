"""Hashing whole numbers, in arithmetic that reads the same in NumPy and in ONNX."""

from typing import TYPE_CHECKING, TypeVar

from driftsieve.core.arrays import Array
from driftsieve.core.batch import CODE_PRIME

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

Numbers = TypeVar("Numbers", Array, "Value")


def scattered(values: Numbers, salts: Array | int) -> Numbers:
    """A number below `CODE_PRIME` for each value, which differs with its column's salt. No product passes 2⁶³."""
    mixed = (values + (salts * 7_368_787 + 1)) % CODE_PRIME * 1_103_515_245 % CODE_PRIME
    return mixed * (mixed + 48_271) % CODE_PRIME

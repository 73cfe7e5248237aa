"""A table's cells once its columns have parsed them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from driftsieve.core.arrays import Array, chunks
from driftsieve.encoders.number import word_hashes

Distinct: TypeAlias = tuple[Array, Array | slice]
"""A column as `values[index]`, so that the work on each value is done once."""
STACKED_CELLS = 2**15
"""So many numbers and their temporary arrays fit in a processor's cache."""


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "little", signed=True)


@dataclass(frozen=True)
class Cells:
    """Parsed values by column: checked, but not yet scaled."""

    values: dict[str, Array]
    length: int
    factored: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    """The `Distinct` form of those columns for which it is known."""

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: Array | slice) -> "Cells":
        length = len(range(self.length)[rows] if isinstance(rows, slice) else rows)
        if isinstance(rows, slice) and length == self.length:
            return self
        factored = {name: (own, index[rows]) for name, (own, index) in self.factored.items() if len(own) <= length}
        return Cells({name: values[rows] for name, values in self.values.items()}, length, factored)

    def distinct(self, name: str) -> Distinct:
        """Some of the values may be in no row, or come twice."""
        return self.factored.get(name, (self.values[name], slice(None)))

    def stacked(self, names: Sequence[str]) -> Iterator[tuple[slice, Array]]:
        """These columns, some at a time: their places among the names, and a copy shaped (columns, rows)."""
        for block in chunks(len(names), max(STACKED_CELLS // max(self.length, 1), 1)):
            yield block, np.array([self.values[name] for name in names[block]])

    @property
    def broken(self) -> Array:
        """The rows with an image that cannot be read."""
        marks = [values["broken"] for values in self.values.values() if values.dtype.names]
        return np.any(marks, axis=0) if marks else np.zeros(self.length, bool)

    def blank(self, names: Iterable[str]) -> Array:
        """The rows in which all these columns are empty."""
        blank = np.ones(self.length, bool)
        for values in map(self.values.__getitem__, names):
            if values.dtype.names:
                blank &= (values["digest"] == 0) & ~values["broken"]
            else:
                blank &= values == "" if values.dtype == object else np.isnan(values) & (word_hashes(values) == 0)
            if not blank.any():
                break
        return blank

    def hashes(self) -> Array:
        """A hash of each row's content that the file's format, its column order and its empty columns do not affect."""
        total = np.zeros(self.length, np.int64)
        numbers = [name for name, values in self.values.items() if values.dtype.kind == "f"]
        for block, values in self.stacked(numbers):
            total += _mixed(numbers[block], (values + 0.0).view(np.int64), ~np.isnan(values))
        for name, values in self.values.items():
            if values.dtype.names:
                total += _mixed([name], values["digest"][None], values["digest"] != 0)
            elif values.dtype.kind == "O":
                texts, index = self.distinct(name)
                total += _mixed([name], np.array([list(map(text_hash, texts))], np.int64), texts != "")[index]
        return total


def _mixed(names: Sequence[str], bits: Array, present: Array) -> Array:
    """For each row, the sum of a hash of each cell that is present. `bits` is shaped (columns, rows)."""
    mixed = (bits ^ np.array(list(map(text_hash, names)))[:, None]).view(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the SplitMix64 finaliser
        mixed ^= mixed >> 30
        mixed *= multiplier
    mixed ^= mixed >> 30
    return (mixed.view(np.int64) * present).sum(0)

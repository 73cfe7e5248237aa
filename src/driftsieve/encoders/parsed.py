"""A table's cells once its columns have parsed them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.encoders.number import word_hashes


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "little", signed=True)


@dataclass(frozen=True)
class Cells:
    """Parsed values by column: checked, but not yet scaled."""

    values: dict[str, Array]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: Array) -> "Cells":
        return Cells({name: values[rows] for name, values in self.values.items()}, len(rows))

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
        for name, values in self.values.items():
            if values.dtype.names:
                bits, present = values["digest"], values["digest"] != 0
            elif values.dtype == object:
                known = {value: text_hash(value) for value in set(values)}
                bits, present = np.array([known[value] for value in values], np.int64), values != ""
            else:
                bits, present = (values + 0.0).view(np.int64), ~np.isnan(values)
            mixed = (bits ^ text_hash(name)).view(np.uint64)
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the SplitMix64 finaliser
                mixed ^= mixed >> 30
                mixed *= multiplier
            mixed ^= mixed >> 30
            total += mixed.view(np.int64) * present
        return total

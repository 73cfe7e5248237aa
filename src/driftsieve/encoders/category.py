"""Columns of categories and of booleans."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, mapped
from driftsieve.core.batch import CODE_PRIME
from driftsieve.core.labels import canonical, tidied
from driftsieve.data import cells
from driftsieve.data.table import Table
from driftsieve.encoders.columns import Column, murmur_hashes
from driftsieve.encoders.layout import Layout

BOOLEAN_SPELLINGS = cells.BOOLEANS | {"1": "true", "0": "false"}
SHARED_VALUE = 0.7
"""In each of a hashed value's two features, which together are then about as long as a feature of its own."""
_GAP_WORDS = frozenset(cells.GAPS) - {""}


def _texts(series: pl.Series) -> list[str | None]:
    return cells.spelt(series.fill_nan(None) if series.dtype.is_float() else series).to_list()


def caseless(text: str) -> str:
    """Case is ignored, except in single letters."""
    return canonical(text.casefold() if len(text) > 1 else text)


@dataclass
class Category(Column):
    """One feature each for the first `budget` values. Later ones are hashed to two of `budget` shared features."""

    kind = "category"
    budget: int = 64
    slots: dict[str, int] = field(default_factory=dict)
    shared: int | None = None
    shares_features: bool = True
    """False for a method that takes the `codes`, and so needs no dense features for rarer values."""
    answers: list[str] = field(default_factory=list)
    """The words such as `none` and `na` that learnt cells held. Each is a value, and any other such word is a gap."""
    ignores_stray_marks: bool = True
    """Whether `high.` is `high`."""

    def fix_format(self, series: pl.Series, table: Table) -> None:
        found = _GAP_WORDS.intersection(text.strip().lower() for text in set(_texts(series)) if text)
        self.answers = sorted(found.union(self.answers))

    def spelling(self, text: str) -> str:
        """One spelling for each value, and "" for a gap."""
        word = text.strip().lower()
        if word in _GAP_WORDS:
            return word if word in self.answers else ""
        return caseless(tidied(text) if self.ignores_stray_marks else text.strip())

    def parse(self, series: pl.Series, table: Table) -> Array:
        return mapped(lambda text: self.spelling(text or ""), _texts(series), object)

    def adapt(self, values: Array, layout: Layout) -> None:
        is_full = self.shared is not None or (len(self.slots) == self.budget and not self.shares_features)
        for value, _ in () if is_full else Counter(values).most_common():
            if value in self.slots or self.shared is not None:
                continue
            if len(self.slots) < self.budget:
                self.slots[value] = layout.add(self.gain)
            elif self.shares_features:
                self.shared = layout.add(self.gain, self.budget)

    def codes(self, values: Array) -> Array:
        return murmur_hashes(values, 0) % CODE_PRIME

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        slots = np.fromiter(map(self.slots.get, values.tolist(), repeat(-1)), np.int64, len(values))
        x[np.flatnonzero(slots >= 0), slots[slots >= 0]] = 1
        if self.shared is not None and (slots < 0).any():
            rows = np.flatnonzero(slots < 0)
            for seed in (0, 1):
                x[rows, self.shared + murmur_hashes(values[rows], seed) % self.budget] += SHARED_VALUE


@dataclass
class Boolean(Category):
    """A category in which `yes`, `T` and `1` are all `true`."""

    kind = "boolean"

    def spelling(self, text: str) -> str:
        value = super().spelling(text)
        return BOOLEAN_SPELLINGS.get(value.lower(), value)

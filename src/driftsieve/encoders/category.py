"""Columns of categories and of booleans."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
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


def _distinct(series: pl.Series) -> tuple[list[str | None], Array]:
    may_hold_nan = series.dtype.is_float() and series.count()
    return cells.distinct(cells.spelt(series.fill_nan(None) if may_hold_nan else series))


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
        found = _GAP_WORDS.intersection(text.strip().lower() for text in _distinct(series)[0] if text)
        self.answers = sorted(found.union(self.answers))

    def spelling(self, text: str) -> str:
        """One spelling for each value, and "" for a gap."""
        word = text.strip().lower()
        if word in _GAP_WORDS:
            return word if word in self.answers else ""
        if len(text) > 1 and text.isascii() and text.isidentifier():  # what the rest would give, far sooner
            return word
        return caseless(tidied(text) if self.ignores_stray_marks else text.strip())

    def parse(self, series: pl.Series, table: Table) -> Array:
        values, index = self.parse_distinct(series)
        return values[index]

    def parse_distinct(self, series: pl.Series) -> tuple[Array, Array]:
        texts, index = _distinct(series)
        return np.array([self.spelling(text or "") for text in texts], object), index

    def is_settled(self, values: Array) -> bool:
        """Whether none of these values needs a new feature."""
        is_full = self.shared is not None or (len(self.slots) == self.budget and not self.shares_features)
        return is_full or all(map(self.slots.__contains__, values))

    def adapt(self, values: Array, layout: Layout) -> None:
        for value, _ in Counter(values).most_common():
            if value in self.slots or self.shared is not None:
                continue
            if len(self.slots) < self.budget:
                self.slots = self.slots | {value: layout.add(self.gain)}
            elif self.shares_features:
                self.shared = layout.add(self.gain, self.budget)

    def codes(self, values: Array) -> Array:
        return murmur_hashes(values, 0) % CODE_PRIME

    def write(self, values: Array, x: Array, layout: Layout, index: Array | slice = slice(None)) -> None:
        """With an `index`, the rows hold `values[index]`."""
        slots = np.fromiter(map(self.slots.get, values.tolist(), repeat(-1)), np.int64, len(values))[index]
        rows = np.flatnonzero(slots >= 0)
        x[rows, slots[rows]] = 1
        if self.shared is not None and len(rows) < len(slots):
            rows = np.flatnonzero(slots < 0)
            for seed in (0, 1):
                x[rows, self.shared + murmur_hashes(values, seed)[index][rows] % self.budget] += SHARED_VALUE


@dataclass
class Boolean(Category):
    """A category in which `yes`, `T` and `1` are all `true`."""

    kind = "boolean"

    def spelling(self, text: str) -> str:
        value = super().spelling(text)
        return BOOLEAN_SPELLINGS.get(value.lower(), value)

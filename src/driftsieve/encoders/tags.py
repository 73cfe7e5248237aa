"""A column whose cells are sets of tags: how it is told, read, encoded and exported."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.labels import tidied
from driftsieve.data import cells
from driftsieve.data.table import Table
from driftsieve.encoders.category import caseless
from driftsieve.encoders.columns import Column, murmur_hashes
from driftsieve.encoders.layout import Layout

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

SEPARATORS = "|;,"
"""In order of precedence, since a tag may itself hold a comma."""
OWN_FEATURES, SHARED_FEATURES = 128, 64
"""As many features, together, as three columns of categories may take."""
SAMPLE = 1000
MOST_WORDS = 3
"""Items that average more words than this are clauses, not tags."""
FEW_ITEMS = 50
"""Among fewer items than this, none need recur."""
LEAST_SHARE = 0.1
"""A rule of thumb for "some": of cells that hold a separator, of items that recur, and of lists with an item twice."""
_LIST = r"^(?:\[.*\]|\{[^:]*\})$"
_ITEM = re.compile(r""" *(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^,]+))""")


def _items(cell: Any, separator: str | None) -> list[str]:
    """From a list, from one that is spelt as JSON, Python, NumPy or PostgreSQL does, or from delimited text."""
    if isinstance(cell, list):
        return [str(item) for item in cell if item is not None]
    text = "" if cell is None else str(cell).strip()
    if text.lower() in cells.GAPS:
        return []
    if not re.match(_LIST, text, re.DOTALL):
        return text.split(separator or next((mark for mark in SEPARATORS if mark in text), ","))
    try:
        return _items(list(json.loads(text, parse_int=str, parse_float=str)), None)
    except (ValueError, RecursionError):
        return ["".join(groups) for groups in _ITEM.findall(text[1:-1].replace("\n", " "))]


def _separator(series: pl.Series) -> str | None:
    if series.dtype.is_nested():
        return None
    text = cells.strings(series).drop_nulls()
    text = text.filter(~text.str.contains(_LIST))
    is_common = (text.str.contains(mark, literal=True).sum() > LEAST_SHARE * len(text) for mark in SEPARATORS)
    return next((mark for mark, found in zip(SEPARATORS, is_common, strict=True) if found), None)


def are_tags(series: pl.Series) -> bool:
    """Whether the cells are lists of short items that recur, or text in which such items combine freely.

    `Paris, France` and `Smith, John` are no tags: each has two parts, which keep their places.
    """
    series = series.drop_nulls().head(SAMPLE)
    is_listed = series.dtype.is_nested() or cells.strings(series).str.contains(_LIST).all()
    separator = _separator(series)
    if not (is_listed or separator):
        return False
    rows = [[item.strip() for item in _items(cell, separator)] for cell in series.to_list()]
    items = [item for row in rows for item in row]
    if not items or any(item.startswith(("{", "[")) for item in items):
        return False
    if np.mean([len(item.split()) for item in items]) > MOST_WORDS:
        return False
    if not is_listed:
        return _combine_freely(rows, len(set(items)))
    are_sets = np.mean([len(set(row)) == len(row) for row in rows]) > 1 - LEAST_SHARE
    return bool(are_sets) and (len(items) < FEW_ITEMS or len(set(items)) < (1 - LEAST_SHARE) * len(items))


def _combine_freely(rows: list[list[str]], n_tags: int) -> bool:
    """Whether many items come in several places, and make more combinations than a category would have values."""
    places = defaultdict(set)
    for row in rows:
        for place, item in enumerate(row):
            places[item].add(place)
    moving = sum(len(own) > 1 for own in places.values())
    return moving > n_tags / 4 and len(set(map(tuple, rows))) > n_tags / 2


@dataclass
class Tags(Column):
    """One feature each for the first `OWN_FEATURES` tags. Later ones are hashed to shared features.

    A cell parses to the JSON list of its tags, sorted and spelt as categories are, or to "" if it is a gap.
    """

    kind = "tags"
    is_watched_by_features = True
    separator: str | None = None
    slots: dict[str, int] = field(default_factory=dict)
    shared: int | None = None

    def fix_format(self, series: pl.Series, table: Table) -> None:
        self.separator = self.separator or _separator(series)

    def parse(self, series: pl.Series, table: Table) -> Array:
        given = series.to_list() if series.dtype.is_nested() else cells.spelt(series).to_list()
        rows = [_items(cell, self.separator) for cell in given]
        spellings = {item: caseless(tidied(item)) for item in set().union(*rows)}
        tags = (sorted({spellings[item] for item in row} - {""}) for row in rows)
        spelt = (
            json.dumps(row, ensure_ascii=False) if row or cell in ([], "[]", "{}") else ""
            for row, cell in zip(tags, given, strict=True)
        )
        return np.fromiter(spelt, object, len(rows))

    def adapt(self, values: Array, layout: Layout) -> None:
        for tag, _ in Counter(_flat(values)[1].tolist()).most_common():
            if tag in self.slots or self.shared is not None:
                continue
            if len(self.slots) < OWN_FEATURES:
                self.slots = self.slots | {tag: layout.add(self.gain)}
            else:
                self.shared = layout.add(self.gain, SHARED_FEATURES)

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        rows, tags = _flat(values)
        slots = np.array([self.slots.get(tag, -1) for tag in tags.tolist()], np.int64)
        is_own = slots >= 0
        x[rows[is_own], slots[is_own]] = 1
        if self.shared is not None:
            x[rows[~is_own], self.shared + murmur_hashes(tags[~is_own], 0) % SHARED_FEATURES] = 1

    def onnx(self, hashes: "Value") -> Iterator[tuple[list[int], "Value"]]:
        """`write`, from the hashes of each row's tags. They are shaped (rows, tags, 1), and padded with that of ""."""
        if not self.slots:
            return
        matches = hashes("Equal", murmur_hashes(np.array(["", *self.slots], object), 0)).cast(np.float64)
        yield list(self.slots.values()), matches.max(1).reshape(0, -1).columns(np.arange(len(self.slots)) + 1)
        if self.shared is not None:
            is_other = (matches.sum(2, keepdims=True) < 0.5).cast(np.float64)
            shared = (hashes % SHARED_FEATURES)("Equal", np.arange(SHARED_FEATURES)).cast(np.float64) * is_other
            yield list(range(self.shared, self.shared + SHARED_FEATURES)), shared.max(1).reshape(0, -1)


def _flat(values: Array) -> tuple[Array, Array]:
    """Every tag of parsed cells, and the row that it is in."""
    lists = {value: json.loads(value or "[]") for value in set(values.tolist())}
    rows = [lists[value] for value in values.tolist()]
    tags = np.array([tag for row in rows for tag in row], object)
    return np.repeat(np.arange(len(rows)), list(map(len, rows))), tags

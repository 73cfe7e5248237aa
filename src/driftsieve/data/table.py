"""Rows of named cells, with where they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, listing, quote
from driftsieve.data.cells import Marks


def fold(name: str) -> str:
    """A column name without the case and spacing that vary between exports."""
    return normalize("NFC", " ".join(name.split())).casefold()


@dataclass(frozen=True)
class Table:
    """Consecutive rows of one input."""

    columns: dict[str, pl.Series]
    places: Array
    """Each row's line in a text file, or else its row number."""
    source: str = "the data"
    unit: str = "row"
    from_text: bool = False
    """The cells are strings as they were typed, so their types are ours to work out."""
    marks: Marks = field(default_factory=Marks)
    positional: bool = False
    """The columns had no names."""
    folder: Path = field(default_factory=Path)
    """What relative paths in cells are relative to."""
    own_labels: list[Any] | None = None
    """Labels that come with the input but are no column, such as the folder of each image."""
    own_ids: list[str] | None = None
    start: int = 0
    """The number of rows of the input that come before these."""

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice) -> "Table":
        return replace(
            self,
            columns={name: cells[rows] for name, cells in self.columns.items()},
            places=self.places[rows],
            start=self.start + (rows.start or 0),
            own_labels=self.own_labels and self.own_labels[rows],
            own_ids=self.own_ids and self.own_ids[rows],
        )

    def take(self, rows: list[int]) -> "Table":
        return replace(
            self,
            columns={name: cells.gather(rows) for name, cells in self.columns.items()},
            places=self.places[rows],
            own_labels=self.own_labels and [self.own_labels[row] for row in rows],
            own_ids=self.own_ids and [self.own_ids[row] for row in rows],
        )

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.places[row]}"

    def find(self, name: str) -> str | None:
        """This table's spelling of a column name."""
        if name in self.columns:
            return name
        return self._by_folded_name.get(fold(name))

    @cached_property
    def _by_folded_name(self) -> dict[str, str | None]:
        """None where two columns share it."""
        found: dict[str, str | None] = {}
        for own in self.columns:
            found[fold(own)] = None if fold(own) in found else own
        return found

    def column(self, name: str, role: str = "column") -> pl.Series:
        own = self.find(name)
        if own is None:
            raise InputError(f"{self.source} has no {role} {quote(name)}. Its columns are {listing(self.columns, 12)}.")
        return self.columns[own]

    def without(self, names: Iterable[str | None]) -> "Table":
        dropped = {self.find(name) for name in names if name is not None}
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in dropped})

    def targets(self, name: str | None) -> list[Any]:
        if self.own_labels is not None:
            return self.own_labels
        if name is None:
            raise InputError(f"Name the label column of {self.source} with --target COLUMN.")
        return self.labels(name)

    def labels(self, name: str, role: str = "target column") -> list[Any]:
        """A column's values as labels. Only an empty cell is no label: `NA` and `None` can be classes."""
        cells = self.column(name, role)
        if cells.dtype == pl.String:
            blank = (trimmed := cells.str.strip_chars()) == ""
            return (trimmed if self.from_text else cells).set(blank.fill_null(False), None).to_list()
        return as_labels(cells.to_list(), strip=self.from_text)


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
        value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value)
    )


def check_names(names: Sequence[str], source: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{source} has two columns named {quote(twice)}. Rename one.")

"""Rows of named cells, with where they came from."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, listing, quote
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.cells import Marks
from driftsieve.data.values import as_labels

FILE = "file"
"""Among the `extras` of rows from several files: the name of each row's."""


def fold(name: str) -> str:
    """A column name without the case and spacing that vary between exports."""
    return normalize("NFC", " ".join(name.split())).casefold()


def respellings(given: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For the `given` names that are `known` in another case or spacing, that spelling.

    A name stands for one column only: where both `Temp` and `temp` are known, neither can stand in for the other.
    """

    def unmatched(names: Collection[str], others: Collection[str]) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in names:
            if name not in others:
                found[fold(name)].append(name)
        return found

    spare = unmatched(given, known)
    lacking = unmatched(known, given)
    return {own[0]: lacking[key][0] for key, own in spare.items() if len(own) == len(lacking.get(key, ())) == 1}


class Roles(NamedTuple):
    """The columns to which the format itself gives a meaning. A new model takes none of them as a feature."""

    id: str | None = None
    source: str | None = None
    """Who gave each label."""
    target: str | None = None
    others: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.id, self.source, self.target, *self.others) if name]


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
    roles: Roles = field(default_factory=Roles)
    records: bool = False
    """The rows were objects, which may lack keys. A string that spells a list or an object is one."""
    numbered: bool = False
    """The columns were named 0, 1, 2 and so on, which may be names or positions."""
    partitions: tuple[str, ...] = ()
    """The columns that come from the names of folders."""
    origins: Array | None = None
    """Each row's number in the input, if the rows were picked or put in another order."""
    bad_cells: BadCells | None = None
    """Where to count the cells that cannot be read, if they are to be gaps. Otherwise they are refused."""
    extras: dict[str, pl.Series] = field(default_factory=dict)
    """Each row's `source` and `weight`, where they come beside the columns."""

    @property
    def row_numbers(self) -> Array:
        return self.start + np.arange(len(self)) if self.origins is None else self.origins

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice) -> "Table":
        return replace(
            self,
            columns={name: cells[rows] for name, cells in self.columns.items()},
            extras={name: cells[rows] for name, cells in self.extras.items()},
            places=self.places[rows],
            start=self.start + (rows.start or 0),
            origins=None if self.origins is None else self.origins[rows],
            own_labels=self.own_labels and self.own_labels[rows],
            own_ids=self.own_ids and self.own_ids[rows],
        )

    def take(self, rows: list[int]) -> "Table":
        return replace(
            self,
            columns={name: cells.gather(rows) for name, cells in self.columns.items()},
            extras={name: cells.gather(rows) for name, cells in self.extras.items()},
            places=self.places[rows],
            origins=self.row_numbers[rows],
            own_labels=self.own_labels and [self.own_labels[row] for row in rows],
            own_ids=self.own_ids and [self.own_ids[row] for row in rows],
        )

    def where(self, row: int) -> str:
        source = self.extras[FILE][int(row)] if FILE in self.extras else self.source
        return f"{source}, {self.unit} {self.places[row]}"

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

    def spelt_as(self, known: Collection[str]) -> "Table":
        """With the `known` spelling of each column's name."""
        names = respellings(self.columns, known)
        if not names:
            return self
        columns = {names.get(name, name): cells for name, cells in self.columns.items()}
        return replace(self, columns=columns, partitions=tuple(names.get(name, name) for name in self.partitions))

    def parts_of(self, name: str) -> list[str]:
        """The column of that name, or else the dotted columns that an object of that name gave."""
        if (own := self.find(name)) is not None:
            return [own]
        return [own for own in self.columns if "." in own and fold(own).startswith(fold(name) + ".")]

    def require(self, names: Iterable[str | None]) -> None:
        """Refuse a name that is neither a column nor an object with columns."""
        for name in filter(None, names):
            if not self.parts_of(name):
                self.column(name)

    def without(self, names: Iterable[str | None], but: Collection[str] = ()) -> "Table":
        """A column among `but` goes only if it is named exactly, and not for a name that differs in case."""
        dropped = {own for name in filter(None, names) for own in self.parts_of(name) if own == name or own not in but}
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in dropped})

    def targets(self, name: str | None) -> list[Any]:
        if self.own_labels is not None:
            return self.own_labels
        if self.roles.target and not (name and self.find(name)):
            name = self.roles.target
        if name is None:
            choices = f" Its columns are {listing(self.columns, 12)}."
            raise InputError(f"Name the label column of {self.source} with --target COLUMN.{choices}")
        return self.labels(name)

    def labels(self, name: str, role: str = "target column") -> list[Any]:
        """A column's values as labels. Only an empty cell is no label: `NA` and `None` can be classes."""
        cells = self.column(name, role)
        holds_json = self.records and cells.dtype == pl.String and cells.str.contains(r"^[\[{]").any()
        if holds_json or cells.dtype.is_nested():
            values = (_decoded(cell) if holds_json else cell for cell in cells.to_list())
            return as_labels([self._only(value, row, name) for row, value in enumerate(values)], self.from_text)
        if cells.dtype == pl.String:
            blank = (trimmed := cells.str.strip_chars()) == ""
            return (trimmed if self.from_text else cells).set(blank.fill_null(False), None).to_list()
        return as_labels(cells.to_list(), strip=self.from_text)

    def _only(self, value: Any, row: int, name: str) -> Any:
        """The label in a list of one, as annotation tools write it."""
        value = value["choices"] if isinstance(value, dict) and list(value) == ["choices"] else value
        if isinstance(value, list) and len(value) > 1:
            raise InputError(
                f"{self.where(row)}: column {quote(name)} holds several labels, {listing(value)}. A row can have only "
                "one class. Keep one label a row, or learn a model for each label."
            )
        value = next(iter(value), None) if isinstance(value, list) else value
        if isinstance(value, list | dict):
            raise InputError(
                f"{self.where(row)}: column {quote(name)} holds {quote(value)}, which is no class. "
                "Name a column with one label a row; a key of an object is named as in object.key."
            )
        return value


def _decoded(cell: str | None) -> Any:
    """A list or object that is spelt in JSON. Any other cell is itself."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_float=str, parse_int=str) if cell and cell[0] in "[{" else cell
    return cell


def check_names(names: Sequence[str], source: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{source} has two columns named {quote(twice)}. Rename one.")

"""Hashes of cells, by which rows are found whose cells are not kept."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import mmh3
import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data.cells import spelt
from driftsieve.data.table import Table, fold
from driftsieve.history.segments import HASHED

MOST_VALUES = 100_000
"""Of one column. It bounds each to 800 KB."""
IDS = "id"
"""The name that rows' ids go by among the columns."""


def has_values(cells: pl.Series) -> bool:
    """Whether a user could name one of its cells."""
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary))


def cell_hashes(cells: pl.Series) -> Array:
    """Case, surrounding spaces and the `.0` of a whole number make no difference. An empty cell has 0."""
    texts = spelt(cells).str.strip_chars().str.to_lowercase().str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "$1")
    return np.array([mmh3.hash64(text)[0] if text else 0 for text in texts.to_list()], np.int64)


def column_hashes(table: Table, name: str) -> Array | None:
    """Of the column's cells, or the hashes that stand for them. None if the table has neither."""
    own = table.find(name)
    if own is not None and has_values(table.columns[own]):
        return cell_hashes(table.columns[own])
    hashed = table.extras.get(HASHED + fold(name))
    return None if hashed is None else hashed.fill_null(0).to_numpy()


def _beside_cells(table: Table) -> dict[str, pl.Series]:
    """The ids, labels and sources that came beside the columns, under the names that `forget` knows them by."""
    own = {IDS: table.own_ids, "label": table.own_labels}
    found = {name: pl.Series(list(map(str, dict.fromkeys(values)))) for name, values in own.items() if values}
    return found | {name: cells for name, cells in table.extras.items() if name == "source"}


def hashed(table: Table, names: Iterable[str]) -> dict[str, pl.Series]:
    """The `extras` that stand for these columns."""
    columns = {name: table.columns[name] for name in names}
    return {HASHED + fold(name): pl.Series(cell_hashes(cells)) for name, cells in columns.items() if has_values(cells)}


@dataclass(frozen=True)
class Departed:
    """Which values the rows had that are too old to be forgotten."""

    columns: Mapping[str, Array | None] = field(default_factory=dict)
    """The sorted hashes of each column, or None where they are too many to list."""
    is_listed: bool = True
    """False once some rows have left without being looked at."""

    def after(self, tables: Iterable[Table], unlisted: Collection[str]) -> "Departed":
        """With the values of these tables. Floats are never listed, and nor are the `unlisted` columns."""
        pieces = defaultdict(list)
        for table in tables:
            for name, cells in table.columns.items():
                pieces[fold(name), cells.dtype].append(cells)
            for name, cells in table.extras.items():
                if name.startswith(HASHED):
                    pieces[name, cells.dtype].append(cells)
            for name, cells in _beside_cells(table).items():
                pieces[name, cells.dtype].append(cells)
        columns = dict(self.columns)
        for (key, kind), own in pieces.items():
            name = key.removeprefix(HASHED)
            known = columns.get(name, np.zeros(0, np.int64))
            if known is None or name in unlisted or kind.is_float() or not has_values(own[0]):
                columns[name] = None
                continue
            distinct = pl.concat(own).drop_nulls().unique()
            values = np.union1d(known, cell_hashes(distinct) if key == name else distinct.to_numpy())
            columns[name] = values if len(values) <= MOST_VALUES else None
        return replace(self, columns=columns)

    def had(self, name: str, hashes: Array) -> bool | None:
        """Whether some row had one of these values in that column, or None if that cannot be told."""
        values = self.columns.get(fold(name), np.zeros(0, np.int64))
        if values is not None and np.isin(hashes, values).any():
            return True
        return False if self.is_listed and values is not None else None

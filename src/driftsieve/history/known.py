"""The files and requests that were learnt, by their hashes, so that none is learnt twice."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data.table import Table

MOST_FILES = 100_000
"""Eleven years of hourly files. It is also the most that one folder may hold, so that all of them are remembered."""
MOST_KEYS = 10_000
"""Of requests. A client repeats a request within minutes, if at all."""


def short_hash(content: str | bytes) -> int:
    content = content.encode(errors="replace") if isinstance(content, str) else content
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little", signed=True)


class Fingerprint(NamedTuple):
    name: int
    """The hash of a file's bytes, or of a request's key."""
    first_row: int = 0
    rows: int = 0
    content: int = 0
    """The hash of all rows, whatever their line endings and encoding."""
    input: int = 0
    """The number of the input that gave its last rows."""
    first_input: int = 0
    """That of the input that gave its first rows, which differs for a file that has grown."""
    is_forgotten: int = False


@dataclass(frozen=True)
class Known:
    table: Array = field(default_factory=lambda: np.zeros((0, len(Fingerprint._fields)), np.int64))
    """A row for each fingerprint, oldest first."""

    def _column(self, name: str) -> Array:
        return self.table[:, Fingerprint._fields.index(name)]

    def _where(self, rows: Array) -> list[Fingerprint]:
        return [Fingerprint(*row) for row in self.table[rows].tolist()]

    def named(self, name: int) -> Fingerprint | None:
        found = self._where(self._column("name") == name)
        return found[-1] if found else None

    def starting_with(self, first_row: int) -> list[Fingerprint]:
        """Shortest first."""
        found = self._where((self._column("first_row") == first_row) & (self._column("rows") > 0))
        return sorted(found, key=lambda known: known.rows)

    def plus(self, fingerprint: Fingerprint, most: int) -> "Known":
        return Known(np.vstack([self.table[1 - most :], np.array(fingerprint, np.int64)]))

    def remembered(self) -> "Known":
        return Known(self.table[self._column("is_forgotten") == 0])

    def forgetting(self, inputs: set[int]) -> "Known":
        """With those of these inputs marked as forgotten."""
        table = self.table.copy()
        table[np.isin(self._column("input"), list(inputs)), Fingerprint._fields.index("is_forgotten")] = True
        return Known(table)


class RowHasher:
    """Hashes rows as they come, in a way that does not depend on how they are cut into tables."""

    def __init__(self) -> None:
        self.rows = 0
        self.first_row = 0
        self._hash = hashlib.sha256()

    @property
    def content(self) -> int:
        return short_hash(self._hash.digest())

    def add(self, table: Table) -> None:
        if len(table) and not self.rows:
            self.first_row = first_row_hash(table)
        if len(table) and self.first_row:
            self._hash.update(_as_lines(table))
        self.rows += len(table)


def first_row_hash(table: Table) -> int:
    """0 for a table without rows, or of images, whose files have ids."""
    if not len(table) or not table.columns or any(cells.dtype == pl.Object for cells in table.columns.values()):
        return 0
    names = "" if table.records else "\n".join(table.columns)
    return short_hash(names.encode(errors="replace") + _as_lines(table[:1]))


def _as_lines(table: Table) -> bytes:
    columns = {name: _as_text(cells) for name, cells in table.columns.items()}
    if table.records:  # later records may bring further keys, which must not change the earlier ones' lines
        named = [pl.lit(f"{name}=") + pl.lit(columns[name].cast(pl.String)) for name in sorted(columns)]
        columns = {"": pl.select(pl.concat_str(named, separator="\t", ignore_nulls=True)).to_series()}
    cells = list(columns.values())
    if table.own_labels is not None:
        cells.append(pl.Series(list(map(str, table.own_labels))))
    frame = pl.DataFrame({str(place): column for place, column in enumerate(cells)})
    return frame.write_csv(include_header=False).encode().replace(b"\r\n", b"\n")


def _as_text(cells: pl.Series) -> pl.Series:
    """In a type that CSV can hold."""
    kind = cells.dtype
    if kind == pl.Binary:
        return cells.bin.encode("hex")
    if kind == pl.Duration:
        return cells.to_physical()
    if not kind.is_nested():
        return cells
    if isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric():
        return cells.cast(pl.List(pl.String)).list.join(",")
    return pl.Series(list(map(str, cells.to_list())))

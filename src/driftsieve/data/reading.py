"""What every reader is given. A reader is a function from a `Request` to tables."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftsieve.core.arrays import Array, chunks
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.lakes import Live
from driftsieve.data.limits import check_width
from driftsieve.data.table import Table

CHUNK_CELLS = 400_000
BLOCK_COLUMNS = 128


@dataclass
class Request:
    """One input, and how to read it."""

    path: Path
    name: str
    """What messages call it."""
    wanted: Sequence[str] = ()
    """Columns that its header should hold. The first is the label column, if labels are wanted."""
    decimal: str | None = None
    """The decimal mark that the user gave for this input."""
    progress: float = 0.0
    """The share that has been read, which the reader keeps up to date."""

    member: str | None = None
    """The array of a `.npz` file that holds the inputs."""
    most_rows: int = 20_000
    block_rows: int | None = None
    """The rows of a table, in place of the usual limits, if the input has at most `BLOCK_COLUMNS` columns."""

    encoding: str | None = None
    has_header: bool = True
    sheet: str | None = None
    table_name: str | None = None
    query: str | None = None
    """What to read of a SQLite file, if it has several tables."""
    layouts: Sequence[Sequence[str]] = ()
    """Lists of names, of which a file without a header takes the first that is as long as its rows."""
    intact: Collection[str] = ()
    """Columns that are not split into dotted ones, should they hold objects."""
    id_column: str | None = None
    """In a file that has it, results are joined by id, so a row of empty cells is no row."""
    keeps_empty_rows: bool = False
    with_labels: bool = True
    """If False, a row that several annotators labelled comes once."""
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The values that the names of its folders give to all its rows."""
    live: Live | None = None
    """For a file of a Delta table."""
    bad_cells: BadCells | None = None
    """See `Table`."""
    multiple: int = 1
    """Every table but the last holds a multiple of so many rows."""

    @property
    def label(self) -> str | None:
        """The name of the label column, if labels are wanted."""
        return next(iter(self.wanted), None) if self.with_labels else None

    def chunk_rows(self, n_columns: int, most_rows: int | None = None) -> int:
        """The rows of each table. `most_rows` is a reader's own bound, for rows that are large."""
        check_width(n_columns, self.name)
        if self.block_rows and n_columns <= BLOCK_COLUMNS and (most_rows is None or most_rows >= self.block_rows):
            return self.block_rows
        rows = min(CHUNK_CELLS // max(n_columns, 1), self.most_rows, most_rows or self.most_rows)
        return max(rows // self.multiple, 1) * self.multiple

    def cut(self, table: Table) -> Iterator[Table]:
        """A table that was read whole, in parts of the usual size."""
        for rows in chunks(max(len(table), 1), self.chunk_rows(len(table.columns))):
            self.progress = rows.stop / max(len(table), 1)
            yield table[rows]

    def table(self, columns: dict[str, Any], places: Array, unit: str = "row", **details: Any) -> Table:
        return Table(columns, places, self.name, unit, folder=self.path.parent, **details)


Reader = Callable[[Request], Iterator[Table]]
"""Yields at least one table, which is empty only if the input has no rows."""

"""Files that hold one class each. In turn they would look like drift, so they are learnt as one input."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError, listing, quietly, warn
from driftsieve.data import images
from driftsieve.data.ordering import in_order
from driftsieve.data.table import FILE, Table
from driftsieve.history.segments import recut, with_extra
from driftsieve.model.file_order import FileReading, Reading, labels_of
from driftsieve.model.grouping import LEAST_ROWS, random_times, sole_class


class Glance(NamedTuple):
    """What the first table of a file of one class shows."""

    label: Any
    rows: int
    form: tuple[Any, ...]
    """Equal for files whose rows can share a table."""
    decimal: str | None


def glance(reading: FileReading) -> Glance | None:
    """None if the file has several classes, or a fault that learning it will report."""
    try:
        table = reading.peek()
        with quietly():
            label = sole_class(labels_of(reading.model, table))
    except InputError:
        return None
    if label is None:
        return None
    columns = None if table.records else frozenset(table.columns)
    folder = table.folder if _has_image_paths(table) else None
    form = columns, folder, table.from_text, table.roles, table.unit, table.marks._replace(shown=None)
    return Glance(label, len(table), form, table.marks.shown)


def _has_image_paths(table: Table) -> bool:
    texts = (cells.drop_nulls()[:1] for cells in table.columns.values() if cells.dtype == pl.String)
    return any(images.has_suffix(cell) for cells in texts for cell in cells)


def continues(run: Sequence[Glance], file: Glance) -> bool:
    """A class that comes back after another begins a new run, as with a file for each day and class."""
    is_back = file.label != run[-1].label and any(file.label == own.label for own in run)
    decimals = {own.decimal for own in (*run, file)} - {None}
    return not is_back and file.form == run[0].form and len(decimals) < 2


def are_split_by_class(run: Sequence[Glance]) -> bool:
    return run[0].label != run[-1].label and max(own.rows for own in run) >= LEAST_ROWS


class JoinedReading(Reading):
    """The new rows of several files, by time or else in a random order. Each row keeps the name of its file."""

    def __init__(self, files: Sequence[FileReading]) -> None:
        first = files[0]
        super().__init__(first.model, first.step)
        self.files = files
        self.names = [file.source.name for file in files]
        self.name = " + ".join(self.names if len(files) <= 3 else [self.names[0], f"{len(files) - 1} more"])
        self.counts = [0] * len(files)
        width = 0
        self.shown: str | None = None  # the decimal mark
        for place, file in enumerate(files):
            for table in file.new_rows():
                self.counts[place] += len(table)
                self.shown = self.shown or table.marks.shown
                width = max(width, len(table.columns))
        self.size = replace(first.source, multiple=self.step).chunk_rows(width) if self.step else sum(self.counts)

    def new_rows(self) -> Iterator[Table]:
        tables = (table for file in self.files for table in file.new_rows())
        for table in recut(tables, self.size):
            yield replace(table, source=self.name, marks=table.marks._replace(shown=self.shown), origins=None)

    def ordered(self) -> Iterator[tuple[Table, float]]:
        ends = np.cumsum(self.counts)
        if not ends[-1]:
            return
        times = self.times()
        if not times:
            warn(f"{listing(self.names, 3)} hold one class each, so their rows are learnt together, in a random order.")
            times = np.split(random_times(ends[-1], self.model.settings.seed), range(self.size, ends[-1], self.size))
        for table in in_order(self.new_rows, times):
            names = pl.Series(self.names).gather(np.searchsorted(ends, table.row_numbers, side="right"))
            yield with_extra(table, FILE, names), (table.start + len(table)) / ends[-1]

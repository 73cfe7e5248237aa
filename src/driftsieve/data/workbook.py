"""One sheet of a workbook."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import polars as pl

from driftsieve.core.errors import InputError, alternatives, listing, quote, warn
from driftsieve.data.cells import Marks
from driftsieve.data.header import SAMPLE_LINES, Record, find_header, under_header
from driftsieve.data.reading import Request
from driftsieve.data.records import tables
from driftsieve.data.table import Table, fold

SUMMARY = 0.2
"""A sheet with other columns and under this share of the largest one's rows is taken for a summary of it."""
_SECONDS = " s"


def read(request: Request) -> Iterator[Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with request.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _named(book, request) if request.sheet else _with_the_rows(book, request)
    except CalamineError:
        raise InputError(
            f"{request.name} is an archive, but not a workbook that can be read. Unpack it first."
        ) from None
    if not sheet.header and len(book.sheet_names) > 1:
        raise InputError(
            f"{request.name}: the sheet {quote(sheet.name)} is empty. Name another with --sheet. "
            + alternatives("", book.sheet_names)
        )
    durations: set[int] = set()
    names, _, records = under_header(_records(sheet, durations), request)
    for table in tables(request, names, records, Marks(dots_are_decimal=True), "row"):
        timed = (name for position, name in enumerate(names) if position in durations and name in table.columns)
        yield replace(table, columns=table.columns | {name: _as_durations(table.columns[name]) for name in timed})


@dataclass
class Sheet:
    name: str
    cells: Any
    """As calamine holds them."""
    head: list[Record]
    header_line: int
    header: set[str]
    """Its folded names. Empty if the sheet is."""

    @classmethod
    def load(cls, book: Any, name: str, request: Request) -> "Sheet":
        from python_calamine import CalamineError

        try:
            cells = book.get_sheet_by_name(name, load_merged_cells=True)
        except (TypeError, CalamineError):  # calamine before 0.12 has no such choice, and nor has an .ods file
            cells = book.get_sheet_by_name(name)
        head = [(line, list(map(_spelt, row))) for line, row in islice(_rows(cells), SAMPLE_LINES)]
        line, header = head[find_header(head, request.wanted)[1]] if head else (0, [])
        return cls(name, cells, head, line, set(map(fold, header)) - {""})

    def describes(self, other: "Sheet") -> bool:
        """Whether one of its columns lists most of the other's column names, as a data dictionary does."""
        columns = zip(*(row for _, row in self.head), strict=True)
        listed = max((len(other.header.intersection(map(fold, column))) for column in columns), default=0)
        return listed > max(len(other.header) / 2, 1) or listed > SAMPLE_LINES / 2


def _named(book: Any, request: Request) -> Sheet:
    wish = request.sheet or ""
    for name in book.sheet_names:
        if fold(name) == fold(wish):
            return Sheet.load(book, name, request)
    raise InputError(f"{request.name} has no sheet {quote(wish)}. {alternatives(wish, book.sheet_names)}")


def _with_the_rows(book: Any, request: Request) -> Sheet:
    """The visible sheet that has the wanted columns, and neither describes nor sums up another."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    grids = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    visible = [about.name for about in grids if about.visible == SheetVisibleEnum.Visible] or book.sheet_names[:1]
    sheets = [Sheet.load(book, name, request) for name in visible]
    filled = [sheet for sheet in sheets if sheet.header] or sheets[:1]
    found = [sheet for sheet in filled if not any(sheet.describes(other) for other in filled if other is not sheet)]
    wanted = set(map(fold, request.wanted))
    most = max((len(sheet.header & wanted) for sheet in found), default=0)
    found = [sheet for sheet in found if len(sheet.header & wanted) == most] or filled
    largest = max(found, key=lambda sheet: sheet.cells.height)
    least_rows = SUMMARY * largest.cells.height
    found = [sheet for sheet in found if sheet.header == largest.header or sheet.cells.height >= least_rows]
    if len(found) > 1:
        raise InputError(
            f"{request.name} has several sheets that may hold the rows: {listing(sheet.name for sheet in found)}. "
            "Name one with --sheet, and give the others in further calls."
        )
    if largest is not filled[0]:
        others = listing(sheet.name for sheet in filled if sheet is not largest)
        warn(f"{request.name}: the rows are read from the sheet {quote(largest.name)}, not {others}. See --sheet.")
    return largest


def _rows(cells: Any) -> Iterator[tuple[int, list[Any]]]:
    """Each with its number. They start at the sheet's first row, but at its first filled column."""
    return enumerate(cells.iter_rows(), 1) if cells.height else iter(())


def _records(sheet: Sheet, durations: set[int]) -> Iterator[Record]:
    """A cell below the header that is merged over several rows stands in each. It notes the columns of `durations`."""
    last_lines = {
        (top + 1, left - sheet.cells.start[1]): bottom + 1
        for (top, left), (bottom, _) in sheet.cells.merged_cell_ranges or ()
        if sheet.header_line <= top < bottom
    }
    merged: dict[int, tuple[int, Any]] = {}  # by column, the last line and the value of the present range
    for line, row in _rows(sheet.cells):
        for position, cell in enumerate(row):
            if isinstance(cell, datetime.timedelta):
                durations.add(position)
            if (line, position) in last_lines:
                merged[position] = last_lines[line, position], cell
        for position, (last_line, cell) in merged.items():
            if line <= last_line:
                row[position] = cell
        yield line, list(map(_spelt, row))


def _spelt(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):  # a sheet shows 15 digits, and what lies past them is the noise of its arithmetic
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime.timedelta):
        return f"{cell.total_seconds()}{_SECONDS}"
    if type(cell) is datetime.date:  # so that midnight is spelt like the other times of its column
        return f"{cell} 00:00:00"
    return str(cell)


def _as_durations(cells: pl.Series) -> pl.Series:
    """A column that also holds other cells stays text, in which a duration is a number and its unit."""
    seconds = cells.str.strip_suffix(_SECONDS).cast(pl.Float64, strict=False)
    if not (cells.str.ends_with(_SECONDS) & seconds.is_not_null() | (cells == "")).all():
        return cells
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))

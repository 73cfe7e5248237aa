"""Delimited text and sheets: finding the header, and checking each record against it."""

import csv
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import TextIO

import polars as pl

from driftsieve.core.errors import InputError, warn
from driftsieve.data.table import check_names, fold

MAX_CELL = 1_000_000
SAMPLE_LINES = 200

Record = tuple[int, list[str]]
"""A line number and that line's cells."""


class Lines:
    """Lines that are counted as they are taken, and can be put back."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.rest, self.taken = iter(lines), 0
        self.returned: deque[str] = deque()

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        line = self.returned.popleft() if self.returned else next(self.rest)
        self.taken += 1
        return line

    def plain_block(self, count: int, names: list[str], delimiter: str) -> pl.DataFrame | None:
        """The next lines as text columns, many times faster than record by record, if each is just a row of cells.

        Lines with a quote, a blank row, another header or an odd length are left to `under_header`.
        """
        if self.returned:
            return None
        block = list(islice(self.rest, count))
        text = "".join(block)
        if block and '"' not in text and text.count(delimiter) == len(block) * (len(names) - 1) > 0:
            with suppress(pl.exceptions.PolarsError):
                schema = {str(position): pl.String for position in range(len(names))}
                frame = pl.read_csv(
                    text.encode(), has_header=False, separator=delimiter, quote_char=None, schema=schema
                )
                first = frame["0"].fill_null("").str.strip_chars()
                doubtful = (block[row].split(delimiter) for row in first.is_in(["", names[0]]).arg_true())
                odd = any(_is_blank(cells) or list(map(str.strip, cells)) == names for cells in doubtful)
                if len(frame) == len(block) and not odd and max(map(len, block)) <= MAX_CELL:
                    self.taken += len(block)
                    return frame
        self.returned.extend(block)
        return None


def _records(lines: Lines, delimiter: str, quoting: int, source: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    try:
        while (line := lines.taken + 1) and (cells := next(reader, None)) is not None:
            yield line, cells
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{source}, line {line}: a cell is longer than {MAX_CELL:,} characters. Look for an unclosed quote."
            ) from None
        raise InputError(
            f'{source}, line {line}: a quote is out of place ({error}). Close it, or write a quote inside a cell as "".'
        ) from None


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _find_header(records: list[Record], wanted: Collection[str]) -> tuple[tuple[float, ...], int]:
    """How much these records look like a table, and the position of its header.

    The header is the first record with the most of the `wanted` names, or else the first of the usual length.
    """
    filled = [(position, cells) for position, (_, cells) in enumerate(records) if not _is_blank(cells)]
    if not filled:
        return (0,), 0
    names = {fold(name) for name in wanted}
    usual = Counter(len(cells) for _, cells in filled).most_common(1)[0][0]

    def rank(cells: list[str]) -> tuple[int, bool]:
        return len(names.intersection(map(fold, cells))), len(cells) == usual and sum(map(bool, cells)) >= min(usual, 2)

    position, header = max(filled[:30], key=lambda entry: rank(entry[1]))
    agreeing = sum(len(cells) == len(header) for at, cells in filled if at >= position) / len(filled)
    return (rank(header)[0], agreeing * (len(header) > 1), len(header)), position


def split_text(text: TextIO, wanted: Collection[str], source: str) -> tuple[Iterator[Record], str, Lines]:
    """The records of a text file, its delimiter, and the lines that the records are drawn from."""
    lines = iter(partial(text.readline, 64 * MAX_CELL), "")
    head = list(islice(lines, SAMPLE_LINES))

    def sample(delimiter: str, quoting: int) -> list[Record]:
        records: list[Record] = []
        with suppress(InputError):  # the sample may end inside a quoted cell
            records.extend(_records(Lines(head), delimiter, quoting, source))
        return records

    delimiter = max(",;\t|", key=lambda mark: _find_header(sample(mark, csv.QUOTE_MINIMAL), wanted)[0])
    quoting: int = csv.QUOTE_MINIMAL
    if delimiter == "\t":  # such files often hold bare quotes; then every line is a whole record
        bare = sample("\t", csv.QUOTE_NONE)
        if len(sample("\t", quoting)) < len(bare) and len({len(cells) for _, cells in bare if cells}) == 1:
            quoting = csv.QUOTE_NONE
    counted = Lines(chain(head, lines))
    return _records(counted, delimiter, quoting, source), delimiter, counted


def under_header(records: Iterator[Record], wanted: Collection[str], source: str) -> tuple[list[str], Iterator[Record]]:
    """The column names, and the records below them. Titles, blank rows and repeats of the header are passed over."""
    head = list(islice(records, SAMPLE_LINES))
    if all(_is_blank(cells) for _, cells in head):
        raise InputError(f"{source} is empty. It needs a header row and rows of data.")
    position = _find_header(head, wanted)[1]
    header = head[position][1]
    names = [name.strip() for name in header]
    check_names([name for name in names if name], source)
    while not names[-1]:
        names.pop()
    if not all(names):
        warn(f"{source}: column {names.index('') + 1} has no name and is left out.")

    def rows() -> Iterator[Record]:
        width = len(names)
        for line, cells in chain(head[position + 1 :], records):
            if _is_blank(cells) or cells == header:
                continue
            if len(cells) != width:
                if len(cells) < width or not _is_blank(cells[width:]):
                    raise InputError(
                        f"{source}, line {line}: there are {len(cells)} cells, but the header names {width}. "
                        "Complete or remove the line, and put quotes around a cell that holds the delimiter."
                    )
                del cells[width:]
            yield line, cells

    return names, rows()

"""Delimited text."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

import polars as pl

from driftsieve.core.errors import InputError
from driftsieve.data import text
from driftsieve.data.cells import Marks
from driftsieve.data.header import Record, find_header, first_few, is_blank, under_header
from driftsieve.data.limits import MAX_CELL, MAX_LINE
from driftsieve.data.reading import Request
from driftsieve.data.records import tables
from driftsieve.data.table import Table

DELIMITERS = ",;\t|"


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
                odd = any(is_blank(cells) or list(map(str.strip, cells)) == names for cells in doubtful)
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


def _dialect(head: list[str], request: Request) -> tuple[str, int]:
    """The delimiter and the quoting under which the first lines look most like a table."""

    def sample(delimiter: str, quoting: int) -> list[Record]:
        records: list[Record] = []
        with suppress(InputError):  # the sample may end inside a quoted cell
            records.extend(_records(Lines(head), delimiter, quoting, request.name))
        return records

    delimiter = max(DELIMITERS, key=lambda mark: find_header(sample(mark, csv.QUOTE_MINIMAL), request.wanted)[0])
    if delimiter == "\t":  # such files often hold bare quotes; then every line is a whole record
        bare = sample("\t", csv.QUOTE_NONE)
        if len(sample("\t", csv.QUOTE_MINIMAL)) < len(bare) and len({len(cells) for _, cells in bare if cells}) == 1:
            return delimiter, csv.QUOTE_NONE
    return delimiter, csv.QUOTE_MINIMAL


def read(request: Request, stream: TextIO) -> Iterator[Table]:
    rest = text.lines(stream, request.name, MAX_LINE, DELIMITERS)
    head = first_few(rest, len)
    delimiter, quoting = _dialect(head, request)
    lines = Lines(chain(head, rest))
    names, records = under_header(_records(lines, delimiter, quoting, request.name), request)

    def in_bulk(count: int, last_line: int) -> pl.DataFrame | None:
        return lines.plain_block(count, names, delimiter) if lines.taken == last_line else None

    return tables(request, names, records, Marks(usual=None if delimiter == ";" else "."), "line", in_bulk)

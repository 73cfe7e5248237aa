"""Delimited text."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

import polars as pl

from driftsieve.core.errors import InputError, quote, warn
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
        self.first = ""  # of the present record
        self._further: io.StringIO | None = None  # its other lines, which as a list might take 30 times their size
        self.last = ""  # the latest that was read from the file

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if not self.returned:
            self.last = next(self.rest)
        line = self.returned.popleft() if self.returned else self.last
        self.taken += 1
        if self.first:
            self._further = self._further or io.StringIO(newline="")
            self._further.write(line)
        else:
            self.first = line
        return line

    def start_record(self) -> None:
        self.first = ""
        self._further = None

    def further(self) -> list[str]:
        """The present record's lines after its first."""
        return list(io.StringIO(self._further.getvalue(), newline="")) if self._further else []

    def put_back(self, lines: list[str]) -> None:
        self.returned.extendleft(reversed(lines))
        self.taken -= len(lines)

    def plain_block(self, count: int, header: list[str], delimiter: str) -> pl.DataFrame | None:
        """The next lines as text columns, many times faster than record by record, if each is just a row of cells.

        Lines with a quote, a blank row, another header or an odd length are left to `under_header`.
        """
        if self.returned:
            return None
        block = list(islice(self.rest, count))
        self.last = block[-1] if block else self.last
        text = "".join(block)
        if block and '"' not in text and text.count(delimiter) == len(block) * (len(header) - 1) > 0:
            with suppress(pl.exceptions.PolarsError):
                schema = {str(position): pl.String for position in range(len(header))}
                frame = pl.read_csv(
                    text.encode(), has_header=False, separator=delimiter, quote_char=None, schema=schema
                )
                first = frame["0"].fill_null("").str.strip_chars()
                doubtful = (block[row].split(delimiter) for row in first.is_in(["", header[0]]).arg_true())
                odd = any(is_blank(cells) or list(map(str.strip, cells)) == header for cells in doubtful)
                if len(frame) == len(block) and not odd and max(map(len, block)) <= MAX_CELL:
                    self.taken += len(block)
                    return frame
        self.returned.extend(block)
        return None


def _records(lines: Lines, delimiter: str, source: str, width: int = 0) -> Iterator[Record]:
    """`width` is the number of cells in a row, if it is known. See `_holds_plain_quotes`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    has_warned = False
    while True:
        line = lines.taken + 1
        lines.start_record()
        cells: list[str] | csv.Error
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cells = error
        is_doubtful = lines.taken > line or isinstance(cells, csv.Error) or len(cells) != width
        is_row = is_doubtful and '"' in lines.first and _are_rows([lines.first], delimiter, width)
        if is_row and _holds_plain_quotes(lines, cells, delimiter, width):
            lines.put_back(lines.further())
            cells = lines.first.rstrip("\r\n").split(delimiter)
        elif isinstance(cells, csv.Error):
            raise _misquoted(f"{source}, line {line}", cells)
        elif is_row and lines.taken > line and not has_warned and _swallows_rows(lines, delimiter, width):
            has_warned = True
            warn(
                f"{source}: lines {line} to {lines.taken} look like rows, but quotes join them into one. If they are "
                'rows, put quotes around each cell that holds one, and write that one as "".'
            )
        yield line, cells


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    return width > 1 and all(line.count(delimiter) == width - 1 for line in lines if line.strip("\r\n"))


def _swallows_rows(lines: Lines, delimiter: str, width: int) -> bool:
    """A comma with a space after it is likelier part of a sentence, unless the record's last line has such too."""
    further = lines.further()
    is_prose = f"{delimiter} " in lines.first and f"{delimiter} " not in further[-1]
    return not is_prose and _are_rows(further, delimiter, width)


def _holds_plain_quotes(lines: Lines, cells: list[str] | csv.Error, delimiter: str, width: int) -> bool:
    """For a record whose first line would be a whole row if its quotes were only text: whether they are.

    Files with tabs often quote nothing, and their cells hold no tabs. With another delimiter it is so only where a
    pair of quotes closes in mid-cell.
    """
    if delimiter != "\t":
        return isinstance(cells, csv.Error) and all(cell.count('"') % 2 == 0 for cell in lines.first.split(delimiter))
    return isinstance(cells, csv.Error) or len(cells) != width or _are_rows(lines.further(), delimiter, width)


def _misquoted(place: str, error: csv.Error) -> InputError:
    if "field limit" in str(error):
        return InputError(f"{place}: a cell is longer than {MAX_CELL:,} characters. Look for an unclosed quote.")
    return InputError(f'{place}: a quote is out of place ({error}). Close it, or write a quote inside a cell as "".')


def _dialect(head: list[str], request: Request) -> tuple[str, int]:
    """The delimiter under which the first lines look most like a table, and the cells of its header."""

    def sample(delimiter: str) -> list[Record]:
        records: list[Record] = []
        plain_width = Counter(line.count("\t") + 1 for line in head).most_common(1)[0][0] if head else 0
        with suppress(InputError):  # the sample may end inside a quoted cell
            records.extend(_records(Lines(head), delimiter, request.name, plain_width * (delimiter == "\t")))
        return records

    likeness = {delimiter: find_header(sample(delimiter), request.wanted)[0] for delimiter in DELIMITERS}
    delimiter = max(DELIMITERS, key=likeness.__getitem__)
    return delimiter, int(likeness[delimiter][-1])


def _without_cut_label(tables: Iterator[Table], lines: Lines, label: str | None) -> Iterator[Table]:
    """A file that is still being written, or was cut off, may end in the first letters of a label."""
    before = None
    for table in tables:
        name = label and table.find(label)
        is_open = len(table) and table.places[-1] == lines.taken and not lines.last.endswith(("\n", "\r"))
        if name and is_open and name == list(table.columns)[-1]:
            earlier = pl.concat([*([before.columns[name]] if before else []), table.columns[name][:-1]])
            last = table.columns[name][-1]
            if last and not (earlier == last).any() and earlier.str.starts_with(last).any():
                warn(f"{table.where(-1)} seems to be cut off at the label {quote(last)}, and is left out.")
                table = table[: len(table) - 1]
        if len(table) or before is None:
            yield table
        before = table


def read(request: Request, stream: TextIO) -> Iterator[Table]:
    rest = text.lines(stream, request.name, MAX_LINE, DELIMITERS)
    head = first_few(rest, len)
    delimiter, width = _dialect(head, request)
    lines = Lines(chain(head, rest))
    names, header, records = under_header(_records(lines, delimiter, request.name, width), request)

    def in_bulk(count: int, last_line: int) -> pl.DataFrame | None:
        return lines.plain_block(count, header, delimiter) if lines.taken == last_line else None

    found = tables(request, names, records, Marks(usual=None if delimiter == ";" else "."), "line", in_bulk)
    return _without_cut_label(found, lines, request.label)

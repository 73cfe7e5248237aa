"""Delimited text and sheets: finding the header, and checking each record against it."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from driftsieve.core.errors import InputError, warn
from driftsieve.data.table import check_names, fold

MAX_CELL = 1_000_000
SAMPLE_LINES = 200

Record = tuple[int, list[str]]
"""A line number and that line's cells."""


def _records(lines: Iterable[str], delimiter: str, quoting: int, source: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[call-overload]
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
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


def split_text(text: TextIO, wanted: Collection[str], source: str) -> tuple[Iterator[Record], str]:
    """The records of a text file, and its delimiter."""
    lines = iter(lambda: text.readline(64 * MAX_CELL), "")
    head = list(islice(lines, SAMPLE_LINES))

    def sample(delimiter: str, quoting: int) -> list[Record]:
        records: list[Record] = []
        with suppress(InputError):  # the sample may end inside a quoted cell
            records.extend(_records(head, delimiter, quoting, source))
        return records

    delimiter = max(",;\t|", key=lambda mark: _find_header(sample(mark, csv.QUOTE_MINIMAL), wanted)[0])
    quoting: int = csv.QUOTE_MINIMAL
    if delimiter == "\t":  # such files often hold bare quotes; then every line is a whole record
        bare = sample("\t", csv.QUOTE_NONE)
        if len(sample("\t", quoting)) < len(bare) and len({len(cells) for _, cells in bare if cells}) == 1:
            quoting = csv.QUOTE_NONE
    return _records(chain(head, lines), delimiter, quoting, source), delimiter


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

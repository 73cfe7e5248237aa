"""Finding the header among the records of a text file or a sheet, and checking each record against it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, count, pairwise
from operator import ne
from typing import TypeVar

from driftsieve.core.errors import InputError, listing, quote, warn
from driftsieve.data.limits import MAX_LINE, check_width
from driftsieve.data.reading import Request
from driftsieve.data.table import fold

SAMPLE_LINES = 200
PROSE_WORDS = 5
"""A cell of so many words is taken for a text."""

_PANDAS_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")

Record = tuple[int, list[str]]
"""A line number and that line's cells. A blank line has none."""
Item = TypeVar("Item")


def first_few(items: Iterator[Item], size: Callable[[Item], int]) -> list[Item]:
    """The lines or records among which a header is sought: fewer if they are very long."""
    head, total = list[Item](), 0
    for item in items:
        head.append(item)
        if len(head) == SAMPLE_LINES or (total := total + size(item)) > MAX_LINE:
            break
    return head


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def find_header(records: list[Record], wanted: Collection[str]) -> tuple[tuple[float, ...], int]:
    """How much these records look like a table, and the position of its header.

    The header is the first record with the most of the `wanted` names, or else the first of the usual length.
    """
    filled = [(position, cells) for position, (_, cells) in enumerate(records) if not is_blank(cells)]
    if not filled:
        return (0,), 0
    names = {fold(name) for name in wanted}
    usual = Counter(len(cells) for _, cells in filled).most_common(1)[0][0]

    def rank(cells: list[str]) -> tuple[int, bool]:
        return len(names.intersection(map(fold, cells))), len(cells) == usual and sum(map(bool, cells)) >= min(usual, 2)

    is_first = rank(filled[0][1]) == (len(names), True)  # none could do better, and wide rows are slow to rank
    position, header = filled[0] if is_first else max(filled[:30], key=lambda entry: rank(entry[1]))
    agreeing = sum(len(cells) == len(header) for at, cells in filled if at >= position) / len(filled)
    return (rank(header)[0], agreeing * (len(header) > 1), len(header)), position


def _shape(cell: str) -> str:
    """What cells of one column tend to share: all but their numbers."""
    if len(cell.split(maxsplit=PROSE_WORDS)) >= PROSE_WORDS:
        return "a text"
    return re.sub(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?", "0", cell.strip())


def _likeness(row: list[str], others: list[list[str]]) -> Iterator[bool]:
    """For each filled cell, whether its column has another of its shape.

    If a word of the row recurs in its column, a column of names that hardly ever recur says nothing against it.
    """
    folded = list(map(fold, row))
    below = [cells for cells in others if len(cells) == len(row) and any(map(ne, map(fold, cells), folded))]
    recurs = any(
        cell.isalpha() and sum(cells[at].strip() == cell for cells in below) > 1 for at, cell in enumerate(row)
    )
    for position, shape in enumerate(map(_shape, row)):
        column = Counter(_shape(cells[position]) for cells in below)
        if shape not in ("", "?", "NA") and not (recurs and len(column) > len(below) / 2):
            yield shape in column


def _is_data(row: list[str], others: list[list[str]], wanted: Collection[str]) -> bool:
    """Whether a record that would be the header is a row like the others.

    It is not if it numbers the columns, or if most of its cells are names that were asked for.
    """
    names = [name.strip() for name in row if name.strip()]
    counts = (
        names[0] in "01" and all(map(str.isdecimal, names)) and all(int(b) - int(a) == 1 for a, b in pairwise(names))
    )
    if (counts and len(names) > 1) or len(set(map(fold, wanted)) & set(map(fold, names))) > len(names) / 2:
        return False
    return all(_likeness(row, others)) and any(_shape(name) != "a text" for name in names)


def _named_by_header(head: list[Record], request: Request) -> tuple[list[str], int]:
    position = find_header(head, request.wanted)[1]
    line, header = head[position]
    check_width(len(header), request.name)
    if _is_data(header, [cells for _, cells in head], request.wanted):
        raise InputError(
            f"{request.name} seems to have no header: line {line} is a row like the others ({listing(header, 4)}). "
            "Add a line of column names, or give --no-header, which names the columns x0, x1 and so on."
        )
    rows = [cells for _, cells in head[position + 1 :] if not is_blank(cells) and cells != header]
    names = [name.strip() for name in header]
    if _has_row_names(len(names), rows):
        names.insert(0, "")
    while not names[-1] and not _is_mostly_filled(len(names) - 1, rows):
        names.pop()
    wanted = set(map(fold, request.wanted))
    names = ["" if _PANDAS_UNNAMED.fullmatch(name) and fold(name) not in wanted else name for name in names]
    if not all(names):
        warn(f"{request.name}: column {names.index('') + 1} has no name and is left out.")
    return told_apart(names, rows, request), position


def _has_row_names(width: int, rows: list[list[str]]) -> bool:
    """R writes each row's number before its cells, and nothing above them."""
    if len(rows) < 3 or not all(len(cells) == width + 1 and cells[0].isdecimal() for cells in rows):
        return False
    is_rising = all(int(first[0]) < int(second[0]) for first, second in pairwise(rows))
    return is_rising and any(cells[-1].strip() for cells in rows)


def _is_mostly_filled(position: int, rows: list[list[str]]) -> bool:
    """If only a few rows reach past the last name, it is likelier that a delimiter in a cell has pushed them there."""
    return sum(not is_blank(cells[position : position + 1]) for cells in rows) > len(rows) / 2


def told_apart(names: list[str], rows: Sequence[Sequence[object]], request: Request) -> list[str]:
    """A name that a join has repeated is numbered as pandas does it, `name.1`, unless its column is a mere copy."""
    wanted = set(map(fold, request.wanted))
    firsts: dict[str, int] = {}
    taken, found = set(names), list(names)
    for position, name in enumerate(names):
        first = firsts.setdefault(name, position)
        if not name or first == position:
            continue
        numbered = next(own for number in count(1) if (own := f"{name}.{number}") not in taken)
        taken.add(numbered)
        is_copy = all(cells[first : first + 1] == cells[position : position + 1] for cells in rows)
        if is_copy and fold(numbered) not in wanted:
            found[position] = ""
        elif fold(name) == fold(request.label or "") and fold(numbered) not in wanted:
            raise InputError(f"{request.name} has two columns named {quote(name)}, whose labels differ. Rename one.")
        else:
            found[position] = numbered
            if fold(numbered) not in wanted:
                warn(f"{request.name} has two columns named {quote(name)}. The later is read as {quote(numbered)}.")
    return found


def _named_by_position(head: list[Record], request: Request) -> tuple[list[str], int]:
    filled = [(position, cells) for position, (_, cells) in enumerate(head) if not is_blank(cells)]
    width = Counter(len(cells) for _, cells in filled).most_common(1)[0][0]
    check_width(width, request.name)
    if len(filled) > 10 and not any(_likeness(filled[0][1], [cells for _, cells in filled])):
        warn(f"{request.name}: the first line is unlike the others. If it is a header, leave --no-header out.")
    first = next(position for position, (_, cells) in enumerate(head) if cells)
    if not request.layouts:
        return [f"x{index}" for index in range(width)], first - 1
    for names in request.layouts:
        if len(names) == width:
            return list(names), first - 1
    raise InputError(
        f"{request.name} has {width} columns and no header, so they cannot be matched to the model's. "
        f"Add a header, or give the columns {listing(request.layouts[0], 12)} in that order."
    )


def under_header(records: Iterator[Record], request: Request) -> tuple[list[str], list[str], Iterator[Record]]:
    """The columns' names, or "" for those to leave out; their cells in the header; and the records below it.

    Titles, blank lines and repeats of the header are passed over.
    """
    head = first_few(records, lambda record: len(record[1]) + sum(map(len, record[1])))
    if all(is_blank(cells) for _, cells in head):
        raise InputError(f"{request.name} is empty. It needs a header row and rows of data.")
    names, position = (_named_by_header if request.has_header else _named_by_position)(head, request)
    header = head[position][1] if request.has_header else None
    keeps_empty = request.keeps_empty_rows and fold(request.id_column or "\0") not in map(fold, names)

    def rows() -> Iterator[Record]:
        width = len(names)
        blank_lines: list[int] = []
        for line, cells in chain(head[position + 1 :], records):
            if is_blank(cells):
                if keeps_empty and width == 1 and not cells:  # an empty cell, unless only blank lines follow
                    blank_lines.append(line)
                if not keeps_empty or len(cells) < min(width, 2):
                    continue
                cells = [""] * width
            elif cells == header:
                continue
            if len(cells) != width:
                if len(cells) < width or not is_blank(cells[width:]):
                    expected = "the header names" if header else "other lines have"
                    raise InputError(
                        f"{request.name}, line {line}: there are {len(cells)} cells, but {expected} {width}. "
                        "Complete or remove the line, and put quotes around a cell that holds the delimiter."
                    )
                del cells[width:]
            while blank_lines:
                yield blank_lines.pop(0), [""]
            yield line, cells

    spelt = [*map(str.strip, header or names), ""]
    return names, spelt[: len(names)], rows()

"""Tables from records of strings."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data.cells import Marks, decimal_mark
from driftsieve.data.escaping import from_text, from_texts
from driftsieve.data.header import SAMPLE_LINES, Record
from driftsieve.data.reading import Request
from driftsieve.data.table import Table
from driftsieve.data.totals import without_totals


def tables(
    request: Request,
    names: list[str],
    records: Iterator[Record],
    marks: Marks,
    unit: str,
    in_bulk: Callable[[int, int], pl.DataFrame | None] = lambda count, last_line: None,
) -> Iterator[Table]:
    """Tables that know their decimal mark as soon as the file shows it. Totals and nameless columns are left out.

    `in_bulk` may give the next so many lines after a line at once, in place of their records.
    """
    return without_totals(_tables(request, names, records, marks, unit, in_bulk), request.label)


def _tables(
    request: Request,
    names: list[str],
    records: Iterator[Record],
    marks: Marks,
    unit: str,
    in_bulk: Callable[[int, int], pl.DataFrame | None],
) -> Iterator[Table]:
    step, last = request.chunk_rows(len(names)), 0

    def take(count: int) -> tuple[list[pl.Series], Array]:
        nonlocal last
        if (frame := in_bulk(count, last)) is not None:
            columns, places = frame.get_columns(), last + 1 + np.arange(len(frame))
        else:
            chunk = list(islice(records, count))
            by_column = zip(*(row for _, row in chunk), strict=True)
            columns = [pl.Series("", values, pl.String) for values in by_column]
            places = np.array([line for line, _ in chunk], np.int64)
        last = int(places.max(initial=last))
        return columns, places

    columns, places = take(min(step, SAMPLE_LINES))  # the header was sought among these
    columns = columns or [pl.Series("", [], pl.String) for _ in names]
    if len(places) < step:
        more, later = take(step - len(places))
        if len(later):
            columns = [head.append(tail) for head, tail in zip(columns, more, strict=True)]
            places = np.concatenate([places, later])
    while True:
        named = {from_text(name): values for name, values in zip(names, columns, strict=True) if name}
        if pl.concat(columns, rechunk=False).str.starts_with("'").any():  # one query, however wide the table is
            named = {name: from_texts(values) for name, values in named.items()}
        marks = marks._replace(shown=marks.shown or decimal_mark(values[:1000] for values in named.values()))
        yield request.table(named, places, unit, from_text=True, marks=marks)
        columns, places = take(step)
        if not len(places):
            return

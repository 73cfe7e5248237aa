"""Rows of a report that sum up the others, and so are no rows of data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from driftsieve.core.errors import warn
from driftsieve.data import cells
from driftsieve.data.table import Table

_WORD = r"(?:(?:grand|sub)[ -]?)?total[es]?|sum|summe|gesamt\w*|zwischensumme|totaal|summa|итого|合计|合計|总计"
_STEMS = ("tota", "sum", "gesamt", "итого", "合计", "合計", "总计")
_TOTAL = rf"(?i)^\s*(?:{_WORD})\s*(?::|\(.*\))?\s*$"
_SUBTOTAL = rf"(?i)(?:^|\s)(?:{_WORD})(?:[\s:]|$)"
"""Such as `Oslo Total`. Only a sum bears this out."""
LEAST_ROWS = 10
"""Below so many rows, a last row that says `Total` counts only if it holds a sum."""
MOST_SUBTOTALS = 0.34
"""The largest share of rows that can be subtotals, since each sums at least two."""


def without_totals(tables: Iterator[Table], label: str | None) -> Iterator[Table]:
    """Totals are sought in the last row, and in all rows of the first column and of the `label` column."""
    table = next(tables)
    start = 0
    before = table[:0]
    while True:
        following = next(tables, None)
        totals = _subtotals(table, label)
        if following is None and len(table) and _ends_in_a_total(table, before):
            totals = sorted({*totals, len(table) - 1})
        if totals:
            more = f", as are {len(totals) - 1:,} more" * (len(totals) > 1)
            warn(f"{table.where(totals[0])} is a total of other rows, and is left out{more}.")
            table = replace(table.take(np.delete(np.arange(len(table)), totals).tolist()), origins=None)
        if len(table) or not start:
            yield table
        if following is None:
            return
        start += len(table)
        before, table = table, following


def _ends_in_a_total(table: Table, before: Table) -> bool:
    """A word that no earlier row has, with nothing but numbers beside it."""
    texts = [column.item(-1) for column in table.columns.values()]
    if not _may_say_total(texts):
        return False
    last = pl.Series(texts, dtype=pl.String)
    is_word = last.str.contains(_TOTAL).fill_null(False)
    if not is_word.any():
        return False
    values, is_text = cells.numbers(last.filter(~is_word), ".")
    name = list(table.columns)[is_word.arg_true()[0]]
    earlier = before.columns[name].clone().append(table.columns[name][:-1])
    is_new = not (earlier == table.columns[name][-1]).any()
    is_bare = not is_text.any() and not np.isnan(values).all()
    return is_new and ((is_bare and len(earlier) >= LEAST_ROWS) or len(table) - 1 in _sums(table, [len(table) - 1]))


def _may_say_total(texts: list[str | None]) -> bool:
    """Far quicker than compiling the patterns, which most tables then never need."""
    joined = "\n".join(filter(None, texts)).lower()
    return any(stem in joined for stem in _STEMS)


def _subtotals(table: Table, label: str | None) -> list[int]:
    names = {*list(table.columns)[:1], *filter(None, [label and table.find(label)])}
    names = {name for name in names if _may_say_total(table.columns[name].to_list())}
    rows = {row for name in names for row in table.columns[name].str.contains(_SUBTOTAL).arg_true()}
    return _sums(table, sorted(rows)) if 0 < len(rows) <= MOST_SUBTOTALS * len(table) + 1 else []


def _sums(table: Table, rows: list[int]) -> list[int]:
    """Those of the rows in which some number is the sum of all others above, or of those since the row before.

    Small counts add up by chance, so at least half of the rows must do so in the same column.
    """
    is_data = np.ones(len(table), bool)
    is_data[rows] = False
    previous = np.array([-1, *rows[:-1]])
    for column in table.columns.values():
        values = np.nan_to_num(cells.numbers(column, table.marks.shown or ".")[0])
        sums = np.r_[0, np.cumsum(values * is_data)]
        terms = np.r_[0, np.cumsum((values != 0) & is_data)]
        is_sum = np.zeros(len(rows), bool)
        for start in (previous + 1, 0):
            is_equal = np.isclose(values[rows], sums[rows] - sums[start], rtol=1e-4, atol=0)
            is_sum |= is_equal & (terms[rows] - terms[start] > 1) & (values[rows] != 0)
        if is_sum.mean() >= 0.5:
            own = np.isclose(values[rows], sums[rows] - sums[previous + 1], rtol=1e-4, atol=0)  # a group of one row
            return np.array(rows)[is_sum | (own & (values[rows] != 0))].tolist()
    return []

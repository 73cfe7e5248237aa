"""Gaps and numbers as people spell them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array

GAPS = [
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "#na",
    "<na>",
    "nan",
    "nat",
    "null",
    "none",
    "nil",
    "\\n",
    "?",
    "-",
    "--",
    "–",
    "—",
    ".",
]
GAPS += ["#div/0!", "#value!", "#num!", "#ref!", "#null!", "missing", "(blank)"]
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y"], "true") | dict.fromkeys(["false", "f", "no", "n"], "false")

# A number that can be read with only one decimal mark, and one that can be read with either.
_SHOWS = {
    mark: rf"^[-+]?(?:\d*{own}(?:\d{{1,2}}|\d{{4,}})|(?:0|\d{{4,}}){own}\d+|\d{{1,3}}(?:[{other} ']\d{{3}})+{own}\d+"
    rf"|\d{{1,3}}(?:{other}\d{{3}}){{2,}})(?:[eE][-+]?\d+)?$"
    for mark, own, other in ((".", r"\.", ","), (",", ",", r"\."))
}
_PLAIN_LINES = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|NA|NaN|nan|null)?\n)*+")
_LINE_SHOWS_DOT = re.compile(_SHOWS["."], re.MULTILINE)
MOST_JOINED = 50_000
"""The most cells that are copied into one string."""
LONG_COLUMN = 5000
"""From this length on, polars finds a column's distinct values sooner than a dict does."""
_GAPS = frozenset(GAPS)
_LOOK_ALIKES = dict(zip("−’０１２３４５６７８９．，－＋", "-'0123456789.,-+", strict=True))
_MAY_BE_NUMBER = r"^[^A-DF-Za-df-z]*$|(?i)inf|nan"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


class Marks(NamedTuple):
    """What an input says of the decimal mark of the numbers in its strings."""

    stated: str | None = None
    """By the user, for this call."""
    shown: str | None = None
    """By the file's own numbers."""
    usual: str | None = "."
    """For such a file. One with semicolons may have either."""
    dots_are_decimal: bool = False
    """The numbers of JSON and of workbooks are spelt with a dot, whatever the file's locale."""


def spelt(cells: pl.Series) -> pl.Series:
    """polars has no strings for durations, lists and arbitrary bytes."""
    if isinstance(cells.dtype, pl.String):
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def distinct(values: Sequence[Any] | pl.Series) -> tuple[list[Any], Array]:
    """The distinct values, and the place of each value among them. A series must be one of strings."""
    if isinstance(values, pl.Series):
        if len(values) >= LONG_COLUMN:
            known = values.drop_nulls().unique()
            return [*known, None], values.cast(pl.Enum(known)).to_physical().cast(int).fill_null(len(known)).to_numpy()
        values = values.to_list()
    places: dict[Any, int] = defaultdict(count().__next__)
    index = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return list(places), index


def strings(cells: pl.Series) -> pl.Series:
    """Trimmed strings, with null for every spelling of a gap."""
    text = pl.first().str.strip_chars()
    return spelt(cells).to_frame().select(pl.when(~text.str.to_lowercase().is_in(GAPS)).then(text)).to_series()


def _bare(text: pl.Series) -> pl.Series:
    """Without currency and percent signs, and with one spelling of spaces, of digits and of a minus."""
    text = text.str.replace_all(r"\s*[\p{Sc}%]\s*", "").str.replace_all(r"[\u00a0\u202f\u2009]", " ")
    return text.str.replace_many(_LOOK_ALIKES).str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")


def plain_lines(cells: pl.Series) -> str | None:
    """A column of strings, a cell a line, if each is a gap or a number as a program spells it.

    One search of these lines takes far less than the dozens of queries that other spellings need.
    """
    if len(cells) > MOST_JOINED:
        return None
    texts = list(filter(None, cells.to_list()))
    lines = "\n".join([*texts, ""])
    return lines if _PLAIN_LINES.fullmatch(lines) and lines.count("\n") == len(texts) else None


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that more columns' numbers show, if any."""
    lead = 0
    for cells in columns:
        if (lines := plain_lines(cells)) is not None:
            lead += "." in lines and bool(_LINE_SHOWS_DOT.search(lines))
            continue
        if not spelt(cells).str.contains("[.,．，]").any():
            continue
        text = _bare(strings(cells).drop_nulls())
        if len(text) and text.str.contains(r"^[-+]?[\d.,' ]+(?:[eE][-+]?\d+)?$").sum() >= 0.9 * len(text):
            lead += int(text.str.contains(_SHOWS["."]).any()) - int(text.str.contains(_SHOWS[","]).any())
    return "." if lead > 0 else "," if lead < 0 else None


def ambiguous(cells: pl.Series) -> Array:
    """Which cells are another number under each decimal mark, as `1,234` is."""
    return _bare(strings(cells)).str.contains(_EITHER_MARK).fill_null(False).to_numpy()


def plain_numbers(cells: pl.Series) -> Array | None:
    """The values, if every cell is a gap or spelt as a program would spell it."""
    plain = cells.cast(pl.Float64, strict=False)
    values = plain.to_numpy()
    if plain.null_count() > cells.null_count():
        texts = cells.to_list()
        if not all((texts[row] or "").lower() in _GAPS for row in np.flatnonzero(np.isnan(values)).tolist()):
            return None
    return np.where(np.isfinite(values), values, np.nan)


def finite(cells: pl.Series) -> Array:
    """The values of a column of numbers, with NaN for a gap or an infinity."""
    kind = cells.dtype
    if isinstance(kind, pl.Int64):
        return cells.to_numpy().astype(float)
    values = (cells if isinstance(kind, pl.Float64) else cells.cast(pl.Float64)).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def numbers(cells: pl.Series, decimal: str | None, dots_are_decimal: bool = False) -> tuple[Array, Array]:
    """Values, with NaN for a gap or an infinity, and a mask of the cells that are not numbers.

    Each cell is read by itself. `decimal` settles an ambiguous one, which is otherwise not a number.
    """
    if (kind := cells.dtype).is_numeric() or kind in (pl.Boolean, pl.Null, pl.Duration, pl.Time):
        return finite(cells), np.zeros(len(cells), bool)
    if (decimal == "." or dots_are_decimal) and (plain := plain_numbers(spelt(cells))) is not None:
        return plain, np.zeros(len(cells), bool)
    text = strings(cells)
    if not text.str.contains(_MAY_BE_NUMBER).any():  # the query below takes milliseconds, however short the column
        return np.full(len(text), np.nan), text.is_not_null().to_numpy()
    cell = pl.col("bare")
    undecided = pl.when(~cell.str.contains(_EITHER_MARK)).then(_number(cell, "."))
    has_dot = cell.str.contains(_SHOWS["."]) | (cell.str.contains(r"^[^.,]*\.\d{3}$") & dots_are_decimal)
    value = (
        pl.when(has_dot)
        .then(_number(cell, "."))
        .when(cell.str.contains(_SHOWS[","]))
        .then(_number(cell, ","))
        .otherwise(_number(cell, decimal) if decimal else undecided)
    )
    frame = pl.DataFrame({"bare": _bare(text), "percent": text.str.ends_with("%")})
    parsed = frame.select(value / pl.when("percent").then(100).otherwise(1)).to_series()
    return finite(parsed), (parsed.is_null() & text.is_not_null()).to_numpy()


def _number(cell: pl.Expr, mark: str) -> pl.Expr:
    grouping = r"[. ']" if mark == "," else r"[, ']"
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:{grouping}\d{{2,3}})*{grouping}\d{{3}}(?:[{mark}]\d*)?$")
    plain = pl.when(grouped).then(cell.str.replace_all(grouping, "")).otherwise(cell)
    return plain.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)

"""Numbers, dates and categories as people spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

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
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"

_REGION = r"[A-Z][A-Za-z_]+(?:/[A-Z][\w+-]+)+"
ZONE = (
    rf"(?:(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?(?: [A-Z]{{3,5}})?|Z|[A-Z]{{2,5}}|{_REGION})(?: ?\[[\w/+-]+\]| \([\w ]+\))?"
)
"""An offset, an abbreviation or a region, and perhaps another name for it in brackets."""
_TIME = rf"(?:[T ,]+(\d{{1,2}}):(\d{{2}})(?::(\d{{2}}(?:\.\d+)?))? ?([AaPp][Mm])? ?({ZONE})?)?$"
_WEEKDAY = r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_YEAR_LAST = r"^(\p{L}{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$"
_RESPELT = {
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^(\d\d/\p{L}{3}/\d{4}):": "$1 ",
    r"(:\d\d:\d\d),(\d)": "$1.$2",
    r"(:\d\d) Uhr$": "$1",
    r"(\d|[AP]M) (E)astern( Time)?$|(\d|[AP]M) (C)entral( Time)?$": "$1$4 $2${5}T",
    r"(\d|[AP]M) (M)ountain( Time)?$|(\d|[AP]M) (P)acific( Time)?$": "$1$4 $2${5}T",
    r"(\d|[AP]M) (?:(E)astern|(C)entral|(M)ountain|(P)acific) (?:(S)tandard|(D)aylight) Time$": "$1 $2$3$4$5$6${7}T",
}
"""Compact ISO 8601, the logs of web servers and of Python, and zones whose names are written out."""
_PERIOD = r"^\d{4}(?:Q\d|-\d\d|-\d\d-\d\d/.{10})$"
"""A quarter, a month or a week, as pandas spells them."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")
_NAMED_MONTHS = ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")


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
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def strings(cells: pl.Series) -> pl.Series:
    """Trimmed strings, with null for every spelling of a gap."""
    text = spelt(cells).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(GAPS).fill_null(False), None)


def _bare(text: pl.Series) -> pl.Series:
    """Without currency and percent signs, and with one spelling of spaces and of a minus."""
    text = text.str.replace_all(r"\s*[\p{Sc}%]\s*", "").str.replace_all(r"[\u00a0\u202f\u2009]", " ")
    return text.str.replace_all("−", "-").str.replace_all("’", "'").str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that more columns' numbers show, if any."""
    lead = 0
    for cells in columns:
        text = _bare(strings(cells).drop_nulls())
        if len(text) and text.str.contains(r"^[-+]?[\d.,' ]+(?:[eE][-+]?\d+)?$").sum() >= 0.9 * len(text):
            lead += int(text.str.contains(_SHOWS["."]).any()) - int(text.str.contains(_SHOWS[","]).any())
    return "." if lead > 0 else "," if lead < 0 else None


def ambiguous(cells: pl.Series) -> Array:
    """Which cells are another number under each decimal mark, as `1,234` is."""
    return _bare(strings(cells)).str.contains(_EITHER_MARK).fill_null(False).to_numpy()


def plain_numbers(cells: pl.Series) -> Array | None:
    """The values, if every cell is empty or spelt as a program would spell it."""
    plain = cells.cast(pl.Float64, strict=False)
    return numbers(plain, ".")[0] if plain.null_count() == cells.null_count() else None


def numbers(cells: pl.Series, decimal: str | None, dots_are_decimal: bool = False) -> tuple[Array, Array]:
    """Values, with NaN for a gap or an infinity, and a mask of the cells that are not numbers.

    Each cell is read by itself. `decimal` settles an ambiguous one, which is otherwise not a number.
    """
    if (kind := cells.dtype).is_numeric() or kind in (pl.Boolean, pl.Null, pl.Duration, pl.Time):
        values = cells.to_numpy() if kind == pl.Float64 else cells.cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(values), values, np.nan), np.zeros(len(cells), bool)
    if (decimal == "." or dots_are_decimal) and (plain := plain_numbers(spelt(cells))) is not None:
        return plain, np.zeros(len(cells), bool)
    text, cell = strings(cells), pl.col("bare")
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
    return numbers(parsed, decimal)[0], (parsed.is_null() & text.is_not_null()).to_numpy()


def _number(cell: pl.Expr, mark: str) -> pl.Expr:
    grouping = r"[. ']" if mark == "," else r"[, ']"
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:{grouping}\d{{2,3}})*{grouping}\d{{3}}(?:[{mark}]\d*)?$")
    plain = pl.when(grouped).then(cell.str.replace_all(grouping, "")).otherwise(cell)
    return plain.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)


def has_day_order(cells: pl.Series) -> bool:
    """Whether any date starts with its day and month as two numbers."""
    return not cells.dtype.is_temporal() and _moments(cells).str.contains(r"^\d\d?[-/.,\s]+\d").any()


def _moments(cells: pl.Series) -> pl.Series:
    """Strings with the date first and no weekday, unlike those of mail and Unix logs. A period is its first day."""
    text = strings(cells).str.replace(_WEEKDAY, "").str.replace(_YEAR_LAST, "$1 $2 $4 $3")
    for pattern, usual in _RESPELT.items() if text.str.contains("|".join(_RESPELT)).any() else ():
        text = text.str.replace(pattern, usual)
    if not text.str.contains(_PERIOD).any():
        return text
    for quarter in range(4):
        text = text.str.replace(rf"^(\d{{4}})Q{quarter + 1}$", f"$1-{3 * quarter + 1:02}")
    return text.str.replace(r"^((?:19|20)\d\d-\d\d)$", "$1-01").str.replace(r"/\d{4}-\d\d-\d\d$", "")


def zone_names(cells: pl.Series) -> pl.Series:
    """What follows each date's time, or null."""
    return _moments(cells).str.extract(_TIME, 5).str.strip_chars()


def iso_dates(cells: pl.Series) -> Array | None:
    """What `dates` gives, far sooner, if every cell is empty or a date in ISO 8601 without a zone."""
    if cells.dtype == pl.String and all(map(_ISO.fullmatch, set(texts := cells.to_list()) - {None})):
        with suppress(ValueError):  # such as 30 February
            return (np.array(texts, "datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return None


def dates(cells: pl.Series, day_first: bool) -> tuple[Array, Array]:
    """Seconds since 1970 on the local clock, with NaN for a gap, and a mask of the cells that are not dates."""
    if cells.dtype in (pl.Date, pl.Datetime):
        local = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells.cast(pl.Datetime("us"))
        return local.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6, np.zeros(len(cells), bool)
    if (plain := iso_dates(cells)) is not None:
        return plain, np.zeros(len(cells), bool)
    text = _moments(cells)
    cell = pl.first()
    day = cell.str.replace(_TIME, "").str.replace_all(r"[-/.,\s]+", " ")
    day = day.str.replace(r"^(\d\d?|\p{L}+) (\d\d?|\p{L}+) ([0-6]\d)$", "$1 $2 20$3").str.replace(
        r" ([7-9]\d)$", " 19$1"
    )
    formats = ("%d %m %Y" if day_first else "%m %d %Y", *_NAMED_MONTHS)
    date = (
        pl.when(day.str.contains(r"^\d{4} \d\d? \d\d?$"))
        .then(day.str.to_date("%Y %m %d", strict=False))
        .when(day.str.contains(r" \d{4}$"))
        .then(pl.coalesce(day.str.to_date(pattern, strict=False) for pattern in formats))
    )
    hour, minute, second = (cell.str.extract(_TIME, group).cast(pl.Float64).fill_null(0) for group in (1, 2, 3))
    half = cell.str.extract(_TIME, 4).str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    parsed = text.to_frame().select(date.dt.epoch("s") + 3600 * hour + 60 * minute + second).to_series()
    return parsed.to_numpy(), (parsed.is_null() & text.is_not_null()).to_numpy()

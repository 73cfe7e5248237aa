"""Numbers, dates and categories as people spell them."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.labels import canonical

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
EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"

_TIME = r"(?:[T ,]+(\d{1,2}):(\d{2})(?::(\d{2}(?:\.\d+)?))? ?([AaPp][Mm])? ?(?:Z|UTC|GMT|[-+]\d{2}(?::?\d{2})?)?)?$"
_NAMED_MONTHS = ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")


def strings(cells: pl.Series) -> pl.Series:
    """Trimmed strings, with null for every spelling of a gap."""
    text = cells.cast(pl.String).str.strip_chars()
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


def numbers(cells: pl.Series, decimal: str | None) -> tuple[Array, Array]:
    """Values, with NaN for a gap or an infinity, and a mask of the cells that are not numbers.

    Where `decimal` is None, a cell that depends on it (`1,234`) counts as not a number.
    """
    if (kind := cells.dtype).is_numeric() or kind in (pl.Boolean, pl.Null, pl.Duration, pl.Time):
        values = cells.to_numpy() if kind == pl.Float64 else cells.cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(values), values, np.nan), np.zeros(len(cells), bool)
    plain = cells.cast(pl.String).cast(pl.Float64, strict=False)
    if decimal == "." and plain.null_count() == cells.null_count():
        return numbers(plain, decimal)
    text = strings(cells)
    bare = _bare(text)
    mark = decimal_mark([cells]) or decimal  # a column's own numbers outrank the file's habit
    grouping = r"[. ']" if mark == "," else r"[, ']"
    frame = pl.DataFrame({"bare": bare, "percent": text.str.ends_with("%")})
    cell = pl.col("bare")
    grouped = cell.str.contains(
        rf"^[-+]?[1-9]\d{{0,2}}(?:{grouping}\d{{2,3}})*{grouping}\d{{3}}(?:[{mark or '.'}]\d*)?$"
    )
    cell = pl.when(grouped).then(cell.str.replace_all(grouping, "")).otherwise(cell)
    if mark == ",":
        cell = cell.str.replace(",", ".")
    if mark is None:
        cell = pl.when(~pl.col("bare").str.contains(EITHER_MARK)).then(cell)
    parsed = frame.select(cell.cast(pl.Float64, strict=False) / pl.when("percent").then(100).otherwise(1)).to_series()
    return numbers(parsed, decimal)[0], (parsed.is_null() & text.is_not_null()).to_numpy()


def dates(cells: pl.Series, day_first: bool) -> tuple[Array, Array]:
    """Seconds since 1970 on the local clock, with NaN for a gap, and a mask of the cells that are not dates."""
    if cells.dtype in (pl.Date, pl.Datetime):
        local = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells.cast(pl.Datetime)
        return local.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6, np.zeros(len(cells), bool)
    text = strings(cells)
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


def categories(cells: pl.Series) -> Array:
    """One spelling for each value, and "" for a gap. Case is ignored, except in single letters."""
    distinct, inverse = np.unique(strings(cells).fill_null("").to_numpy(), return_inverse=True)
    spelt = [canonical(value.casefold() if len(value) > 1 else value) for value in distinct]
    return np.array(spelt, dtype=object)[inverse]

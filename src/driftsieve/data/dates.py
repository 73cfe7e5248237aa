"""Dates as people and programs write them. A cell is cut into its day, which dateutil reads, its time and its zone."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
import polars as pl
from dateutil import parser

from driftsieve.core.arrays import Array
from driftsieve.data.cells import strings

_REGION = r"[A-Z][A-Za-z_]+(?:/[A-Z][\w+-]+)+"
ZONE = (
    rf"(?:(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?(?: [A-Z]{{3,5}})?|{_REGION}|[A-Z]{{2,5}}|Z)(?: ?\[[\w/+-]+\]| \([\w ]+\))?"
)
"""An offset, an abbreviation or a region, and perhaps another name for it in brackets."""
_TIME = (
    r"(?:^|[T\s,:_@]+)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    rf" ?(?:(?<half>[AaPp])\.?[Mm]\b\.?|Uhr)? ?(?<zone>{ZONE})?"
)
_RESPELT = {
    r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)(\D|$)": "$1-$2-$3 $4:$5:$6$7",
    r"(\s\d\d?) ?([AaPp]\.?[Mm]\b)": "$1:00 $2",
    r"(\d) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]": "$1-$2-$3 ",
    r"(\d|[AP]M) (?:(E)astern|(C)entral|(M)ountain|(P)acific)(?: (S)tandard| (D)aylight)?(?: Time)?$": (
        "$1 $2$3$4$5$6${7}T"
    ),
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": "$1",
    r"^(Q\d)[- /](\d{4})$": "$2$1",
}
"""Compact ISO 8601, whole hours, East Asian dates, zones that are written out, and weeks and quarters."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")
_DAY_AND_MONTH = r"^(?:\p{L}+,? )?\d\d?[-/.,\s]+\d\d?[-/.,\s]+\d"
_EPOCH = datetime.datetime(1970, 1, 1)
DAY = 86_400.0

SERIAL_DAYS = 10_000, 80_000
"""The spreadsheet serial numbers that are read, from 1927 to 2119. A smaller number may be a year or a count."""
_SERIAL_EPOCH = 25_569
EPOCH_SECONDS = 1e8, 5e9
"""From 1973 to 2128. In this range a count of seconds is like none of milli-, micro- or nanoseconds."""
_TICKS = 1.0, 1e3, 1e6, 1e9
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?:([01]\d|2[0-3])([0-5]\d)([0-5]\d)?)?(?:\.0+)?$"


class _FixedCentury(parser.parserinfo):
    """dateutil places a year of two digits by today's date, which would change what a model has learnt."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        return year + (2000 if year < 70 else 1900)


_PARSER = parser.parser(_FixedCentury())


@lru_cache(2**16)
def _midnight(text: str, day_first: bool) -> float | None:
    """Seconds since 1970 at the start of a day, a week, a month or a quarter. None if the text is none of these."""
    try:
        return (_day(text, day_first) - _EPOCH).total_seconds()
    except (ValueError, OverflowError, TypeError):
        return None


def _day(text: str, day_first: bool) -> datetime.datetime:
    """dateutil completes and reorders whatever it is given, so what it had to guess is refused here."""
    if quarter := re.fullmatch(r"(\d{4})[- ]?Q([1-4])", text):
        return datetime.datetime(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
    if re.fullmatch(r"\d{4}-?W\d\d(-?\d)?", text):
        return parser.isoparse(text)
    parts = re.findall(r"\d+|[^\W\d]{3,}", text)
    numbers = [part for part in parts if part.isdigit()]
    has_year = any(len(part) == 4 for part in numbers) or (len(parts) > 2 and len(parts[-1]) == 2)
    is_month = len(parts) == 2 and any(re.fullmatch(r"(19|20)\d\d", part) for part in numbers)
    if not (has_year and (len(parts) > 2 or is_month)) or len(numbers) > 3:
        raise ValueError(text)
    is_in_digits = len(numbers) == 3 and len(numbers[0]) <= 2
    spaced = re.sub(r"[-/.,\s]+", " ", text)
    day = _PARSER.parse(spaced, datetime.datetime(4, 1, 1), dayfirst=day_first and is_in_digits)
    lacks_month = (
        day.month == 1 and _PARSER.parse(spaced, day.replace(month=3), dayfirst=day_first and is_in_digits) != day
    )
    is_turned = is_in_digits and day.month != int(numbers[1 if day_first else 0])
    if day.year == 4 or lacks_month or is_turned or day.time() != datetime.time():
        raise ValueError(text)
    return day


def _moments(cells: pl.Series) -> pl.Series:
    text = strings(cells)
    if text.str.contains("|".join(_RESPELT)).any():
        for pattern, usual in _RESPELT.items():
            text = text.str.replace(pattern, usual)
    return text


def _days(moments: pl.Series) -> pl.Series:
    return moments.str.replace(_TIME, " ").str.strip_chars(" ,-")


def has_day_order(cells: pl.Series) -> bool:
    """Whether any date starts with its day and month as two numbers."""
    return not cells.dtype.is_temporal() and _days(_moments(cells)).str.contains(_DAY_AND_MONTH).any()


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
    days = _days(text).to_list()
    midnights = {day: _midnight(day, day_first) for day in set(days) if day}
    hour, minute, second = (
        pl.col(part).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for part in ("hour", "minute", "second")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    clock = text.str.extract_groups(_TIME).struct.unnest().select(3600 * hour + 60 * minute + second).to_series()
    parsed = pl.Series(list(map(midnights.get, days)), dtype=pl.Float64) + clock
    return parsed.to_numpy(), (parsed.is_null() & text.is_not_null()).to_numpy()


def are_compact(cells: pl.Series) -> pl.Series:
    """Which cells are written as 20240131, perhaps with the time after it."""
    return strings(cells).str.contains(_COMPACT).fill_null(False)


def ticks_of(cells: pl.Series) -> Array:
    """For each cell that is a time since 1970, how many of its units make a second. NaN for any other."""
    sizes = strings(cells).cast(pl.Float64, strict=False).abs().to_numpy()
    low, high = EPOCH_SECONDS
    ticks = np.select([(low * unit <= sizes) & (sizes < high * unit) for unit in _TICKS], _TICKS, np.nan)
    return np.where(are_compact(cells).to_numpy(), np.nan, ticks)


def spelt_out(cells: pl.Series, usual_ticks: float | None = None) -> pl.Series:
    """With ISO 8601 for each date that is a number: 20240131, a time since 1970, or a spreadsheet's serial number.

    Each is told by its size. In a column that counts `usual_ticks` a second, so does a number near 1970. 0 is a gap.
    """
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return cells
    text = strings(cells)
    values = text.cast(pl.Float64, strict=False).to_numpy()
    if np.isnan(values).all():
        return text
    ticks = ticks_of(text)
    if usual_ticks:
        ticks[np.isnan(ticks) & (np.abs(values) < EPOCH_SECONDS[0] * usual_ticks)] = usual_ticks
    is_serial = (SERIAL_DAYS[0] <= values) & (values < SERIAL_DAYS[1])
    serial_seconds = np.where(is_serial, np.round((values - _SERIAL_EPOCH) * DAY), np.nan)
    parts = text.str.extract_groups(_COMPACT).struct.unnest()
    compact = pl.format("{}-{}-{} {}:{}:{}", "1", "2", "3", *(pl.col(group).fill_null("00") for group in "456"))
    spelt = pl.coalesce(compact, _iso(values / ticks) + "Z", _iso(serial_seconds), text)
    return parts.select(pl.when(pl.Series(values != 0)).then(spelt)).to_series()


def _iso(seconds: Array) -> pl.Series:
    microseconds = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64)
    return microseconds.cast(pl.Datetime("us")).dt.strftime("%F %T%.f")

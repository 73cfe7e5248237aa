"""Times of day and time zones, as people spell them."""

import datetime
import re
import zoneinfo
from contextlib import suppress

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data import cells, dates

# Hours east of UTC. A name that several zones share is taken in its commonest sense.
_HOURS = {
    0: "Z UT UTC GMT WET", 1: "CET MEZ BST WEST WAT", 2: "CEST MESZ EET SAST CAT", 3: "EEST MSK EAT IDT", 4: "GST",
    5: "PKT", 5.5: "IST", 7: "ICT WIB", 8: "HKT SGT AWST PHT", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT",
    11: "AEDT", 12: "NZST", 13: "NZDT", -2.5: "NDT", -3: "ADT BRT ART", -3.5: "NST", -4: "EDT AST", -5: "EST CDT",
    -6: "CST MDT", -7: "MST PDT", -8: "PST AKDT", -9: "AKST", -10: "HST",
}  # fmt: skip
_OFFSETS = {name: hours * 3600 for hours, names in _HOURS.items() for name in names.split()}
_REGIONS = {"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])(\d\d?)(?::?(\d\d))?(?!\d)")
_CLOCK = (
    r"^(?:1899-12-3[01] |T)?(\d\d?)(?:[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?)? ?"
    rf"(?:([AaPp])\.?[Mm]\.?|Uhr)? ?({dates.ZONE})?$"
)
"""A workbook gives a time of day a date at the end of 1899."""
SAMPLED_TIMES = 200


def clock_times(series: pl.Series) -> tuple[Array, Array]:
    """Seconds since midnight, with NaN for a gap, and a mask of the cells that are not times of day."""
    if series.dtype == pl.Duration:  # a workbook does not always tell the two apart
        seconds = series.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6
        return seconds, (seconds < 0) | (seconds > dates.DAY)
    if series.dtype == pl.Time:
        return series.cast(pl.Int64).cast(pl.Float64).to_numpy() / 1e9, np.zeros(len(series), bool)
    text = cells.strings(series)
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (pl.col(group).str.replace(",", ".").cast(pl.Float64, strict=False) for group in "123")
    half = pl.col("4").str.to_lowercase()
    hour = pl.when(half.is_not_null() & (hour <= 12)).then(hour % 12 + 12 * (half == "p")).otherwise(hour)
    seconds = 3600 * hour + 60 * minute.fill_null(0) + second.fill_null(0)
    is_time = (minute.is_not_null() | half.is_not_null()) & (minute.fill_null(0) < 60) & (seconds <= dates.DAY)
    parsed = parts.select(pl.when(is_time).then(seconds)).to_series()
    return parsed.to_numpy(), (parsed.is_null() & text.is_not_null()).to_numpy()


def clock_offsets(series: pl.Series) -> Array:
    """Seconds east of UTC for each time of day, or NaN."""
    spelt = cells.strings(series).str.extract(_CLOCK, 5).str.strip_chars()
    known = {zone: float(_fixed_offset(zone)) for zone in spelt.drop_nulls().unique()}
    return np.array([known.get(zone, np.nan) for zone in spelt]) if known else np.full(len(series), np.nan)


def zones(series: pl.Series) -> pl.Series:
    """Each cell's zone as it is spelt, or null."""
    if series.dtype == pl.String and series.str.contains(r":\d\d(?:[.,]\d+)? ?[-+\[A-Z]|[Mm] |\d{6}").any():
        return dates.zone_names(series)
    return pl.repeat(getattr(series.dtype, "time_zone", None), len(series), dtype=pl.String, eager=True)


def _region(zone: str) -> str | None:
    """The name in the time zone database, if the zone has one."""
    name = _REGIONS.get(zone) or zone.rpartition("[")[2].rstrip("]")
    with suppress(pl.exceptions.PolarsError):
        if "/" in name or name not in _OFFSETS:
            return (
                name if name[0].isalpha() and pl.Series([0]).cast(pl.Datetime).dt.replace_time_zone(name)[0] else None
            )
    return None


def _fixed_offset(zone: str) -> float:
    if offset := _OFFSET.match(zone):
        return int(offset[1] + "1") * (3600 * int(offset[2]) + 60 * int(offset[3] or 0))
    return _OFFSETS.get(zone, np.nan)


def _offsets_at(instants: Array, zone: str) -> Array:
    """Seconds east of UTC."""
    if not (region := _region(zone)):
        return np.full(len(instants), _fixed_offset(zone))
    utc = pl.Series(instants * 1e3, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    local = utc.dt.convert_time_zone(region).dt.replace_time_zone(None)
    return (local.dt.epoch("ms") - utc.dt.epoch("ms")).cast(pl.Float64).to_numpy() / 1e3


def offsets(series: pl.Series, local: Array) -> Array:
    """How far each cell's clock, which shows `local`, is ahead of UTC. NaN where it names no zone that is known."""
    spelt, found = zones(series), np.full(len(series), np.nan)
    if getattr(series.dtype, "time_zone", None):
        return (local - series.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6).round()
    for zone in spelt.drop_nulls().unique():
        rows = (spelt == zone).fill_null(False).to_numpy()
        fixed = _fixed_offset(zone)
        guess = np.nan_to_num(_offsets_at(local[rows], zone))  # wrong only within hours of a change of the clocks
        found[rows] = _offsets_at(local[rows] - guess, zone) if np.isnan(fixed) else fixed
    return found


def on_clock_of(zone: str, local: Array, own: Array) -> Array:
    """What the clocks of `zone` showed when others, with those offsets, showed `local`. NaN is that zone's offset."""
    return np.where(np.isnan(own), local, local + (_offsets_at(local - own, zone) - own))


def home_zone(series: pl.Series, local: Array) -> str | None:
    """The zone that these cells are in, if they say so.

    Offsets that change with the seasons give a region whose clocks do so too. Failing that, the commonest is taken.
    """
    own = offsets(series, local)
    if not len(rows := np.flatnonzero(~np.isnan(own + local))):
        return None
    if region := _region(zones(series).gather(rows).mode().sort()[0]):
        return region
    distinct, counts = np.unique(own[rows], return_counts=True)
    if len(distinct) == 2:
        rows = rows[:: -(-len(rows) // SAMPLED_TIMES)]
        with suppress(OverflowError, ValueError, OSError):
            for name in sorted(zoneinfo.available_timezones()):
                moments = (datetime.datetime.fromtimestamp(at, zoneinfo.ZoneInfo(name)) for at in (local - own)[rows])
                fits = (
                    at.utcoffset() == datetime.timedelta(seconds=s) for at, s in zip(moments, own[rows], strict=True)
                )
                if "/" in name and all(fits) and _region(name):
                    return name
    hours, minutes = divmod(abs(minutes_east := int(distinct[counts.argmax()]) // 60), 60)
    return f"{'-' if minutes_east < 0 else '+'}{hours:02}:{minutes:02}"

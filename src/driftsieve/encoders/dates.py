"""Columns of dates and of times of day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote, warn
from driftsieve.data import cells, quantities, times
from driftsieve.data.table import Table
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.number import Number

DAY = 86_400.0
DAYS_A_YEAR = 365.2425


def _known(series: pl.Series) -> pl.Series:
    """With gaps for the words that mean "unknown"."""
    if series.dtype != pl.String:
        return series
    return series.set(series.str.strip_chars().str.contains(quantities.UNKNOWN).fill_null(False), None)


@dataclass
class Date(Number):
    """Time as a number, the hour, weekday and season as points on circles, and a flag for weekends."""

    kind = "date"
    day_first: bool | None = None
    calendar: int | None = None
    zone: str | None = None
    """The zone on whose clock every instant is read: that of the first learnt cells that had one."""

    def fix_format(self, series: pl.Series, table: Table) -> None:
        series = _known(series)
        if self.day_first is None and cells.has_day_order(series):
            bad_day_first, bad_month_first = (cells.dates(series, order)[1] for order in (True, False))
            if (bad_day_first != bad_month_first).any():
                self.day_first = bool(bad_day_first.sum() <= bad_month_first.sum())
        if self.zone is None and times.zones(series).count():
            self.zone = times.home_zone(series, cells.dates(series, self.day_first is not False)[0])

    def parse(self, series: pl.Series, table: Table) -> Array:
        if (plain := cells.iso_dates(series)) is not None:
            return plain
        values = self._local(series := _known(series), table)
        if not (has_zone := times.zones(series).is_not_null().to_numpy()).any():
            return values
        own = times.offsets(series, values)
        if (unplaced := has_zone & ~np.isnan(values) & (np.isnan(own) | (self.zone is None))).any():
            why = "whose zone is not known" if np.isnan(own[unplaced.argmax()]) else "but the learnt times had no zone"
            warn(str(self._refuse(series, table, unplaced, f"{why}, so it is read as its own clock shows it.")))
        return times.on_clock_of(self.zone, values, own) if self.zone else values

    def _local(self, series: pl.Series, table: Table) -> Array:
        values, bad = cells.dates(series, self.day_first is not False)
        if self.day_first is None and cells.has_day_order(series):
            swapped, swapped_bad = cells.dates(series, day_first=False)
            dotted = series.cast(pl.String).str.contains(r"^\s*\d+\.\d+\.").fill_null(False)  # never month-first
            if (either := (np.abs(values - swapped) > 0) & ~dotted.to_numpy()).any():
                raise self._refuse(
                    series, table, either,
                    f"which may be day-first or month-first. Add --type {quote(self.name + '=date-dmy')} or "
                    f"{quote(self.name + '=date-mdy')}, or write dates as 2024-01-31.",
                )  # fmt: skip
            values, bad = np.where(bad, swapped, values), bad & swapped_bad
        if bad.any():
            problem = "but it held dates so far. Write it as 2024-01-31, or leave it empty."
            if self.day_first is not None and not cells.dates(series, not self.day_first)[1][bad.argmax()]:
                other = quote(self.name + ("=date-mdy" if self.day_first else "=date-dmy"))
                problem += f" If its day and month are the other way round from the learnt ones, add --type {other}."
            raise self._bad_cells(series, table, bad, problem)
        return values

    def adapt(self, values: Array, layout: Layout) -> None:
        super().adapt(values, layout)
        if self.calendar is None:
            self.calendar = layout.add(self.gain, 7)

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        super().write(values, x, layout)
        if self.calendar is not None:
            days = values / DAY
            weekday = (np.floor(days) + 3) % 7  # 1970 began on a Thursday
            turns = 2 * np.pi * np.column_stack([days % 1, weekday / 7, days / DAYS_A_YEAR % 1])
            x[:, self.calendar : self.calendar + 7] = np.nan_to_num(
                np.column_stack([np.sin(turns), np.cos(turns), weekday >= 5])
            )


@dataclass
class Time(Number):
    """A time of day, as a number and as a point on a circle."""

    kind = "time"
    circle: int | None = None
    offset: float | None = None
    """Seconds east of UTC of the first learnt cells that said so. Later ones are moved to that clock."""

    def fix_format(self, series: pl.Series, table: Table) -> None:
        if self.offset is None and len(own := pl.Series(times.clock_offsets(series)).drop_nans()):
            self.offset = own.mode().sort()[0]

    def parse(self, series: pl.Series, table: Table) -> Array:
        values, bad = times.clock_times(series := _known(series))
        if bad.any():
            problem = "but it held times of day so far. Write it as 14:30, or leave it empty."
            raise self._bad_cells(series, table, bad, problem)
        if self.offset is None:
            return values
        return (values + np.nan_to_num(self.offset - times.clock_offsets(series))) % DAY

    def adapt(self, values: Array, layout: Layout) -> None:
        super().adapt(values, layout)
        if self.circle is None:
            self.circle = layout.add(self.gain, 2)

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        super().write(values, x, layout)
        if self.circle is not None:
            turns = 2 * np.pi * values / DAY
            x[:, self.circle : self.circle + 2] = np.nan_to_num(np.column_stack([np.sin(turns), np.cos(turns)]))

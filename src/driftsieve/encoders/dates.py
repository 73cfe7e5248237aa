"""Columns of dates and of times of day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote, warn
from driftsieve.data import dates, quantities, times
from driftsieve.data.dates import DAY
from driftsieve.data.table import Table
from driftsieve.encoders.inference import phrases_among
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.number import Number, with_words

DAYS_A_YEAR = 365.2425


@dataclass
class _Moment(Number):
    """A phrase that recurred among the first cells, such as `not sent yet`, is a gap with a feature of its own."""

    def fix_format(self, series: pl.Series, table: Table) -> None:
        if self.words is None and not self.ranges and series.dtype == pl.String:
            self.words = phrases_among(series) or None

    def _known(self, series: pl.Series) -> pl.Series:
        """With gaps for the column's phrases, and for the words that mean "unknown"."""
        if series.dtype != pl.String:
            return series
        text = series.str.strip_chars()
        is_word = text.str.contains(quantities.UNKNOWN) | text.str.to_lowercase().is_in(self.words or [])
        return series.set(is_word.fill_null(False), None)

    def _with_phrases(self, values: Array, series: pl.Series) -> Array:
        if not self.words or series.dtype != pl.String:
            return values
        lower = series.str.strip_chars().str.to_lowercase()
        return with_words(values, lower.set(~lower.is_in(self.words).fill_null(False), None))


@dataclass
class Date(_Moment):
    """Time as a number, the hour, weekday and season as points on circles, and a flag for weekends."""

    kind = "date"
    day_first: bool | None = None
    calendar: int | None = None
    zone: str | None = None
    """The zone on whose clock every instant is read: that of the first learnt cells that had one."""
    ticks: float | None = None
    """If the first learnt cells were counts since 1970, how many make a second."""

    def fix_format(self, series: pl.Series, table: Table) -> None:
        if dates.iso_dates(series) is not None:
            return
        super().fix_format(series, table)
        series = self._known(series)
        if not self.ranges and not series.dtype.is_temporal():
            ticks = pl.Series(dates.ticks_of(series)).drop_nans()
            self.ticks = ticks.mode().sort()[0] if 2 * len(ticks) > series.count() else self.ticks
        series = dates.spelt_out(series, self.ticks)
        if self.day_first is None and dates.has_day_order(series):
            bad_day_first, bad_month_first = (dates.dates(series, order)[1] for order in (True, False))
            if (bad_day_first != bad_month_first).any():
                self.day_first = bool(bad_day_first.sum() <= bad_month_first.sum())
        if self.zone is None and times.zones(series).count():
            self.zone = times.home_zone(series, dates.dates(series, self.day_first is not False)[0])

    def parse(self, series: pl.Series, table: Table) -> Array:
        if (plain := dates.iso_dates(series)) is not None:
            return plain
        spelt = dates.spelt_out(self._known(series), self.ticks)
        return self._with_phrases(self._on_own_clock(self._local(spelt, table), spelt, table), series)

    def _on_own_clock(self, values: Array, series: pl.Series, table: Table) -> Array:
        has_zone = times.zones(series).is_not_null().to_numpy()
        if not has_zone.any():
            return values
        own = times.offsets(series, values)
        if (unplaced := has_zone & ~np.isnan(values) & (np.isnan(own) | (self.zone is None))).any():
            why = "whose zone is not known" if np.isnan(own[unplaced.argmax()]) else "but the learnt times had no zone"
            warn(str(self._refuse(series, table, unplaced, f"{why}, so it is read as its own clock shows it.")))
        return times.on_clock_of(self.zone, values, own) if self.zone else values

    def _local(self, series: pl.Series, table: Table) -> Array:
        values, bad = dates.dates(series, self.day_first is not False)
        if self.day_first is None and dates.has_day_order(series):
            swapped, swapped_bad = dates.dates(series, day_first=False)
            dotted = series.cast(pl.String).str.contains(r"^\s*\d+\.\d+\.").fill_null(False)  # never month-first
            if (either := (np.abs(values - swapped) > 0) & ~dotted.to_numpy()).any():
                raise self._refuse(
                    series, table, either,
                    f"which may be day-first or month-first. Add --type {quote(self.name + '=date-dmy')} or "
                    f"{quote(self.name + '=date-mdy')}, or write dates as 2024-01-31.",
                )  # fmt: skip
            values, bad = np.where(bad, swapped, values), bad & swapped_bad
        if bad.any():
            problem = "but it is a column of dates. Write it as 2024-01-31, or leave it empty."
            if self.day_first is not None and not dates.dates(series, not self.day_first)[1][bad.argmax()]:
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
class Time(_Moment):
    """A time of day, as a number and as a point on a circle."""

    kind = "time"
    circle: int | None = None
    offset: float | None = None
    """Seconds east of UTC of the first learnt cells that said so. Later ones are moved to that clock."""

    def fix_format(self, series: pl.Series, table: Table) -> None:
        super().fix_format(series, table)
        if self.offset is None and len(own := pl.Series(times.clock_offsets(series)).drop_nans()):
            self.offset = own.mode().sort()[0]

    def parse(self, series: pl.Series, table: Table) -> Array:
        known = self._known(series)
        values, bad = times.clock_times(known)
        if bad.any():
            problem = "but it is a column of times of day. Write it as 14:30, or leave it empty."
            raise self._bad_cells(series, table, bad, problem)
        if self.offset is not None:
            values = (values + np.nan_to_num(self.offset - times.clock_offsets(known))) % DAY
        return self._with_phrases(values, series)

    def adapt(self, values: Array, layout: Layout) -> None:
        super().adapt(values, layout)
        if self.circle is None:
            self.circle = layout.add(self.gain, 2)

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        super().write(values, x, layout)
        if self.circle is not None:
            turns = 2 * np.pi * values / DAY
            x[:, self.circle : self.circle + 2] = np.nan_to_num(np.column_stack([np.sin(turns), np.cos(turns)]))

"""How each type of column becomes features.

A feature's definition never changes once it has been learnt from. Whatever is new, be it a category, a first gap or
a new range of numbers, takes a new feature that was zero for all earlier rows.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from itertools import repeat
from typing import TYPE_CHECKING, ClassVar

import mmh3
import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.batch import CODE_PRIME
from driftsieve.core.errors import InputError, quote, warn
from driftsieve.data import cells, quantities, times
from driftsieve.data.bad_cells import GAP_ADVICE, BadCellError
from driftsieve.data.table import Table
from driftsieve.encoders.inference import repeated_words
from driftsieve.encoders.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LIMIT = 12.0
CODE_SAMPLE, LEAST_CODES = 300, 20
"""Whole numbers may be codes if so many rows hold more than so many values."""
WILD = 100
"""A deviation counts for a scale as at most so many times the median one."""
MAX_RANGES = 4
MOST_WORD_FEATURES = 64
DAY = 86_400.0
_NAN_BITS = np.float64(np.nan).view(np.uint64)
_SAY_WHICH = "Say which is the decimal with --decimal."


@dataclass
class Column(ABC):
    """A column's encoder. Its fields are JSON values."""

    kind: ClassVar[str]
    name: str
    gain: float
    optional: bool = field(default=False, kw_only=True)
    """Some learnt record lacked this key."""
    from_folders: bool = field(default=False, kw_only=True)
    """Its values came from the names of folders, so a single file may lack it."""

    def fix_format(self, series: pl.Series, table: Table) -> None:  # noqa: B027
        """Settle how ambiguous cells are read, if that is still open and these cells, which will be learnt, show it."""

    @abstractmethod
    def parse(self, series: pl.Series, table: Table) -> Array:
        """The cells as values, or an `InputError` that names the first bad one.

        It changes nothing, and no cell's value depends on another cell.
        """

    def read(self, series: pl.Series, table: Table) -> Array:
        """`parse`, with gaps for the bad cells if the table asks for that."""
        try:
            return self.parse(series, table)
        except BadCellError as error:
            if table.bad_cells is None:
                raise InputError(f"{error} {GAP_ADVICE}") from None
            bad = error.rows
        row = int(bad.argmax())
        first = f"{quote(series[row : row + 1].to_list()[0])} at {table.where(row)}"
        table.bad_cells.add(self.name, table.source, table.places[bad], first)
        return self.read(series.gather(pl.Series(np.arange(len(series))).set(pl.Series(bad), None)), table)

    @abstractmethod
    def adapt(self, values: Array, layout: Layout) -> None:
        """Append whatever features these values need."""

    @abstractmethod
    def write(self, values: Array, x: Array, layout: Layout) -> None:
        """Fill this column's features in `x`, which starts as zeros."""

    def has_codes(self, values: Array) -> bool:
        """Whether these values may be names of things, each with an effect of its own."""
        return False

    def codes(self, values: Array) -> Array:
        raise NotImplementedError

    def terms(self, values: Array) -> "csr_array | None":
        return None

    def _refuse(self, series: pl.Series, table: Table, bad: Array, problem: str) -> InputError:
        row = int(bad.argmax())
        cell = series[row : row + 1].to_list()[0]
        return InputError(f"{table.where(row)}: column {quote(self.name)} holds {quote(cell)}, {problem}")

    def _bad_cells(self, series: pl.Series, table: Table, bad: Array, problem: str) -> BadCellError:
        error = BadCellError(*self._refuse(series, table, bad, problem).args)
        error.rows = bad
        return error


def _mark_of(series: pl.Series, table: Table) -> str | None:
    """A column's own numbers outrank the file's habit. Numbers that came as such say nothing of either."""
    if series.dtype != pl.String:
        return None
    return cells.decimal_mark([series]) or table.marks.shown or table.marks.usual


def word_hashes(gaps: Array) -> Array:
    """For the NaNs that a `Number` parsed, one more than the hash of the word, or 0 for a plain gap."""
    return gaps.view(np.uint64) & np.uint64(2**33 - 1)


def _known(series: pl.Series) -> pl.Series:
    """With gaps for the words that mean "unknown"."""
    if series.dtype != pl.String:
        return series
    return series.set(series.str.strip_chars().str.contains(quantities.UNKNOWN).fill_null(False), None)


def spread(values: Array, centre: float) -> float:
    """A scale that outliers move little: from the quartiles, or the mean deviation if most values are equal."""
    deviations = np.abs(np.clip(values - centre, -1e150, 1e150))
    if deviations.any():
        deviations = np.minimum(deviations, WILD * np.quantile(deviations[deviations > 0], 0.5, method="lower"))
    typical = float(np.median(deviations)) * 1.48
    mean = float(deviations.mean()) * 1.25
    return max(typical, min(mean / 2, 4 * typical)) if typical > 0 else float(np.sqrt((deviations**2).mean()))


@dataclass
class Number(Column):
    """asinh((value − centre) / scale), and a flag for gaps.

    A column that is constant at first is centred on that constant, so its earlier rows are zero under any later
    scale. One that moves to where its scale can no longer tell values apart gains a feature for that range alone.

    A word or a code among the numbers is a gap that has a feature of its own. It parses to a NaN whose spare bits hold
    its hash, so that the values stay one array of floats.
    """

    kind = "number"
    flag_marks_gap: bool = True
    """False for a column that was empty at first: its earlier rows had gaps, and a flag must be zero for them."""
    flag: int | None = None
    ranges: list[tuple[int, float | None, float | None]] = field(default_factory=list)
    """Each feature's position, and the bounds outside which it is zero."""

    decimal: str | None = None
    """The mark that settles a cell such as `1,234`, or None until a learnt file has shown it."""
    follows_file: bool = False
    """True for a column of format 1, which stored no mark, until it learns again."""
    as_stored: bool = True
    """A column of format 1 reads a duration in the unit that it is stored in, and a time on its own zone's clock."""

    unit: str | None = None
    """The currency or unit of the first learnt numbers."""
    words: list[str] | None = None
    """The words that recurred among the first numbers. None if those were all plain."""
    word_slots: list[tuple[int, int]] = field(default_factory=list)
    """The hash of each word or code that has a feature, and that feature's position."""
    takes_any_unit: bool = False
    takes_any_word: bool = False
    has_fractions: bool = False

    def fix_format(self, series: pl.Series, table: Table) -> None:
        if series.dtype == pl.String and cells.numbers(series, ".")[1].any():
            text = cells.strings(series)
            series, units = quantities.split_units(text, any_word=True)
            if self.words is None and not self.ranges:
                is_unit = units.is_not_null() & (quantities.is_known(units) | (2 * units.count() >= series.count()))
                self.unit = units.filter(is_unit).mode().sort().first()  # type: ignore[assignment]
                odd = pl.Series(cells.numbers(series, ".")[1]) | (units.is_not_null() & ~is_unit)
                self.words = repeated_words(text.filter(odd & ~text.str.contains(quantities.UNKNOWN)))
        self.decimal, self.follows_file = self.decimal or _mark_of(series, table), False

    def parse(self, series: pl.Series, table: Table) -> Array:
        if series.dtype == pl.Duration and not self.as_stored:
            series = series.dt.total_microseconds() / 1e6
        mark = self.decimal or (_mark_of(series, table) if self.follows_file else None)
        is_typed = table.marks.dots_are_decimal and not table.marks.stated
        values, bad = cells.numbers(series, mark, is_typed)
        if bad.any():
            series, hashes = self._without_words(series, table)
            values, bad = cells.numbers(series, mark, is_typed)
            values = np.where(hashes > 0, (hashes | _NAN_BITS).view(np.float64), values)
        if bad.any():
            if (unsettled := bad & cells.ambiguous(series)).any():
                problem = f"whose mark may be a decimal or a thousands separator. {_SAY_WHICH}"
                raise self._refuse(series, table, unsettled, problem)
            problem = (
                "but it was numeric so far. Fix the cell or leave it empty; if the column holds codes too, "
                f"add --type {quote(self.name + '=number-codes')}."
            )
            raise self._bad_cells(series, table, bad, problem)
        if series.dtype == pl.String and ("," in (mark, table.marks.shown) or cells.has_comma(series)):
            self._check_mark(series, table, mark, is_typed)
        return values

    def _without_words(self, series: pl.Series, table: Table) -> tuple[pl.Series, Array]:
        """The cells without the units, words and codes that this column takes, and the hash of each word or code."""
        text = cells.strings(series)
        text = text.set(text.str.contains(quantities.UNKNOWN).fill_null(False), None)
        bare, units = quantities.split_units(text, any_word=True)
        is_own = (units == self.unit).fill_null(False) if self.unit else units.is_null() & False
        is_other = quantities.is_known(units) & ~is_own & (not self.takes_any_word)
        if is_other.any():
            usual = f"the unit {quote(self.unit)}" if self.unit else "no unit"
            others, problem = is_other.fill_null(False).to_numpy(), f"but its numbers had {usual} so far."
            if not self.takes_any_unit:
                remedy = f"Convert it, or add --type {quote(self.name + '=number')} to ignore units."
                raise self._bad_cells(series, table, others, f"{problem} {remedy}")
            warn(f"{self._refuse(series, table, others, problem)} It is not converted.")
        text = bare.zip_with(is_own | is_other, text)
        is_odd, lower = pl.Series(cells.numbers(text, ".")[1]), text.str.to_lowercase()
        is_word = is_odd & (lower.is_in(self.words or []) | self.takes_any_word)
        is_code = is_odd & ~is_word & text.str.contains(quantities.CODE)
        if is_code.any():
            problem = "which is read as a code beside the numbers. If it is a mistake, fix the cell."
            warn(str(self._refuse(series, table, is_code.to_numpy(), problem)))
        taken, hashes = (is_word | is_code).fill_null(False), np.zeros(len(text), np.uint64)
        hashes[taken.to_numpy()] = _hashes(lower.filter(taken).to_numpy(), 0) + 1
        return text.set(taken, None), hashes

    def _check_mark(self, series: pl.Series, table: Table, mark: str | None, is_typed: bool) -> None:
        """An input that shows the other mark never changes a reading, but it does put the ambiguous cells in doubt."""
        if not (ambiguous := cells.ambiguous(series)).any():
            return
        shown = cells.decimal_mark([series]) or (None if is_typed else table.marks.shown)
        used = np.where(is_typed & series.str.contains(r"\.").fill_null(False).to_numpy(), ".", mark or "")
        if shown and (doubtful := ambiguous & (used != shown)).any():
            conflict = (
                f"which is read with the decimal mark '{used[doubtful.argmax()]}', but other numbers have '{shown}'."
            )
            if not table.marks.stated:
                raise self._refuse(series, table, doubtful, f"{conflict} {_SAY_WHICH}")
            warn(str(self._refuse(series, table, doubtful, conflict)))

    def adapt(self, values: Array, layout: Layout) -> None:
        gaps = np.isnan(values)
        present = values[~gaps]
        if self.flag is None and (gaps if self.flag_marks_gap else ~gaps).any():
            self.flag = layout.add(self.gain)
        for word, _ in Counter(word_hashes(values[gaps]).tolist()).most_common():
            if word and len(self.word_slots) < MOST_WORD_FEATURES and word not in dict(self.word_slots):
                self.word_slots.append((word, layout.add(self.gain)))
        if not len(present):
            return
        self.has_fractions = self.has_fractions or bool((present[:CODE_SAMPLE] % 1).any())
        if not self.ranges:
            self.ranges.append((layout.add(self.gain, centre=float(np.median(present))), None, None))
        slot = self.ranges[0][0]
        if not layout.scale[slot]:
            layout.scale[slot] = spread(present, layout.centre[slot])
        elif len(self.ranges) < MAX_RANGES and len(present) >= 20:
            self._follow(present[:: -(-len(present) // 1000)], layout)

    def has_codes(self, values: Array) -> bool:
        sample = np.nan_to_num(values[:CODE_SAMPLE])
        return self.kind == "number" and not (sample % 1).any() and len(set(sample.tolist())) > LEAST_CODES

    def codes(self, values: Array) -> Array:
        return np.where(np.isnan(values), -1, values).clip(-(2.0**53), 2.0**53).astype(np.int64) % CODE_PRIME

    def _follow(self, present: Array, layout: Layout) -> None:
        """Add a range if the values sit far out on every scale so far, where asinh has flattened them."""
        middle = float(np.sort(present)[len(present) // 2])
        for slot, low, high in self.ranges:
            inside = low is None or high is None or low < middle < high
            if inside and abs(middle - layout.centre[slot]) < 30 * layout.scale[slot]:
                return
        reach = min(abs(middle - layout.centre[slot]) for slot, _, _ in self.ranges) / 2
        scale = spread(present, middle)
        if 0 < scale < reach / 5:
            self.ranges.append((layout.add(self.gain, centre=middle, scale=scale), middle - reach, middle + reach))

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        gaps = np.isnan(values)
        if self.flag is not None:
            x[:, self.flag] = gaps == self.flag_marks_gap
        for word, slot in self.word_slots:
            x[gaps, slot] = word_hashes(values[gaps]) == word
        for slot, low, high in self.ranges:
            if layout.scale[slot]:
                scaled = np.arcsinh((values - layout.centre[slot]) / layout.scale[slot])
                scaled[gaps if low is None else ~((low < values) & (values < high))] = 0
                x[:, slot] = scaled.clip(-LIMIT, LIMIT, out=scaled)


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
        if self.zone is None and not self.as_stored and times.zones(series).count():
            self.zone = times.home_zone(series, cells.dates(series, self.day_first is not False)[0])

    def parse(self, series: pl.Series, table: Table) -> Array:
        if (plain := cells.iso_dates(series)) is not None:
            return plain
        values = self._local(series := _known(series), table)
        if self.as_stored or not (has_zone := times.zones(series).is_not_null().to_numpy()).any():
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
            turns = 2 * np.pi * np.column_stack([days % 1, weekday / 7, days / 365.2425 % 1])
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


@dataclass
class Category(Column):
    """One feature each for the first `budget` values. Later ones are hashed to two of `budget` shared features."""

    kind = "category"
    budget: int = 64
    slots: dict[str, int] = field(default_factory=dict)
    shared: int | None = None
    shares_features: bool = True
    """False for a method that takes the `codes`, and so needs no dense features for rarer values."""

    def parse(self, series: pl.Series, table: Table) -> Array:
        return cells.categories(series)

    def adapt(self, values: Array, layout: Layout) -> None:
        is_full = self.shared is not None or (len(self.slots) == self.budget and not self.shares_features)
        for value, _ in () if is_full else Counter(values).most_common():
            if value in self.slots or self.shared is not None:
                continue
            if len(self.slots) < self.budget:
                self.slots[value] = layout.add(self.gain)
            elif self.shares_features:
                self.shared = layout.add(self.gain, self.budget)

    def has_codes(self, values: Array) -> bool:
        return True

    def codes(self, values: Array) -> Array:
        return _hashes(values, 0) % CODE_PRIME

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        slots = np.fromiter(map(self.slots.get, values.tolist(), repeat(-1)), np.int64, len(values))
        x[np.flatnonzero(slots >= 0), slots[slots >= 0]] = 1
        if self.shared is not None and (slots < 0).any():
            rows = np.flatnonzero(slots < 0)
            for seed in (0, 1):
                x[rows, self.shared + _hashes(values[rows], seed) % self.budget] += 0.7


def _hashes(texts: Array, seed: int) -> Array:
    """By the hash that ONNX Runtime has."""
    listed = texts.tolist()
    known = {text: mmh3.hash(text, seed, False) for text in set(listed)}
    return np.fromiter(map(known.__getitem__, listed), np.int64, len(texts))


@dataclass
class Boolean(Category):
    """A category in which `yes`, `T` and `1` are all `true`."""

    kind = "boolean"

    def parse(self, series: pl.Series, table: Table) -> Array:
        spellings = cells.BOOLEANS | {"1": "true", "0": "false"}
        return np.array([spellings.get(value.lower(), value) for value in cells.categories(series)], dtype=object)

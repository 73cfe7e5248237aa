"""A column of numbers."""

from collections import Counter
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.batch import CODE_PRIME
from driftsieve.core.errors import quote, warn
from driftsieve.data import cells, quantities
from driftsieve.data.table import Table
from driftsieve.encoders.columns import Column, murmur_hashes
from driftsieve.encoders.inference import repeated_words
from driftsieve.encoders.layout import Layout

LIMIT = 12.0
"""The largest size of a scaled number, so that one outlier cannot dominate the sums of a model."""
WILD = 100
"""A deviation counts for a scale as at most so many times the median one."""
MAX_RANGES = 4
FAR, FOLLOWED_ROWS = 30, 1000
"""A column gains a range once the median of at most so many rows lies so many scales out, where asinh is flat."""
MOST_WORD_FEATURES = 64
OTHER_UNIT = 100
"""Units of time are 1,000 apart, so durations that are this many times off the learnt size were stored in another."""
_TICKS = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_NAN_BITS = np.float64(np.nan).view(np.uint64)
_SIGN = r"\p{Sc}"
_SAY_WHICH = "Say which is the decimal with --decimal."


def _mark_of(series: pl.Series, table: Table) -> str | None:
    """A column's own numbers outrank the rest of the file. Numbers that came as such say nothing of either."""
    if series.dtype != pl.String:
        return None
    return cells.decimal_mark([series]) or table.marks.shown or table.marks.usual


def _commonest(values: pl.Series) -> str | None:
    return cast(str | None, values.drop_nulls().mode().sort().first())


def with_words(values: Array, words: pl.Series) -> Array:
    """With a NaN that holds the word's hash wherever `words` is not null."""
    values = values.copy()
    hashes = murmur_hashes(words.drop_nulls().to_numpy(), 0).astype(np.uint64) + 1
    values[words.is_not_null().to_numpy()] = (hashes | _NAN_BITS).view(np.float64)
    return values


def word_hashes(gaps: Array) -> Array:
    """For the NaNs that a `Number` parsed, one more than the hash of the word, or 0 for a plain gap."""
    return gaps.view(np.uint64) & np.uint64(2**33 - 1)


def _median(ordered: Array) -> float:
    """Of sorted values. NumPy's takes many times longer on a short column, which shows on wide tables."""
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def spread(values: Array, centre: float) -> float:
    """A scale that outliers move little: from the quartiles, or the mean deviation if most values are equal."""
    deviations = np.abs(np.clip(values - centre, -1e150, 1e150))
    ordered = np.sort(deviations)
    if ordered[-1] > 0:
        positive = ordered[ordered > 0]
        most = WILD * positive[(len(positive) - 1) // 2]
        deviations = np.minimum(deviations, most)
        ordered = np.minimum(ordered, most)
    typical = _median(ordered) * 1.48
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
    """The mark that settles a cell such as `1,234`, or None until a learnt file has shown it.

    Until then each input settles it for itself.
    """
    per_second: float | None = 1.0
    """What a second of a duration counts as among the numbers. If None, `size` tells, until durations are learnt."""
    size: float = 0.0
    """How large the learnt numbers typically are, while `per_second` is open."""

    unit: str | None = None
    """The currency or unit of the first learnt numbers. Another is converted to it, or else refused."""
    sign: str | None = None
    """The sign of a currency, such as `$`, that learnt numbers first had."""
    words: list[str] | None = None
    """The words that recurred among the first numbers. None if those were all plain."""
    word_slots: list[tuple[int, int]] = field(default_factory=list)
    """The hash of each word or code that has a feature, and that feature's position."""
    takes_any_unit: bool = False
    takes_any_word: bool = False

    def fix_format(self, series: pl.Series, table: Table) -> None:
        kind = series.dtype
        if isinstance(kind, pl.Duration) and series.count():
            self.per_second = self._per_second(series)
        if not isinstance(kind, pl.String):
            return
        if cells.plain_numbers(series) is not None:
            self.decimal = self.decimal or _mark_of(series, table)
            return
        if not (self.decimal and self.ranges) and cells.numbers(series, ".")[1].any():
            text = cells.strings(series)
            series, units = quantities.split_units(text, any_word=True)
            if self.words is None and not self.ranges:
                is_unit = units.is_not_null() & (quantities.is_known(units) | (2 * units.count() >= series.count()))
                self.unit = _commonest(units.filter(is_unit))
                odd = pl.Series(cells.numbers(series, ".")[1]) | (units.is_not_null() & ~is_unit)
                self.words = repeated_words(text.filter(odd & ~text.str.contains(quantities.UNKNOWN)))
        self.decimal = self.decimal or _mark_of(series, table)
        is_priced = self.sign or (self.unit and quantities.is_currency(self.unit))
        if not is_priced and series.str.contains(_SIGN).any():
            self.sign = _commonest(quantities.currency_signs(series))

    def _per_second(self, durations: pl.Series) -> float:
        """While the learnt unit is open, it is the one that these are stored in, unless their size rules that out."""
        if self.per_second:
            return self.per_second
        stored = _TICKS[durations.dtype.time_unit]  # type: ignore[attr-defined]
        ticks = durations.to_physical().abs()
        typical = cast(float | None, ticks.filter(ticks > 0).median())
        if not (typical and self.size) or 1 / OTHER_UNIT < self.size / typical < OTHER_UNIT:
            return stored
        return min((1.0, *_TICKS.values()), key=lambda unit: abs(np.log(typical / stored * unit / self.size)))

    def parse(self, series: pl.Series, table: Table) -> Array:
        kind = series.dtype
        if kind.is_numeric():
            return cells.finite(series)
        if kind == pl.Duration:
            return cells.finite(series.dt.total_microseconds() / 1e6 * self._per_second(series))
        is_typed = table.marks.dots_are_decimal and not table.marks.stated
        likely = self.decimal or table.marks.shown or table.marks.usual
        has_dots = (likely == "." or is_typed) and "," not in (likely, table.marks.shown)
        if has_dots and series.dtype == pl.String and (plain := cells.plain_numbers(series)) is not None:
            return plain
        mark = self.decimal or _mark_of(series, table)
        values, bad = cells.numbers(series, mark, is_typed)
        given = series
        if bad.any():
            series, factors = self._without_units(series, table)
            series, words = self._without_words(series, table)
            mark = self.decimal or _mark_of(series, table)
            values, bad = cells.numbers(series, mark, is_typed)
            values = with_words(values * factors, words)
        if bad.any():
            if (unsettled := bad & cells.ambiguous(series)).any():
                problem = f"whose mark may be a decimal or a thousands separator. {_SAY_WHICH}"
                raise self._refuse(series, table, unsettled, problem)
            problem = (
                "but it was numeric so far. Fix the cell or leave it empty; if the column holds codes too, "
                f"add --type {quote(self.name + '=number-codes')}."
            )
            raise self._bad_cells(series, table, bad, problem)
        if series.dtype == pl.String and ("," in (mark, table.marks.shown) or series.str.contains(",").any()):
            self._check_mark(series, table, mark, is_typed)
        if given.dtype == pl.String:
            self._check_signs(given, series, table)
        return values

    def _without_units(self, series: pl.Series, table: Table) -> tuple[pl.Series, Array]:
        """The cells without the units that this column takes, and the factor that brings each to the column's own."""
        text = cells.strings(series)
        text = text.set(text.str.contains(quantities.UNKNOWN).fill_null(False), None)
        bare, units = quantities.split_units(text, any_word=True)
        ratios = {
            unit: quantities.ratio(unit, self.unit) or quantities.ratio(unit, self.sign) for unit in units.unique()
        }
        factors = pl.Series([ratios[unit] for unit in units], dtype=pl.Float64)
        is_other = quantities.is_known(units) & factors.is_null() & (not self.takes_any_word)
        self._object_to_units(series, table, is_other.to_numpy())
        return bare.zip_with(factors.is_not_null() | is_other, text), factors.fill_null(1).to_numpy()

    def _check_signs(self, given: pl.Series, bare: pl.Series, table: Table) -> None:
        """`bare` holds the `given` cells without their units."""
        own = self.sign or (self.unit if self.unit and quantities.is_currency(self.unit) else None)
        if own and bare.str.contains(_SIGN).any():
            signs = quantities.currency_signs(bare)
            others = [sign for sign in signs.drop_nulls().unique() if not quantities.may_stand_for(sign, own)]
            self._object_to_units(given, table, signs.is_in(others).fill_null(False).to_numpy())

    def _object_to_units(self, series: pl.Series, table: Table, others: Array) -> None:
        if not others.any():
            return
        usual = f"the unit {quote(self.sign or self.unit)}" if self.unit or self.sign else "no unit"
        problem = f"but its numbers have {usual}."
        if not self.takes_any_unit:
            remedy = f"Convert it, or add --type {quote(self.name + '=number')} to ignore units."
            raise self._bad_cells(series, table, others, f"{problem} {remedy}")
        warn(f"{self._refuse(series, table, others, problem)} It is not converted.")

    def _without_words(self, text: pl.Series, table: Table) -> tuple[pl.Series, pl.Series]:
        """The cells without the words and codes that this column takes, and those in lower case, or null."""
        is_odd = pl.Series(cells.numbers(text, ".")[1])
        lower = text.str.to_lowercase()
        is_word = is_odd & (lower.is_in(self.words or []) | self.takes_any_word)
        is_code = is_odd & ~is_word & text.str.contains(quantities.CODE)
        if is_code.any():
            problem = "which is read as a code beside the numbers. If it is a mistake, fix the cell."
            warn(str(self._refuse(text, table, is_code.to_numpy(), problem)))
        taken = (is_word | is_code).fill_null(False)
        return text.set(taken, None), lower.set(~taken, None)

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
                self.word_slots = [*self.word_slots, (word, layout.add(self.gain))]
        if not len(present):
            return
        if not self.ranges:
            self.ranges = [(layout.add(self.gain, centre=_median(np.sort(present))), None, None)]
        slot = self.ranges[0][0]
        if not layout.scale[slot]:
            layout.scale[slot] = spread(present, layout.centre[slot])
        elif len(self.ranges) < MAX_RANGES and len(present) >= 20:
            self._follow(present[:: -(-len(present) // FOLLOWED_ROWS)], layout)

    def codes(self, values: Array) -> Array:
        return np.where(np.isnan(values), -1, values).clip(-(2.0**53), 2.0**53).astype(np.int64) % CODE_PRIME

    def _follow(self, present: Array, layout: Layout) -> None:
        """Add a range if the values sit far out on every scale so far, where asinh has flattened them."""
        middle = float(np.sort(present)[len(present) // 2])
        for slot, low, high in self.ranges:
            inside = low is None or high is None or low < middle < high
            if inside and abs(middle - layout.centre[slot]) < FAR * layout.scale[slot]:
                return
        reach = min(abs(middle - layout.centre[slot]) for slot, _, _ in self.ranges) / 2
        scale = spread(present, middle)
        if 0 < scale < reach / 5:
            slot = layout.add(self.gain, centre=middle, scale=scale)
            self.ranges = [*self.ranges, (slot, middle - reach, middle + reach)]

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        """All but the `ranges`, which `write_ranges` fills for all columns together."""
        if self.flag is not None:
            x[:, self.flag] = np.isnan(values) == self.flag_marks_gap
        for word, slot in self.word_slots:
            x[:, slot] = np.isnan(values) & (word_hashes(values) == word)

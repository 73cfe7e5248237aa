"""Telling a column's type from its cells. Every input's types are told here."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from driftsieve.core.errors import listing, quote
from driftsieve.data import cells, dates, images, quantities, sparse, times, vectors
from driftsieve.encoders.tags import are_tags

SAMPLE = 5000
NEARLY_ALL = 0.9
FEW_VALUES = 12
"""So few numbers among words ("1", "2", "3+") are categories."""
SOME_VALUES = 4
"""More numbers than this are a quantity beside a word for "unknown", and may be one if they share a unit."""
MOST_WORDS = 5
"""A column of numbers may repeat so many words, such as "refused" or "<0.1"."""
CODE_DIGITS, PADDED_SHARE = 4, 0.02
"""Values that all have the same number of digits, and at least so many, are codes if this share starts with a zero."""
RECENT_SECONDS = 6.3e8, 2.2e9
"""From 1990 to 2039. Numbers that all lie here, or a thousandfold multiple of it, may well be times since 1970."""
LEAST_COMPACT = 19_000_101
TRIED_CELLS = 30
"""dateutil is slow, so a column is tried as dates only if most of so many of its cells are."""
_DATE_NAME = re.compile(r"(?i)\b(?:date|fecha|dob|dt)\b|datum\b|^day$|\w (?:at|on)$")
_TIME_NAME = re.compile(r"(?i)time(?:stamp)?\b|\b(?:ts|epoch|unix|utc|created|updated|modified|when)\b")
_IMAGE_PATH = images.SUFFIX_PATTERN + "$"
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\S+"  # some scripts have no spaces


class Verdict(NamedTuple):
    kind: str | None
    """A column type, or `sparse`, `identifier` or `nested`; None if the column is empty."""
    doubt: str = ""
    """Why it is a close call, if it is one."""
    other: str = ""
    """The type that it would otherwise be."""


def infer_kind(series: pl.Series, name: str = "") -> str | None:
    return judge(series, name).kind


def judge(series: pl.Series, name: str = "") -> Verdict:
    """A column that is nearly all numbers or dates is taken as such, so that its odd cell is reported rather than
    turning the whole column into categories. Its `name` counts only in telling dates from other large numbers.
    """
    if series.dtype.is_float() and np.isnan(series.to_numpy()).all():
        return Verdict(None)
    if series.dtype == pl.Object:
        return Verdict("sparse" if sparse.width_of(series) else "image")
    if series.null_count() == len(series):
        return Verdict(None)
    if series.dtype != pl.String:
        return (series.dtype.is_numeric() and _of_numbered_days(series, name)) or _of_type(series)
    lines = cells.plain_lines(series)
    if lines and re.search(r"\d", lines):  # what the rest would find, far sooner
        return _of_numbered_days(series, name) or Verdict("number")
    text = cells.strings(series).drop_nulls()
    if not len(text):
        return Verdict(None)
    text = text.gather_every(-(-len(text) // SAMPLE))
    if text.str.to_lowercase().is_in(list(cells.BOOLEANS)).all():
        return Verdict("boolean")
    if _share(text.str.to_lowercase().str.contains(_IMAGE_PATH)) >= NEARLY_ALL:
        return Verdict("image")
    with_digits = text.filter(text.str.contains(r"[\d\[]"))
    if not len(with_digits) or quantities.are_names(with_digits).all():
        return Verdict(_of_words(text))
    if dates.iso_dates(text) is not None:
        return Verdict("date")
    if text.str.starts_with("[").all() and (lists := vectors.as_lists(text.head(200))).null_count() == 0:
        verdict = _of_lists(lists)
        if verdict.kind == "nested" and _are_ids(lists):
            return Verdict("tags")
        return verdict if verdict.kind != "nested" else Verdict(_of_words(text), "its lists differ in length", "vector")
    is_number = ~cells.numbers(text, ".")[1]
    if is_number.mean() < NEARLY_ALL and (moments := _of_moments(text)):
        return moments
    verdict = _of_numbers(text)
    return (verdict.kind == "number" and _of_numbered_days(text.filter(is_number), name)) or verdict


def phrases_among(moments: pl.Series) -> list[str]:
    """The texts without a digit that recur in a column of dates or times, other than those for "unknown"."""
    text = cells.strings(moments).drop_nulls()
    return repeated_words(text.filter(~text.str.contains(r"\d") & ~text.str.contains(quantities.UNKNOWN)))


def _of_moments(text: pl.Series) -> Verdict | None:
    """Dates or times of day, perhaps with a few stock phrases. Some of the dates may be numbers, but not most."""
    phrases = phrases_among(text)
    known = text.filter(~text.str.contains(quantities.UNKNOWN) & ~text.str.to_lowercase().is_in(phrases))
    if not known.str.contains(r"\d").any():
        return None

    def bad_share(cells: pl.Series) -> float:
        return min(dates.dates(cells, order)[1].mean() for order in (True, False))

    doubt = (f"it also holds {listing(phrases, 3)}", "category") if phrases else ()
    if times.clock_times(known)[1].mean() <= 1 - NEARLY_ALL:
        return Verdict("time", *doubt)
    tried = known.gather_every(-(-len(known) // TRIED_CELLS))
    if bad_share(tried) <= 0.5 and bad_share(dates.spelt_out(known)) <= 1 - NEARLY_ALL:
        return Verdict("date", *doubt)
    return None


def _of_numbered_days(numbers: pl.Series, name: str) -> Verdict | None:
    """20240131 shows what it is. A serial number or a time since 1970 is told from an amount by the column's name."""
    values = numbers.cast(pl.Float64, strict=False).to_numpy()[:SAMPLE]
    is_given = np.isfinite(values) & (values != 0)
    if 2 * (values >= dates.SERIAL_DAYS[0]).sum() <= is_given.sum():
        return None
    given = numbers.head(SAMPLE).filter(is_given)
    values = values[is_given]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip()
    if values.max() < LEAST_COMPACT and not _DATE_NAME.search(words):
        return None
    if _share(dates.are_compact(given)) >= (NEARLY_ALL if _DATE_NAME.search(words) else 0.99):
        return Verdict("date")
    seconds = values / dates.ticks_of(given)
    is_recent = ((RECENT_SECONDS[0] < seconds) & (seconds < RECENT_SECONDS[1])).all()
    is_serial = ((dates.SERIAL_DAYS[0] <= values) & (values < dates.SERIAL_DAYS[1])).all()
    if _DATE_NAME.search(words) and (is_serial or np.isfinite(seconds).mean() >= NEARLY_ALL):
        return Verdict("date")
    if is_recent and _TIME_NAME.search(words):
        return Verdict("date")
    return Verdict("number", "its values may be times since 1970", "date") if is_recent else None


def _share(marks: pl.Series) -> float:
    return int(marks.sum()) / max(len(marks), 1)


def _of_type(series: pl.Series) -> Verdict:
    if series.dtype == pl.Binary:
        is_pictured = any(map(images.has_signature, series.drop_nulls().head(50)))
        return Verdict("image" if is_pictured else "nested")
    if series.dtype.is_nested():
        verdict = _of_lists(lists := vectors.as_lists(series))
        is_listed = isinstance(series.dtype, pl.List | pl.Array)
        is_tagged = is_listed and verdict.kind == "nested" and (_are_ids(lists) if lists.count() else are_tags(series))
        return Verdict("tags") if is_tagged else verdict
    kinds: dict[object, str] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date", pl.Time: "time"}
    kinds |= {pl.Categorical: "category", pl.Enum: "category"}
    return Verdict(kinds.get(series.dtype.base_type(), "number"))


def _of_lists(lists: pl.Series) -> Verdict:
    lengths = lists.list.len().drop_nulls()
    if len(lengths) and not len(lengths := lengths.filter(lengths > 0)):
        return Verdict(None)
    return Verdict("vector" if len(lengths) and _share(lengths == lengths.mode()[0]) >= NEARLY_ALL else "nested")


def _are_ids(lists: pl.Series) -> bool:
    """Lists of whole numbers that differ in length are tags by their numbers."""
    return bool((lists.explode().drop_nulls() % 1 == 0).all()) and are_tags(lists)


def _of_words(text: pl.Series) -> str:
    if text.str.contains(r"[|;,\]}]").any() and are_tags(text):
        return "tags"
    distinct = text.n_unique()
    if _share(text.str.count_matches(_WORD)) >= 4 and distinct > min(len(text) / 2, 100):
        return "text"
    return "identifier" if len(text) >= 50 and distinct > 0.98 * len(text) else "category"


def repeated_words(odd: pl.Series) -> list[str]:
    """Among the cells of a number column that are no numbers, those that recur, and so are no typos."""
    odd = odd.str.to_lowercase()
    words = odd.filter(odd.is_duplicated()).unique().sort().to_list()
    return words if len(words) <= MOST_WORDS else []


def _of_numbers(text: pl.Series) -> Verdict:
    """For strings that are neither booleans, paths, lists nor times."""
    bare, units = quantities.split_units(text)
    is_odd, found = pl.Series(cells.numbers(bare, ".")[1]), units.drop_nulls()
    if len(found) and _share(quantities.is_known(found)) < 0.5 and (found.n_unique() > 1 or len(found) < len(text) / 2):
        is_odd, found = is_odd | units.is_not_null(), found.clear()  # such as 12A and 3rd
    numeric, odd = bare.filter(~is_odd), text.filter(is_odd)
    if not len(odd) and not len(found):
        return _of_digits(numeric, text)
    unknown = odd.str.contains(quantities.UNKNOWN)
    words, distinct = repeated_words(odd.filter(~unknown)), numeric.n_unique()
    strays = odd.filter(~unknown & ~odd.str.to_lowercase().is_in(words))
    is_plain = unknown.all() and quantities.is_known(found).all()
    if not distinct:
        return _of_named_numbers(odd.filter(~unknown), text)
    is_varied = distinct > max(len(numeric) / 2, 2) or (distinct > SOME_VALUES and not len(found))
    if distinct <= FEW_VALUES and not (is_plain and is_varied):
        is_close = is_plain and distinct > SOME_VALUES and found.n_unique() == 1
        return Verdict(_of_words(text), *((f"it holds only {distinct} quantities", "number") if is_close else ()))
    if len(strays) > (1 - NEARLY_ALL) * (len(numeric) + len(strays)):
        doubt = f"it holds {listing(strays.unique(maintain_order=True), 3)} among its numbers"
        return Verdict(_of_words(text), doubt if len(numeric) > len(strays) else "", "number-codes")
    has_magnitudes = found.is_in(quantities.MAGNITUDES).any() and len(found) < len(numeric)
    if has_magnitudes or not all(quantities.ratio(unit, found[0]) for unit in found.unique()):
        return Verdict(
            _of_words(text), f"its numbers have different units ({listing(found.unique().sort(), 4)})", "number"
        )
    verdict = _of_digits(numeric, text)
    if verdict.kind == "number" and len(odd):
        return Verdict("number", f"it also holds {listing(odd.unique(maintain_order=True), 3)}", "category")
    if verdict.kind == "number" and not is_plain:
        return Verdict("number", f"{quote(text[0])} is taken for a number and its unit", "category")
    return verdict


def _of_named_numbers(known: pl.Series, text: pl.Series) -> Verdict:
    """One word before whole numbers makes names (`Store 12`). Before fractions it may be a unit (`pH 7.2`)."""
    bare, words = quantities.split_units(known, any_word=True)
    is_shared = words.n_unique() == 1 and not words.null_count()
    if is_shared and bare.n_unique() > FEW_VALUES and bare.str.contains(r"\d[.,]\d").any():
        return Verdict(_of_words(text), f"{quote(known[0])} may be a number and its unit", "number")
    return Verdict(_of_words(text))


def _of_digits(numeric: pl.Series, text: pl.Series) -> Verdict:
    """Leading zeros belong to codes, such as postcodes, and also to numbers that were padded to one width."""
    padded = numeric.filter(numeric.str.contains(r"^0\d+$"))
    if not len(padded):
        return Verdict("number")
    lengths, doubt = numeric.str.len_chars(), f"{quote(padded[0])} starts with a zero"
    is_even = _share(lengths == len(padded[0])) >= NEARLY_ALL
    is_rare = len(padded) < PADDED_SHARE * len(numeric) or (len(padded) == 1 and not is_even)
    is_few = numeric.n_unique() <= FEW_VALUES
    if is_rare or not (is_few or (is_even and len(padded[0]) >= CODE_DIGITS)):
        return Verdict("number", doubt, "category")
    return Verdict(_of_words(text), "" if is_few else doubt, "number")

"""Telling a column's type from its cells."""

import re

import polars as pl

from driftsieve.data import cells, images, sparse

SAMPLE = 5000
NEARLY_ALL = 0.9
_IMAGE_PATH = "(?:" + "|".join(map(re.escape, images.SUFFIXES)) + ")$"
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\S+"  # some scripts have no spaces


def infer_kind(series: pl.Series) -> str | None:
    """`number`, `date`, `boolean`, `category`, `image`, `text`, `sparse`, `identifier` or `nested`; None if empty.

    A column that is nearly all numbers or dates is taken as such, so that its odd cell is reported rather than
    turning the whole column into categories.
    """
    if series.dtype in (pl.Object, pl.Binary):
        return "sparse" if sparse.width_of(series) else "image"
    if series.dtype.is_nested():
        return "nested"
    if series.dtype.is_float():
        series = series.fill_nan(None)
    if series.null_count() == len(series):
        return None
    if series.dtype == pl.Boolean:
        return "boolean"
    if series.dtype in (pl.Date, pl.Datetime):
        return "date"
    if series.dtype in (pl.Categorical, pl.Enum):
        return "category"
    if series.dtype != pl.String:
        return "number"
    text = cells.strings(series).drop_nulls()
    if not len(text):
        return None
    text = text.gather_every(-(-len(text) // SAMPLE))
    if text.str.to_lowercase().is_in(list(cells.BOOLEANS)).all():
        return "boolean"
    if text.str.to_lowercase().str.contains(_IMAGE_PATH).mean() >= NEARLY_ALL:  # type: ignore[operator]
        return "image"
    distinct = text.n_unique()
    unreadable = cells.numbers(text, ".")[1]
    is_code = text.str.contains(r"^0\d+$").any()
    # A few words among a few numbers ("1", "2", "3+") are categories.
    if not is_code and (not unreadable.any() or (unreadable.mean() <= 1 - NEARLY_ALL and distinct > 12)):
        return "number"
    if min(cells.dates(text, day_first)[1].mean() for day_first in (True, False)) <= 1 - NEARLY_ALL:
        return "date"
    if text.str.count_matches(_WORD).mean() >= 4 and distinct > min(len(text) / 2, 100):  # type: ignore[operator]
        return "text"
    return "identifier" if len(text) >= 50 and distinct > 0.98 * len(text) else "category"

"""Cells that hold a list of numbers."""

import polars as pl

_LIST = r"^\[[^\[\]{}]*\]$"


def as_lists(series: pl.Series) -> pl.Series:
    """Lists of floats, with null for a cell that is none. Strings may spell them as JSON, Python or NumPy does."""
    if isinstance(series.dtype, pl.List | pl.Array):
        inner = series.dtype.inner
        if inner.is_numeric() or inner in (pl.Boolean, pl.Null):
            return series.cast(pl.List(pl.Float64))
    if series.dtype != pl.String:
        return pl.Series([None] * len(series), dtype=pl.List(pl.Float64))
    cell = pl.first().str.strip_chars()
    items = cell.str.replace_all(r"null|None", "NaN").str.extract_all(r'[^\s,"\[\]]+')
    values = items.cast(pl.List(pl.Float64), strict=False)
    is_list = cell.str.contains(_LIST) & (values.list.drop_nulls().list.len() == items.list.len())
    return series.to_frame().select(pl.when(is_list).then(values)).to_series()

"""Types of Arrow and Parquet that polars takes in but cannot compute with."""

import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import polars as pl

from driftsieve.core.errors import InputError

_ANY_ZONE, _SETTING = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR", threading.RLock()
HUGGING_FACE = "huggingface"
"""The key under which a data set's features are described, in the metadata of Arrow and Parquet."""
_NUMBERS = ("int", "uint", "float", "double")
_PERIODS = {
    "Q-DEC": (3, "mo", 0), "M": (1, "mo", 0), "W-SUN": (7, "d", -10), "D": (1, "d", 0), "h": (1, "h", 0),
    "min": (1, "m", 0), "s": (1, "s", 0),
}  # fmt: skip
"""pandas stores a period as its ordinal. By frequency: its length, the unit, and where ordinal 0 starts."""


@contextmanager
def any_zone() -> Iterator[None]:
    """Without this, polars panics on a zone such as +05:30, and it has no argument for the purpose."""
    with _SETTING:
        was_set = _ANY_ZONE in os.environ
        os.environ.setdefault(_ANY_ZONE, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[_ANY_ZONE]


def _castable(table: Any) -> Any:
    """polars has no 256-bit decimals, and would take a dictionary of numbers for numbers and not for categories."""
    if not hasattr(table, "set_column"):  # another library's table
        return table
    pa = import_module("pyarrow")
    for position, field in enumerate(table.schema):
        if pa.types.is_decimal256(field.type):
            table = table.set_column(position, field.name, table.column(position).cast(pa.float64()))
        elif pa.types.is_dictionary(field.type) and str(field.type.value_type).startswith(_NUMBERS):
            names = table.column(position).cast(pa.string()).dictionary_encode()
            table = table.set_column(position, field.name, names)
    return table


def as_frame(table: Any) -> pl.DataFrame:
    try:
        with any_zone():
            frame = pl.DataFrame(_castable(table))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"A column's type cannot be read ({reason}). Cast it to numbers or strings.") from None
    metadata = getattr(table.schema, "metadata", None) or {}
    return without_missing_labels(frame, metadata.get(HUGGING_FACE.encode()))


def without_missing_labels(frame: pl.DataFrame, described: str | bytes | None) -> pl.DataFrame:
    """Hugging Face marks a row without a label by -1 in a column of the type ClassLabel."""
    features = json.loads(described or "{}").get("info", {}).get("features") or {}
    labels = [
        name for name, about in features.items() if isinstance(about, dict) and about.get("_type") == "ClassLabel"
    ]
    return frame.with_columns(
        pl.when(frame[name] != -1).then(frame[name]).alias(name)
        for name in labels
        if name in frame and frame[name].dtype.is_signed_integer()
    )


def plain(cells: pl.Series) -> pl.Series:
    """An extension type as what it stores, a period as its start, and times at a fixed offset in ISO 8601."""
    kind: Any = cells.dtype
    if hasattr(kind, "ext_name"):
        cells = cells.ext.storage()
        return _started(cells, json.loads(kind.ext_metadata())["freq"]) if kind.ext_name() == "pandas.period" else cells
    if offset := re.fullmatch(r"([-+])(\d\d):?(\d\d)", getattr(kind, "time_zone", None) or ""):
        utc = cells.to_physical().cast(pl.Datetime(kind.time_unit))
        return utc.dt.offset_by(f"{offset[1].strip('+')}{offset[2]}h{offset[3]}m").dt.strftime("%FT%T%.f") + offset[0]
    return cells


def _started(ordinals: pl.Series, frequency: str) -> pl.Series:
    """A year is its number, as it is in a frame."""
    if frequency not in _PERIODS:
        return ordinals + 1970 * frequency.startswith(("Y", "A"))
    length, unit, start = _PERIODS[frequency]
    since = pl.lit((ordinals * length + start).cast(pl.String) + unit)
    return pl.select(pl.datetime(1970, 1, 1).dt.offset_by(since)).to_series()

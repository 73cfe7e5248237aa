"""Typed and nested values as flat polars columns, so that a column means the same however it was stored."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError, quote
from driftsieve.data import arrow
from driftsieve.data.cells import spelt
from driftsieve.data.images import is_image
from driftsieve.data.limits import check_width
from driftsieve.data.table import check_names, fold
from driftsieve.data.values import is_gap

MAX_DEPTH = 32
"""An object deeper than this stays whole."""
SHORT_COLUMN = 1000
"""Up to this length, polars takes texts sooner from a list than from Arrow."""
_FLOAT, _INTEGER = np.dtype(np.float64), np.dtype(np.int64)
_STORED_FILE = {"bytes", "path"}
"""The fields in which Hugging Face data sets hold an image."""


def stored_file(value: Any) -> Any:
    """The bytes or the path of an image in a Hugging Face data set. Any other value is itself."""
    return value["bytes"] or value["path"] if isinstance(value, dict) and value.keys() == _STORED_FILE else value


def column_name(name: Any) -> str:
    """pandas gives the parts of a name with several levels now as NumPy's numbers and now as Python's."""
    if isinstance(name, tuple):
        name = tuple(part.item() if isinstance(part, np.generic) else part for part in name)
    return str(name)


def flat_record(record: Mapping[Any, Any], place: str, intact: Collection[str] = ()) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`. The objects whose folded names are `intact` stay whole."""
    flat: dict[str, Any] = {}

    def add(prefix: str, values: Mapping[Any, Any], depth: int) -> None:
        for key, value in values.items():
            name = f"{prefix}{key}"
            value = stored_file(value)
            if isinstance(value, dict) and depth < MAX_DEPTH and fold(name) not in intact:
                add(name + ".", value, depth + 1)
            elif name in flat:
                raise InputError(f"{place}: two keys give the column {quote(name)}. Rename one.")
            else:
                flat[name] = value

    add("", record, 0)
    return flat


def without_empty_parents(columns: dict[str, pl.Series], intact: Collection[str] = ()) -> dict[str, pl.Series]:
    """A key that is null in some records and an object in others gives only the object's columns."""
    parents = {name[:end] for name in columns for end, letter in enumerate(name) if letter == "."}
    return {
        name: cells
        for name, cells in columns.items()
        if name not in parents or cells.null_count() < len(cells) or fold(name) in intact
    }


def from_records(records: Sequence[Mapping[Any, Any]]) -> dict[str, pl.Series]:
    rows = [flat_record(record, f"the data, row {row}") for row, record in enumerate(records)]
    names = dict.fromkeys(name for row in rows for name in row)
    check_width(len(names), "the data")
    return without_empty_parents({name: _from_objects([row.get(name) for row in rows]) for name in names})


def flat_columns(columns: Iterable[tuple[Any, Any]], source: str) -> dict[str, pl.Series]:
    """From names and their values: series of polars or pandas, arrays or lists. Structs become dotted columns."""
    flat = [part for name, values in columns for part in _flat(column_name(name), values)]
    check_width(len(flat), source)
    check_names([name for name, _ in flat], source)
    return dict(flat)


def _common(values: Any) -> pl.Series | None:
    """What `series` gives, far sooner, for the usual numbers, and for texts with NaN or None for gaps."""
    if isinstance(values, pl.Series):
        return values if isinstance(values.dtype, (pl.Float64, pl.Int64, pl.String)) else None
    if isinstance(values, list | tuple):
        cells = values
    elif (dtype := values.dtype) is _FLOAT or dtype is _INTEGER:
        return pl.Series(np.array(getattr(values, "values", values))) if _is_plain(values) else None
    elif getattr(dtype, "storage", None) == "pyarrow" and dtype.name == "str":
        texts = values.array.__arrow_array__()
        return pl.Series(texts if len(texts) > SHORT_COLUMN else texts.to_pylist(), dtype=pl.String)
    elif dtype.name in ("object", "str") and _is_plain(values):
        cells = values.tolist()
    else:
        return None
    kinds = set(map(type, cells))
    if float in kinds and str in kinds:
        cells = [None if type(cell) is float and cell != cell else cell for cell in cells]
        kinds = set(map(type, cells))
    return pl.Series(cells, dtype=pl.String) if kinds - {type(None)} == {str} else None


def _is_plain(values: Any) -> bool:
    return values.ndim == 1 and not isinstance(values, np.ma.MaskedArray)


def _flat(name: str, values: Any) -> list[tuple[str, pl.Series]]:
    if (common := _common(values)) is not None:
        return [(name, common)]
    values = arrow.plain(values) if isinstance(values, pl.Series) else values
    if hasattr(values, "iloc") and str(values.dtype).endswith("_view[pyarrow]"):
        values = list(values)  # pandas makes no array of such strings if they have gaps
    if isinstance(values, pl.Series) and isinstance(values.dtype, pl.Struct):
        if set(values.struct.fields) != _STORED_FILE:
            return [part for field in values.struct.fields for part in _flat(f"{name}.{field}", values.struct[field])]
        return [(name, _from_objects(list(map(stored_file, values.to_list()))))]
    if isinstance(values, list | tuple) or (not isinstance(values, pl.Series) and values.dtype.kind in "OV"):
        cells = values if isinstance(values, list | tuple) else np.asarray(values, dtype=object).tolist()
        if any(isinstance(cell, dict) for cell in cells):
            return list(from_records([{name: cell} for cell in cells]).items())
    return [(name, series(values))]


def series(values: Any) -> pl.Series:
    """One column. This does not need pyarrow, as polars' own conversion from pandas does."""
    if isinstance(values, pl.Series):
        return _from_objects(values.to_list()) if values.dtype == pl.Object else _decoded(values)
    if isinstance(values, list | tuple):
        return _from_objects(values)
    if getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "tz", None) is not None:
        return _zoned(values)
    if str(values.dtype).startswith(("category", "dictionary<")):
        return spelt(_from_objects(list(values))).cast(pl.Categorical)
    if np.ma.is_masked(values):
        return _from_objects(values.tolist())
    is_masked = getattr(values.dtype, "kind", "") in "iu" and not isinstance(values.dtype, np.dtype)
    array = np.asarray(values.astype(object) if is_masked else values)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if array.ndim > 1:
        return _from_objects(list(array))
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(np.float64 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")))
    return _from_objects(array.tolist())


def _zoned(values: Any) -> pl.Series:
    """From a pandas series. A zone that polars does not know goes as each cell's offset."""
    instants = np.asarray(values.dt.tz_convert("UTC").dt.tz_localize(None).astype("datetime64[us]"))
    with suppress(pl.exceptions.PolarsError):
        return pl.Series(instants).dt.replace_time_zone("UTC").dt.convert_time_zone(str(values.dt.tz))
    return pl.Series([None if is_gap(cell) else cell.isoformat() for cell in values], dtype=pl.String)


def _decoded(cells: pl.Series) -> pl.Series:
    """Some writers store text as plain bytes."""
    if cells.dtype == pl.Binary:
        with suppress(pl.exceptions.PolarsError):
            texts = cells.cast(pl.String)
            return cells if texts.str.contains(r"\x00|^P[1-6]\s+[\d#]").any() else texts
    return cells


def _is_vector(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return cell.ndim == 1 and cell.dtype.kind in "biuf"
    return isinstance(cell, list | tuple) and all(part is None or isinstance(part, Real) for part in cell)


def _from_objects(values: Sequence[Any]) -> pl.Series:
    def plain(cell: Any) -> Any:
        if isinstance(cell, np.datetime64 | np.timedelta64):
            cell = cell.astype(f"{cell.dtype.kind}8[us]")
        return None if is_gap(cell) else cell.item() if isinstance(cell, np.generic) else cell

    cells = [cell if type(cell) in (str, int) else plain(cell) for cell in values]
    kinds = {type(cell) for cell in cells} - {type(None)}
    present = [cell for cell in cells if cell is not None]

    def all_are(kind: Any) -> bool:
        return all(issubclass(own, kind) for own in kinds)

    def converted(convert: Any, dtype: Any) -> pl.Series:
        return pl.Series([None if cell is None else convert(cell) for cell in cells], dtype=dtype)

    if kinds == {bytes}:
        return _decoded(pl.Series(cells, dtype=pl.Binary))
    if bytes in kinds or any(map(is_image, present[:100])):
        return pl.Series(cells, dtype=pl.Object)
    if kinds in ({bool}, {datetime.date}) or (kinds == {int} and -(2**63) <= min(present) <= max(present) < 2**63):
        return pl.Series(cells)
    if all_are(Real | Decimal):
        return converted(float, pl.Float64)
    if all_are(datetime.timedelta):
        return converted(lambda cell: cell // datetime.timedelta(microseconds=1), pl.Int64).cast(pl.Duration("us"))
    zones = {getattr(cell.tzinfo, "key", None) for cell in present} if all_are(datetime.datetime) else set()
    if len(zones) == 1 and (zone := zones.pop()):
        instants = converted(lambda cell: round(cell.timestamp() * 1e6), pl.Int64)
        return instants.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(str(zone))
    if all(map(_is_vector, present)):
        return converted(lambda cell: pl.Series(np.asarray(cell, np.float64)), pl.List(pl.Float64))
    if all_are(list | set | np.ndarray):
        return converted(lambda cell: list(map(str, cell)), pl.List(pl.String))
    return converted(str, pl.String)

"""Tables from objects in memory."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError, listing
from driftsieve.data import arrow, sparse
from driftsieve.data.images import is_image
from driftsieve.data.limits import check_cells, check_width
from driftsieve.data.table import Table
from driftsieve.data.typed import flat_columns, from_records, series, stored_file
from driftsieve.data.values import as_labels, is_gap

TEXT_COLUMN = "text"
SOURCE = "the data"


def _checked(columns: dict[str, pl.Series], length: int, **details: Any) -> Table:
    for name, cells in columns.items():
        check_cells(name, cells, details.get("source", SOURCE))
    return Table(columns, np.arange(length), **details)


def from_columns(names: Sequence[Any], columns: Iterable[Any], length: int, **details: Any) -> Table:
    source = details.get("source", SOURCE)
    check_width(len(names), source)
    return _checked(flat_columns(zip(names, columns, strict=True), source), length, **details)


def from_items(items: Sequence[Any]) -> Table:
    """A table of one column, from images, paths of images, or texts."""
    if all(isinstance(item, str) or is_gap(item) for item in items):
        name, cells = TEXT_COLUMN, pl.Series([None if is_gap(item) else item for item in items], dtype=pl.String)
    else:
        name, cells = "image", pl.Series(list(items), dtype=pl.Object)
    return _checked({name: cells}, len(items), positional=True)


def _unwrapped(data: Any) -> Any:
    """A polars frame for Arrow's tables and Hugging Face's data sets, and a list for any sequence of one dimension."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, Mapping):
        if any(hasattr(part, "column_names") for part in data.values()):
            raise InputError(f"The data hold the splits {listing(data)}. Give one of them.")
        return data
    if hasattr(data, "with_format") and hasattr(data, "num_rows"):
        data = data.with_format("arrow")[:]
    if hasattr(data, "schema") and hasattr(data, "__arrow_c_stream__") and not hasattr(data, "iloc"):
        return arrow.as_frame(data)
    if hasattr(data, "to_pylist"):
        return data.to_pylist()
    if isinstance(data, pl.Series) or getattr(data, "ndim", 0) == 1:
        if getattr(getattr(data, "dtype", None), "names", None):
            return {name: data[name] for name in data.dtype.names}
        return data.to_list() if hasattr(data, "to_list") else data.tolist() if isinstance(data, np.ndarray) else data
    is_plain = isinstance(data, Iterable) and not any(hasattr(data, trait) for trait in ("shape", "__array__"))
    return list(data) if is_plain and not isinstance(data, str | bytes | set) else data


def _from_mapping(data: Mapping[Any, Any]) -> Table:
    """A value that is no sequence stands for a whole column."""

    def column(values: Any) -> Any:
        if isinstance(values, pl.Series | np.ndarray) or hasattr(values, "iloc"):
            return values
        if type(values).__module__.startswith("pandas") and hasattr(values, "dtype"):  # an index or a bare array
            return import_module("pandas").Series(values)
        return np.asarray(values) if hasattr(values, "shape") and values.shape else _unwrapped(values)

    columns = list(map(column, data.values()))
    is_sequence = [isinstance(values, list) or bool(getattr(values, "shape", ())) for values in columns]
    lengths = {len(values) for values, own in zip(columns, is_sequence, strict=True) if own} or {1}
    if len(lengths) > 1:
        raise InputError(f"The columns have different lengths: {listing(sorted(lengths))}. Give a value for each row.")
    length = lengths.pop()
    whole = (values if own else [values] * length for values, own in zip(columns, is_sequence, strict=True))
    return from_columns(list(data), whole, length)


def as_table(data: Any) -> Table:
    """A frame, an Arrow table, a dict of columns, a sequence of dicts, texts or images, or anything like an array."""
    data = _unwrapped(data)
    data = list(map(stored_file, data)) if isinstance(data, list) else data
    if isinstance(data, list) and any(isinstance(item, str | bytes) or is_image(item) for item in data[:100]):
        return from_items(data)
    if getattr(data, "ndim", 0) in (3, 4):
        return from_items(list(np.asarray(data)))
    if hasattr(data, "toarray"):
        if data.shape[-1] <= sparse.MOST_DENSE_COLUMNS or data.dtype.kind == "c" or not data.shape[0]:
            return from_array(data.toarray())
        return _checked({sparse.COLUMN: sparse.as_column(data)}, data.shape[0], positional=True)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list) and data and all(isinstance(item, Mapping) for item in data):
        return _checked(from_records(data), len(data), records=True)
    if isinstance(data, pl.DataFrame):
        return from_columns(data.columns, data.get_columns(), len(data))
    if hasattr(data, "iloc") and data.ndim == 2:
        unnamed = list(data.columns) == list(range(data.shape[1]))
        names = [f"x{name}" if unnamed else name for name in data.columns]
        columns = (cells for _, cells in data.items())
        return from_columns(names, columns, len(data), positional=unnamed, numbered=unnamed)
    return from_array(data)


def from_array(data: Any, **details: Any) -> Table:
    array = np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asarray(data)
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D array of rows and columns, but its shape is {array.shape}. "
            "Reshape your data with reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        )
    if not array.shape[1]:
        raise InputError(f"Found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    names = [f"x{index}" for index in range(array.shape[1])]
    rows = len(array)
    columns: Iterable[Any] = array.T
    if array.dtype.kind in "biuf":  # a slice of a series takes a fifth of the time of a new one
        cells = series(array.ravel("F"))
        columns = (cells.slice(index * rows, rows) for index in range(len(names)))
    return from_columns(names, columns, rows, positional=True, **details)


def _is_numeric(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuf"


def labels_of(y: Any, n_rows: int) -> list[Any]:
    """Labels from any sequence, with the errors that scikit-learn expects."""
    if y is None:
        raise InputError("StreamClassifier requires y to be passed, but the target y is None.")
    if not hasattr(y, "shape") and not hasattr(y, "__array__"):
        y = _unwrapped(y)
    y = y.to_pylist() if hasattr(y, "to_pylist") else y
    if not isinstance(y, list | tuple) and not hasattr(y, "to_list"):
        y = np.asarray(y)
    values = y.to_list() if hasattr(y, "to_list") else y.tolist() if _is_numeric(y) else list(y)
    if values and all(isinstance(value, list | np.ndarray) and len(value) == 1 for value in values):
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        values = [value[0] for value in values]
    if len(values) != n_rows:
        raise InputError(f"Found inconsistent numbers of samples: {n_rows} rows but {len(values)} labels.")
    labels = as_labels(values)
    distinct = {label for label in labels if isinstance(label, float)}
    if any(np.isinf(label) for label in distinct):
        raise InputError("Input y contains infinity, which is no label.")
    if sum(not label.is_integer() for label in distinct) > max(n_rows // 2, 5):
        raise InputError(
            "Unknown label type: continuous. The labels look like measurements; put them in classes first."
        )
    return labels


def with_extras(table: Table, weight: Any, source: Any) -> Table:
    """With a weight and a source for each row, either of which may be None, or one value for all rows."""
    extras = {}
    for role, values in (("weight", weight), ("source", source)):
        if values is not None:
            array = np.asarray(values).astype(object) if role == "weight" else np.asarray(values, object)
            if array.ndim and array.shape != (len(table),):
                raise InputError(f"There are {len(table)} rows, but the {role}s have the shape {array.shape}.")
            cells = as_labels(np.broadcast_to(array, len(table)).tolist())
            is_number = role == "weight" and all(isinstance(cell, int | float) for cell in cells)
            texts = (None if cell is None else str(cell) for cell in cells)
            extras[role] = pl.Series(np.array(cells, float)) if is_number else pl.Series(list(texts), dtype=pl.String)
    return replace(table, extras=extras) if extras else table


def as_polars(columns: dict[str, list[Any]]) -> pl.DataFrame:
    """A column of mixed types keeps its Python objects."""

    def series(name: str, values: list[Any]) -> pl.Series:
        kinds = set(map(type, values)) - {type(None)}
        return pl.Series(name, values, pl.Object if len(kinds) > 1 or tuple in kinds else None)

    return pl.DataFrame([series(name, values) for name, values in columns.items()])

"""Tables from objects in memory."""

import datetime
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError
from driftsieve.data import sparse
from driftsieve.data.images import is_image
from driftsieve.data.table import Table, as_labels, check_names, is_gap

TEXT_COLUMN = "text"


def _series(values: Any) -> pl.Series:
    """One column, from an array or a pandas series. This does not need pyarrow, as polars' own conversion does."""
    if hasattr(values, "dt") and getattr(values.dt, "tz", None) is not None:
        values = values.dt.tz_localize(None)
    if not isinstance(values, np.ndarray) and str(values.dtype) == "category":
        return _series(values.astype(object)).cast(pl.String).cast(pl.Categorical)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series(array.astype(np.float64) if array.dtype.kind == "f" else array)
    if array.dtype == object and any(map(is_image, array[:100])):
        return pl.Series([None if is_gap(cell) else cell for cell in array], dtype=pl.Object)
    cells = [None if is_gap(cell) else cell.item() if isinstance(cell, np.generic) else cell for cell in array.tolist()]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {bool} or kinds == {datetime.date}:
        return pl.Series(cells)
    if all(issubclass(kind, Real) for kind in kinds):
        return pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    if any(issubclass(kind, dict | list | set | np.ndarray) for kind in kinds):
        raise TypeError("Each cell of the argument must be a string, a number, a boolean or a date.")
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def from_columns(names: Sequence[str], columns: Sequence[pl.Series], length: int, **details: Any) -> Table:
    check_names(names, details.get("source", "the data"))
    return Table(dict(zip(names, columns, strict=True)), np.arange(length), **details)


def from_items(items: Sequence[Any]) -> Table:
    """A table of one column, from images, paths of images, or texts."""
    if all(isinstance(item, str) or is_gap(item) for item in items):
        name, cells = TEXT_COLUMN, pl.Series([None if is_gap(item) else item for item in items], dtype=pl.String)
    else:
        name, cells = "image", pl.Series(list(items), dtype=pl.Object)
    return from_columns([name], [cells], len(items), positional=True)


def as_table(data: Any) -> Table:
    """A pandas or polars frame, a dict of columns, a list of dicts, texts or images, or anything like an array."""
    if isinstance(data, pl.Series) or getattr(data, "ndim", 0) == 1:
        data = data.to_list() if hasattr(data, "to_list") else data.tolist() if isinstance(data, np.ndarray) else data
    if isinstance(data, list | tuple) and any(isinstance(item, str | bytes) or is_image(item) for item in data[:100]):
        return from_items(data)
    if getattr(data, "ndim", 0) in (3, 4):
        return from_items(list(np.asarray(data)))
    if hasattr(data, "toarray"):
        if data.shape[-1] <= sparse.MOST_DENSE_COLUMNS or data.dtype.kind == "c" or not data.shape[0]:
            return from_array(data.toarray())
        return from_columns([sparse.COLUMN], [sparse.as_column(data)], data.shape[0], positional=True)
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict)):
        data = pl.DataFrame(data, strict=False, infer_schema_length=None)
    if isinstance(data, pl.DataFrame):
        return from_columns(data.columns, data.get_columns(), len(data))
    if hasattr(data, "iloc") and data.ndim == 2:
        unnamed = list(data.columns) == list(range(data.shape[1]))
        names = [f"x{name}" if unnamed else str(name) for name in data.columns]
        return from_columns(names, [_series(cells) for _, cells in data.items()], len(data), positional=unnamed)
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
    return from_columns(
        names, [_series(cells) for cells in np.asfortranarray(array).T], len(array), positional=True, **details
    )


def _is_numeric(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuf"


def labels_of(y: Any, n_rows: int) -> list[Any]:
    """Labels from any sequence, with the errors that scikit-learn expects."""
    if y is None:
        raise InputError("StreamClassifier requires y to be passed, but the target y is None.")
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

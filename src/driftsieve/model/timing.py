"""Reading the column that says when each row is from. It may be an input of the model too, or be ignored."""

from dataclasses import asdict
from typing import Any

import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote, warn
from driftsieve.data.cells import numbers
from driftsieve.data.table import Table, fold
from driftsieve.encoders.dates import Date
from driftsieve.encoders.inference import infer_kind
from driftsieve.encoders.number import Number
from driftsieve.model.model import Model


def has_times(model: Model, table: Table) -> bool:
    return bool(model.settings.time and table.find(model.settings.time))


def untimed_columns(model: Model) -> list[str]:
    """The model's inputs without the time column, which alone does not make a row, unless there is no other."""
    names, time = list(model.encoder.columns), model.settings.time
    return ([name for name in names if fold(name) != fold(time)] or names) if time else names


def _cells(model: Model, table: Table) -> pl.Series:
    return table.column(model.settings.time or "", "time column")


def _column(model: Model) -> Number:
    """The model's own column if it has one, so that both read a cell alike."""
    name, timeline = model.settings.time or "", model.monitor.timeline
    kind = Date if timeline.is_date else Number
    own = next((column for key, column in model.encoder.columns.items() if fold(key) == fold(name)), None)
    if isinstance(own, Number) and own.kind == kind.kind:
        return own
    fields: dict[str, Any] = timeline.format | {"name": name, "gain": 1.0}
    column = kind(**fields)
    column.decimal = model.settings.decimal or column.decimal
    if isinstance(column, Date):
        column.day_first = {"date-dmy": True, "date-mdy": False}.get(_declared(model), column.day_first)
    return column


def _declared(model: Model) -> str:
    return {fold(name): kind for name, kind in model.settings.types.items()}.get(fold(model.settings.time or ""), "")


def times_of(model: Model, table: Table) -> Array:
    """Numbers, or seconds since 1970, with NaN for a gap."""
    return _column(model).read(_cells(model, table), table)


def times_to_learn(model: Model, table: Table) -> Array | None:
    """`times_of` rows that will be learnt. They settle whether times are dates or numbers, and how they are spelt."""
    timeline = model.monitor.timeline
    if not model.settings.time:
        return None
    if timeline.is_date is not None and not has_times(model, table):
        warn(f"{table.source} lacks the time column {quote(model.settings.time)}, so its rows are not dated.")
        return None
    series = _cells(model, table)
    if timeline.is_date is None:
        if not (kind := _declared(model) or infer_kind(series, model.settings.time)):
            return times_of(model, table)
        if not kind.startswith("date") and numbers(series, ".")[1].sum() > series.count() / 2:
            raise InputError(
                f"{table.source}: the time column {quote(model.settings.time)} holds neither dates nor numbers. "
                "Write times as 2024-01-31 or 2024-01-31 18:30, or name another column."
            )
        timeline.is_date = kind.startswith("date")
    (column := _column(model)).fix_format(series, table)
    timeline.format = asdict(column)
    return column.read(series, table)

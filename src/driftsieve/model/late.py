"""Labels that come after their rows were predicted: keeping those rows, and joining the labels to them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, listing, quote
from driftsieve.core.labels import canonical
from driftsieve.data.cells import Marks
from driftsieve.data.table import Table, fold
from driftsieve.data.values import as_ids
from driftsieve.encoders.media import media_items
from driftsieve.encoders.number import word_hashes
from driftsieve.encoders.parsed import Cells
from driftsieve.history.hashes import hashed
from driftsieve.history.segments import HASHED
from driftsieve.model.learning import Tally
from driftsieve.model.model import Model
from driftsieve.model.predicted import with_predictions
from driftsieve.model.timing import has_times, times_of, untimed_columns
from driftsieve.store.tracked import Tracked, TrackedRows

KEPT_SCORES = 10
TRACKED_ROWS, TRACKED_CELLS = 200_000, 20_000_000
"""The default bounds of the store, of which the lower holds. It takes about 25 bytes a cell."""


def tracking_limit(model: Model) -> int:
    width = sum(getattr(column, "width", 1) for column in model.encoder.columns.values())
    return model.settings.track_rows or min(TRACKED_ROWS, max(TRACKED_CELLS // width, 1))


def _stored_cells(model: Model, table: Table, cells: Cells) -> dict[str, list[Any]]:
    """As they were understood, so that they do not depend on the habits of the file that they came in."""
    inputs, found = model.encoder.matched(model.inputs(table)), dict[str, list[Any]]()
    for name, kind in model.encoder.kinds.items():
        if kind in ("image", "sparse"):
            items = media_items(inputs.column(name), table, "image")
            if not all(item is None or isinstance(item, Path) for item in items):
                raise InputError(f"Column {quote(name)} cannot be tracked, since it holds neither values nor paths.")
            found[name] = [item and str(item.resolve()) for item in items]
        elif kind == "vector":
            found[name] = [row["data"].tolist() if row["digest"] else None for row in cells.values[name]]
        elif kind in ("text", None):
            if inputs.find(name) and not inputs.column(name).dtype.is_nested():
                found[name] = [None if cell is None else str(cell) for cell in inputs.column(name).to_list()]
        elif name in cells.values:
            found[name] = _listed(values := cells.values[name])
            if kind == "number":  # a word or code among the numbers stays as it was typed
                gaps = np.flatnonzero(np.isnan(values))
                for row in gaps[word_hashes(values[gaps]) > 0].tolist():
                    found[name][row] = inputs.column(name)[row]
    time = model.settings.time or ""
    if has_times(model, table) and model.monitor.timeline.is_date is not None and fold(time) not in map(fold, found):
        found[time] = _listed(times_of(model, table))
    return found


def _listed(values: Array) -> list[Any]:
    return values.tolist() if values.dtype == object else pl.Series(values, nan_to_null=True).to_list()


def as_tracked(
    model: Model, table: Table, cells: Cells, ids: Sequence[Any], scores: Array, guesses: Array
) -> list[Tracked]:
    """The rows that have an id and can be read. `scores` are the model's probabilities."""
    columns, labels = _stored_cells(model, table, cells), [str(label) for label in model.classes.labels]
    scores = scores / model.class_weights()
    scores /= scores.sum(1, keepdims=True)
    likeliest = np.argsort(-scores, axis=1)[:, :KEPT_SCORES]
    shares = np.take_along_axis(scores, likeliest, 1).round(6).tolist()
    content, broken = cells.hashes().tolist(), cells.broken
    # The other columns are not kept, but `forget --where` must find the rows by them.
    others = hashed(table, (name for name in table.columns if name not in columns))
    columns |= {name: hashes.to_list() for name, hashes in others.items()}
    return [
        Tracked(
            canonical(name),
            content[row],
            {column: values[row] for column, values in columns.items()},
            labels[guesses[row]],
            {labels[index]: share for index, share in zip(likeliest[row].tolist(), shares[row], strict=True)},
        )
        for row, name in enumerate(ids)
        if name not in ("", None) and not broken[row]
    ]


def has_only_labels(model: Model, table: Table) -> bool:
    """Whether a table holds none of the model's inputs, but for its time column."""
    if not model.is_fitted or table.positional:
        return False
    return not any(map(model.inputs(table).find, untimed_columns(model)))


def with_plain_names(model: Model, table: Table) -> Table:
    """In a table of labels alone, `id` and `label` serve for the model's own names of those columns."""
    if not has_only_labels(model, table):
        return table
    if table.find("id") and table.own_ids is None and not table.find(model.settings.id or ""):
        table = replace(table, own_ids=as_ids(table.labels("id")))
    if table.find("label") and not table.find(model.settings.target or "") and table.own_labels is None:
        table = replace(table, own_labels=table.labels("label"))
    return table


def joined(model: Model, table: Table, store: TrackedRows) -> tuple[Table, Tally]:
    """A table of ids and labels gains the tracked rows. One of whole rows stays, and gains any predictions made.

    The tally counts the labels that are left out, since their ids were never tracked or are no longer.
    """
    labels = table.targets(None)
    if table.own_ids is None or not (model.is_fitted and store.exists):
        if has_only_labels(model, table) and any(label is not None for label in labels):
            raise InputError(
                f"{table.source} lacks the columns that the model uses: {listing(untimed_columns(model))}. To learn "
                "from ids and labels alone, first keep their rows with predict --track (decide with track=True in "
                "Python). Otherwise give whole rows."
            )
        return table, Tally()
    keys = list(map(canonical, table.own_ids))
    found, expired = store.find(keys)
    if not has_only_labels(model, table):
        return with_predictions(table, [found.get(key) for key in keys]) if found else table, Tally()
    rows = [row for row, key in enumerate(keys) if key in found or labels[row] is None]
    tracked = [found.get(keys[row]) for row in rows]
    gone = sum(key in expired and label is not None for key, label in zip(keys, labels, strict=True))
    whole = with_predictions(with_cells(model, table.take(rows), tracked), tracked)
    return whole, Tally(unknown_ids=len(table) - len(rows) - gone, expired_ids=gone)


def with_cells(model: Model, table: Table, tracked: Sequence[Tracked | None]) -> Table:
    """The table, with the cells of a tracked row for each of its rows."""
    names = dict.fromkeys([*model.encoder.columns, *(name for row in tracked if row for name in row.cells)])
    values = {name: [row and row.cells.get(name) for row in tracked] for name in names}
    hashes = {name: pl.Series(values.pop(name), dtype=pl.Int64) for name in names if name.startswith(HASHED)}
    columns = {name: _series(model, name, cells) for name, cells in values.items()}
    own = table.without(columns)
    return replace(own, columns=own.columns | columns, extras=own.extras | hashes, marks=Marks(dots_are_decimal=True))


def _series(model: Model, name: str, values: list[Any]) -> pl.Series:
    """Cells that were tracked while their column was still empty are text, and later ones may be parsed."""
    kind = model.encoder.kinds.get(name, "date" if model.monitor.timeline.is_date else "number")
    if kind in ("date", "time"):
        parsed = pl.Series([value if isinstance(value, float) else None for value in values], dtype=pl.Float64)
        moments = (parsed * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        typed = moments if kind == "date" else moments.dt.time()
        if not any(isinstance(value, str) for value in values):
            return typed
        values = [value if isinstance(value, str) else moment for value, moment in zip(values, typed, strict=True)]
    elif kind in ("number", "vector") and not any(isinstance(value, str) for value in values):
        return pl.Series(values, dtype=pl.Float64 if kind == "number" else pl.List(pl.Float64))
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)

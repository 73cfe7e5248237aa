"""What lies outside a model's history and may hold rows too: earlier commits, tracked rows and cached features."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from driftsieve.core.errors import InputError, ModelError
from driftsieve.core.labels import canonical
from driftsieve.data.table import Table
from driftsieve.encoders import cache
from driftsieve.encoders.alignment import aligned
from driftsieve.history.entries import Part
from driftsieve.history.history import History
from driftsieve.history.segments import DIGEST, read_segment, serials
from driftsieve.model.forgetting import Traces, older_rows
from driftsieve.model.late import with_cells
from driftsieve.model.model import Model
from driftsieve.model.selection import Selection, are_from, inputs_named
from driftsieve.store.tracked import TrackedRows

SEARCHED_ROWS = 10_000
"""Tracked rows are searched so many at a time, to bound memory."""


def find_traces(model: Model, selection: Selection, earlier: Iterable[History | None], tracked: TrackedRows) -> Traces:
    """The selected rows that are tracked, or that only earlier commits hold, as after a `forget` or a `rollback`."""
    traces = Traces(_tracked_rows(model, selection, tracked))
    history = model.history
    seen = {entry.blob.key for entry in history.entries if entry.blob}
    held = [entry.serials[0] for entry in history.entries[history.base :] if isinstance(entry, Part) and entry.blob]
    first_serial = min(held, default=history.next_serial) if older_rows(history, model.rows) else 0
    for own in earlier:
        if own is None or older_rows(own, 1):
            traces.may_lie_elsewhere = True
        if own is not None:
            with suppress(ModelError):
                _search(model, selection, own, seen, first_serial, traces)
    return traces


def _search(model: Model, selection: Selection, history: History, seen: set[str], first: int, traces: Traces) -> None:
    """Rows before the serial `first` are passed over: they have not left the model, but only its history."""
    sources = (entry.input for entry in history.entries if isinstance(entry, Part))
    inputs = {own for own in sources if own.number in selection.inputs}
    for name in selection.files:
        with suppress(InputError):
            named = inputs_named(history, name)
            inputs.update(named)
            traces.names.update([name] if named else [])
    for entry in history.entries:
        if not (entry.rows and entry.blob) or entry.blob.key in seen:
            continue
        seen.add(entry.blob.key)
        for table in read_segment(entry.blob):
            chosen = (selection.matches(model, table) | are_from(inputs, entry, table)) & (serials(table) >= first)
            traces.tables += [table.take(np.flatnonzero(chosen).tolist())] if chosen.any() else []


def _tracked_rows(model: Model, selection: Selection, tracked: TrackedRows) -> list[Table]:
    tables = []
    rows = tracked.rows() if selection.where else iter(tracked.find(list(selection.id_keys))[0].values())
    while some := list(islice(rows, SEARCHED_ROWS)):
        table = with_cells(model, Table({}, np.arange(len(some)), own_ids=[row.id for row in some]), some)
        chosen = selection.matches(model, table)
        tables += [table.take(np.flatnonzero(chosen).tolist())] if chosen.any() else []
    return tables


def erase_beside(model: Model, tables: Sequence[Table], tracked: TrackedRows) -> None:
    """Delete these rows from the tracked ones, and their images and texts from the feature cache."""
    digests = []
    for table in tables:
        digests += [own.to_numpy() for name, own in table.extras.items() if name.startswith(DIGEST)]
        inputs = aligned(model.inputs(table), model.encoder.kinds, model.encoder.columns)
        for column in model.encoder.media:
            if inputs.find(column.name):
                digests.append(column.digests(inputs.column(column.name), table))
    if digests:
        cache.erase(np.concatenate(digests).tolist())
    tracked.erase([canonical(name) for table in tables for name in table.own_ids or ()])

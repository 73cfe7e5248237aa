"""Entering changes in a model's history, and keeping that within its limit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data.table import Table, fold
from driftsieve.encoders.media import Image, media_items
from driftsieve.history.entries import Checkpoint, Entry, Input, Part
from driftsieve.history.hashes import Departed, hashed
from driftsieve.history.history import Size
from driftsieve.history.segments import DIGEST, STEP, count_cells, read_segment, serials, with_extra, write_segment
from driftsieve.model.model import Model
from driftsieve.store.migrations import FORMAT
from driftsieve.store.packing import Blob, pack

ONE_ENTRY = Size(0, 0, 1)


@contextmanager
def recording(model: Model, coming: Size = ONE_ENTRY) -> Iterator[list[Entry]]:
    """A list for the entries that say what the block does to the model. If it stays empty, nothing has changed."""
    limit = model.settings.history_limit
    before = []
    if model.history.needs_checkpoint(coming.plus(ONE_ENTRY), limit):
        before.append(Checkpoint(Blob.of(pack(model.state())), FORMAT, model.rows))
    entries: list[Entry] = []
    yield entries
    if entries:
        model.history = model.history.plus(*before, *entries)
        _trim(model, model.settings.history_limit)


def _trim(model: Model, limit: Size) -> None:
    model.history, gone = model.history.trimmed(limit)
    blobs = [entry.blob for entry in gone if entry.rows and entry.blob]
    if blobs:
        _note_departure(model, (table for blob in blobs for table in read_segment(blob)))


def _note_departure(model: Model, tables: Iterable[Table]) -> None:
    """A model that keeps no history keeps no hashes of cells either."""
    departed = model.history.departed if model.settings.history_limit.rows else Departed(is_listed=False)
    if departed.is_listed:
        columns = model.encoder.columns
        measurements = {fold(name) for name, column in columns.items() if getattr(column, "has_fractions", False)}
        departed = departed.after(list(tables), measurements)
    model.history = replace(model.history, departed=departed)


def note_input(model: Model, source: Input, table: Table) -> None:
    """Count its numbers as used."""
    history = model.history
    next_serial = max(history.next_serial, int(serials(table).max()) + 1)
    model.history = replace(history, next_serial=next_serial, next_input=max(history.next_input, source.number + 1))


def overflow(model: Model, table: Table, size: Size) -> Table:
    """For a timestep that is larger than the history, so that nothing before its end can be replayed.

    Returns its last rows, which can still be kept for review.
    """
    limit = model.settings.history_limit
    _trim(model, Size(0, 0, 0))
    _note_departure(model, [without_secrets(model, table)] if limit.rows else [])
    return table[max(len(table) - min(size.rows_within(limit), model.settings.pool_rows), 0) :]


def as_part(model: Model, source: Input, table: Table, steps: Array) -> Part:
    own = serials(table)
    blob = write_segment([as_recorded(model, with_extra(table, STEP, steps))])
    return Part(source, len(table), blob=blob, cells=count_cells(table), serials=(int(own.min()), int(own.max())))


def as_recorded(model: Model, table: Table) -> Table:
    """Without the cells of ignored columns, and with each image's whole path and the hash of its content."""
    table = without_secrets(model, table)
    for column in model.encoder.media:
        name = table.find(column.name)
        if name is None or not isinstance(column, Image):
            continue
        cells = table.columns[name]
        if cells.dtype == pl.String:
            paths = [item and str(Path(item).absolute()) for item in media_items(cells, table, "image")]
            table = replace(table, columns=table.columns | {name: pl.Series(paths, dtype=pl.String)})
        table = with_extra(table, DIGEST + name, column.digests(cells, table))
    return table


def without_secrets(model: Model, table: Table) -> Table:
    """With hashes in place of the ignored columns that have no other role."""
    settings = model.settings
    if not settings.ignore or table.positional:
        return table
    roles = [settings.target, settings.id, settings.time, settings.source, settings.weight, *table.roles.columns]
    needed = {table.find(name) for name in roles if name}
    kept = table.without(settings.ignore, but=model.encoder.columns).columns
    secret = [name for name in table.columns if name not in kept and name not in needed]
    columns = {name: cells for name, cells in table.columns.items() if name not in secret}
    return replace(table, columns=columns, extras=table.extras | hashed(table, secret))


def changed_images(table: Table) -> Array:
    """The rows of a recorded table whose image files are gone or have another content now."""
    changed = np.zeros(len(table), bool)
    for name, digests in table.extras.items():
        if name.startswith(DIGEST) and name.removeprefix(DIGEST) in table.columns:
            column = Image(name.removeprefix(DIGEST), 1.0)
            cells = table.columns[column.name]
            is_file = np.array([isinstance(cell, str | Path) for cell in cells.to_list()], bool)
            if is_file.any():
                changed |= is_file & (column.digests(cells, table) != digests.to_numpy())
    return changed

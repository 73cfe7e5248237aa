"""Passing whole files through a model, a bounded chunk at a time."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import listing, quote, warn
from driftsieve.core.labels import warn_of_odd_target
from driftsieve.core.progress import Advance
from driftsieve.data.files import Source
from driftsieve.data.ordering import in_order
from driftsieve.data.table import Table
from driftsieve.data.tracked import TrackedRows
from driftsieve.data.values import as_ids
from driftsieve.model.grouping import is_grouped, mixing_times
from driftsieve.model.late import has_only_labels, with_plain_names
from driftsieve.model.learning import Tally, learn_table
from driftsieve.model.model import Model
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, DEFAULT_BATCH_SIZE
from driftsieve.model.timing import has_times, times_to_learn


def row_ids(model: Model, table: Table) -> list[str] | None:
    """The user's ids, if the model has an id column and the table holds it."""
    column = model.settings.id or table.roles.id
    if column is None or table.find(column) is None:
        return table.own_ids
    return as_ids(table.labels(column))


def configure_source(source: Source, model: Model) -> Source:
    """Have the source read as this model needs it."""
    settings, names = model.settings, list(model.encoder.kinds)
    if model.media_choices.raw:
        source.most_rows = 500  # pixels take far more room than cells
    source.keeps_empty_rows, source.id_column = True, settings.id
    source.intact = [*model.encoder.columns, *filter(None, [settings.target])]
    source.layouts = [names] if names else []
    everything = list(filter(None, {*names, *settings.other_columns}))
    if names and all(re.fullmatch(r"x\d+", name) for name in everything):  # so the order of all columns is known
        everything.sort(key=lambda name: int(name[1:]))
        source.layouts = [everything, [name for name in everything if name != settings.target], names]
    return source


def _to_learn(source: Source, multiple: int | None) -> Iterator[Table]:
    return source.tables(multiple, learning=True) if multiple else iter([source.whole()])


def _times(model: Model, source: Source, multiple: int | None) -> list[Array]:
    """Of each of the file's tables. Empty if they have no time column."""
    tables = _to_learn(source, multiple) if model.settings.time else ()
    found = (times_to_learn(model, table) for table in tables if has_times(model, table))
    return [times for times in found if times is not None]


def _ordered(model: Model, source: Source, multiple: int | None) -> Iterator[Table]:
    """A file of several tables is put in order across them, by time, or so that sorted classes are mixed."""
    read, times = partial(_to_learn, source, multiple), _times(model, source, multiple) if multiple else []
    if times:
        return in_order(read, times) if len(times) > 1 else read()

    def labels_of(table: Table) -> list[Any]:
        return with_plain_names(model, table).targets(model.settings.target)

    first = list(islice(tables := read(), 2))
    if len(first) > 1 and is_grouped(labels_of(first[0])):
        labels = [labels_of(table) for table in read()]
        if (mixing := mixing_times(list(chain(*labels)), source.name)) is not None:
            return in_order(read, np.split(mixing, np.cumsum([*map(len, labels[:-1])])))
    return chain(first, tables)


def _read_ahead(source: Source, read: Iterator[Table]) -> Iterator[tuple[Table, float, int]]:
    """Each table, the share of the file up to its end, and the next table's length. The one after is read meanwhile."""
    tables = ((table, source.progress) for table in read)
    current, upcoming = next(tables, None), next(tables, None)
    with ThreadPoolExecutor(1) as reader:
        while current:
            later = reader.submit(next, tables, None)
            yield *current, len(upcoming[0]) if upcoming else 0
            current, upcoming = upcoming, later.result()


def learn_source(
    model: Model, source: Source, batch_size: int | None, force: bool, advance: Advance, tracked: TrackedRows
) -> Tally:
    """Learn a file, or each file of a folder in turn, but for those that the ledger knows.

    With a time column, a folder's files go by their earliest times.
    """

    def advance_part(done: int, share: float) -> None:
        advance((done + share) / len(parts))

    def earliest(part: Source) -> float:
        times = (
            _times(model, configure_source(replace(part), model), 1)
            if force or part.digest() not in model.ledger.files
            else []
        )
        return float(np.fmin.reduce(np.concatenate([[np.inf], *times])))

    total = Tally()
    with source.parts() as parts:
        for done, part in enumerate(sorted(parts, key=earliest) if model.settings.time and len(parts) > 1 else parts):
            total += _learn_file(
                model, configure_source(part, model), batch_size, force, partial(advance_part, done), tracked
            )
    return total


def _learn_file(
    model: Model, source: Source, batch_size: int | None, force: bool, advance: Advance, tracked: TrackedRows
) -> Tally:
    digest, total, done = source.digest(), Tally(), 0.0
    if digest in model.ledger.files and not force:
        warn(f"{source.name} was already learnt, and is skipped. Add --force to learn it again.")
        return total
    size, settings = batch_size or model.batch_size, model.settings
    if size == DEFAULT_BATCH_SIZE and not model.media_choices.raw:
        source.block_rows = BACKLOG_BATCH_SIZE
    for table, progress, following in _read_ahead(source, _ordered(model, source, size)):
        table = with_plain_names(model, table)
        labels = table.targets(settings.target)
        if not model.is_fitted:
            warn_of_odd_target(labels, source.name)
            table.require([settings.id, *settings.ignore])
        has_inputs = model.is_fitted and not has_only_labels(model, table)
        if unknown := has_inputs and model.encoder.unknown(model.inputs(table).without([settings.time])):
            warn(f"{source.name}: the model has no column {listing(unknown)}; it is left out.")
        if settings.id and row_ids(model, table) is None:
            warn(f"{source.name} lacks the id column {quote(settings.id)}, so its rows are learnt without ids.")
        share = (progress - done) / max(len(table), 1)

        def on_step(rows: int, start: float = done, share: float = share) -> None:
            advance(start + rows * share)

        ids = row_ids(model, table)
        total += learn_table(model, table, labels, ids, batch_size, force, on_step, following, tracked)
        done = progress
    if total.learnt and not (total.unknown_ids or total.expired_ids):  # or else it may yet have more to give
        model.ledger.record_file(digest)
    elif total == Tally(unlabelled=total.unlabelled):
        warn(f"{source.name} has no labelled rows.")
    return total


@dataclass(frozen=True)
class Chunk:
    table: Table
    ids: list[Any]
    """The id column, or else each row's number in the file."""


def tables_of(model: Model, source: Source, advance: Advance = lambda share: None) -> Iterator[Table]:
    for table in configure_source(source, model).tables():
        yield table
        advance(source.progress)


def known_ids(model: Model, table: Table) -> list[str] | None:
    """`row_ids`, with a warning if the rows will have to be numbered."""
    ids = row_ids(model, table)
    if ids is None and model.settings.id:
        warn(f"{table.source} lacks the id column {quote(model.settings.id)}, so its rows are numbered.")
    return ids


def identified(model: Model, source: Source, advance: Advance = lambda share: None) -> Iterator[Chunk]:
    for table in tables_of(model, source, advance):
        ids = known_ids(model, table)
        yield Chunk(table, table.row_numbers.tolist() if ids is None else ids)

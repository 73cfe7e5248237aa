"""Passing whole files through a model, a bounded chunk at a time."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from driftsieve.core.errors import listing, quote, warn
from driftsieve.core.labels import warn_of_odd_target
from driftsieve.core.progress import Advance
from driftsieve.data.files import Source
from driftsieve.data.table import Table
from driftsieve.model.learning import Tally, learn_table
from driftsieve.model.model import Model
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, DEFAULT_BATCH_SIZE


def row_ids(model: Model, table: Table) -> list[str] | None:
    """The user's ids, if the model has an id column and the table holds it."""
    column = model.settings.id
    if column is None or table.find(column) is None:
        return table.own_ids
    return ["" if name is None else str(name) for name in table.labels(column)]


def suit(source: Source, model: Model) -> Source:
    """Have the source read as this model needs it."""
    settings, names = model.settings, list(model.encoder.kinds)
    if model.media_choices.raw:
        source.most_rows = 500  # pixels take far more room than cells
    source.keeps_empty_rows, source.id_column = True, settings.id
    source.intact = [*model.encoder.columns, *filter(None, [settings.target])]
    source.layouts = [names] if names else []
    everything = list(filter(None, {*names, settings.target, settings.id, *settings.ignore}))
    if names and all(re.fullmatch(r"x\d+", name) for name in everything):  # so the order of all columns is known
        everything.sort(key=lambda name: int(name[1:]))
        source.layouts = [everything, [name for name in everything if name != settings.target], names]
    return source


def _read_ahead(source: Source, multiple: int) -> Iterator[tuple[Table, float, int]]:
    """Each table, the share of the file up to its end, and the next table's length. The one after is read meanwhile."""
    tables = ((table, source.progress) for table in source.tables(multiple, learning=True))
    current, upcoming = next(tables, None), next(tables, None)
    with ThreadPoolExecutor(1) as reader:
        while current:
            later = reader.submit(next, tables, None)
            yield *current, len(upcoming[0]) if upcoming else 0
            current, upcoming = upcoming, later.result()


def learn_source(model: Model, source: Source, batch_size: int | None, force: bool, advance: Advance) -> Tally:
    """Learn a file, or each file of a folder in turn, but for those that the ledger knows."""

    def advance_part(done: int, share: float) -> None:
        advance((done + share) / len(parts))

    total = Tally()
    with source.parts() as parts:
        for done, part in enumerate(parts):
            total += _learn_file(model, suit(part, model), batch_size, force, partial(advance_part, done))
    return total


def _learn_file(model: Model, source: Source, batch_size: int | None, force: bool, advance: Advance) -> Tally:
    digest, total, done = source.digest(), Tally(), 0.0
    if digest in model.ledger.files and not force:
        warn(f"{source.name} was already learnt, and is skipped. Add --force to learn it again.")
        return total
    size, settings = batch_size or model.batch_size, model.settings
    if size == DEFAULT_BATCH_SIZE and not model.media_choices.raw:
        source.block_rows = BACKLOG_BATCH_SIZE
    for table, progress, following in _read_ahead(source, size) if size else [(source.whole(), 1.0, 0)]:
        labels = table.targets(settings.target)
        if not model.is_fitted:
            warn_of_odd_target(labels, source.name)
            for name in filter(None, (settings.id, *settings.ignore)):
                if not table.parts_of(name):
                    table.column(name)
        if unknown := model.is_fitted and model.encoder.unknown(model.inputs(table)):
            warn(f"{source.name}: the model has no column {listing(unknown)}; it is left out.")
        if settings.id and row_ids(model, table) is None:
            warn(f"{source.name} lacks the id column {quote(settings.id)}, so its rows are learnt without ids.")
        share = (progress - done) / max(len(table), 1)

        def on_step(rows: int, start: float = done, share: float = share) -> None:
            advance(start + rows * share)

        total += learn_table(model, table, labels, row_ids(model, table), batch_size, force, on_step, following)
        done = progress
    if total.learnt:
        model.ledger.record_file(digest)
    elif not total.repeated and not total.broken:
        warn(f"{source.name} has no labelled rows.")
    return total


@dataclass(frozen=True)
class Chunk:
    table: Table
    ids: list[Any]
    """The id column, or else each row's number in the file."""


def identified(model: Model, source: Source, advance: Advance = lambda share: None) -> Iterator[Chunk]:
    for table in suit(source, model).tables():
        ids = row_ids(model, table)
        if ids is None and model.settings.id:
            warn(f"{source.name} lacks the id column {quote(model.settings.id)}, so its rows are numbered.")
        yield Chunk(table, list(range(table.start, table.start + len(table))) if ids is None else ids)
        advance(source.progress)

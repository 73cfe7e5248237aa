"""Learning a table: checking its rows, and cutting them into timesteps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import compress
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded
from driftsieve.core.errors import HeldBackError, listing, warn
from driftsieve.core.labels import canonical
from driftsieve.data.table import Table
from driftsieve.encoders.leaks import warn_of_counters, warn_of_label_copies
from driftsieve.encoders.table import Cells, text_hash
from driftsieve.model.model import Model
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, BACKLOG_WIDTH
from driftsieve.monitor.gate import objection
from driftsieve.monitor.observer import Identities


@dataclass
class Tally:
    """What became of the rows that were given."""

    learnt: int = 0
    unlabelled: int = 0
    repeated: int = 0
    broken: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))


def identify(cells: Cells, ids: Sequence[str] | None) -> Identities:
    content = cells.hashes()
    if ids is None:
        return Identities([""] * len(cells), content, content)
    hashes = np.array([text_hash(canonical(name)) if name else 0 for name in ids], np.int64)
    return Identities(list(ids), content, content ^ hashes)


def learn_table(
    model: Model,
    table: Table,
    labels: Sequence[Any],
    ids: Sequence[str] | None = None,
    batch_size: int | None = None,
    force: bool = False,
    on_step: Callable[[int], None] | None = None,
    following: int = 0,
) -> Tally:
    """Learn the table in timesteps.

    A row whose id and content are both in the ledger is skipped. `force` learns it, and opens the gate. At least
    `following` more rows of the same input will come.
    """
    model.require_writable()
    labelled = np.array([label is not None for label in labels], bool)
    model.unlabelled += int((~labelled).sum())
    if not labelled.any():
        return Tally(unlabelled=len(labels))
    inputs = model.inputs(table)
    model.encoder.infer(inputs, model.settings.types, model.media_choices, model.settings.decimal)
    cells = model.parse(table)
    identities, usable = identify(cells, ids), labelled & ~cells.broken
    wanted = usable.copy()
    if not force:
        named = usable & (identities.keys != identities.content)
        wanted[named] = model.ledger.is_new(identities.keys[named])
    model.classes.extend(compress(labels, wanted), table.from_text)
    y, first = model.classes.find(labels), model.rows
    if not model.is_fitted:
        warn_of_counters(cells)
        warn_of_label_copies(cells[np.flatnonzero(wanted)], y[wanted])
    for part in _timesteps(model, table, batch_size, following):
        if len(rows := part.start + np.flatnonzero(wanted[part])):
            encoded = model.prepare(cells[rows], y[rows])
            if model.settings.gate and model.steps and not force:
                _check_gate(model, encoded, y[rows], table.where(rows[0]))
            model.step(encoded, y[rows], identities[rows])
        if on_step:
            on_step(part.stop)
    model.monitor.suspects.describe(inputs, np.flatnonzero(wanted), first, model.encoder.media)
    return Tally(*(int(rows.sum()) for rows in (wanted, ~labelled, usable & ~wanted, labelled & ~usable)))


def _timesteps(model: Model, table: Table, batch_size: int | None, following: int) -> Iterator[slice]:
    """Unless a size was asked for, a backlog's blocks are taken whole, but for the first and the last full one."""
    hurry = model.config.hurries_backlogs and not (batch_size or model.settings.batch_size or model.settings.gate)
    start = 0
    while start < len(table):
        size, position, left = batch_size or model.batch_size or len(table), table.start + start, len(table) - start
        at_block = position > 0 and position % BACKLOG_BATCH_SIZE == 0
        is_narrow = len(model.encoder.layout) + len(model.classes) <= BACKLOG_WIDTH
        if hurry and at_block and is_narrow and min(left, (left + following) // 2) >= BACKLOG_BATCH_SIZE:
            size = BACKLOG_BATCH_SIZE
        yield slice(start, start + min(size, left))
        start += size


def _check_gate(model: Model, rows: Encoded, y: Array, place: str) -> None:
    entries, recent = model.ledger.entries, model.monitor.recent
    guesses = (model.scores(rows) * model.class_weights()).argmax(1)
    if reason := objection(guesses, y, entries.guess[recent], entries.given[recent], model.classes.labels):
        raise HeldBackError(
            f"{place}: the batch that starts here is held back, because only {reason}. Nothing was learnt. "
            "Check its labels and columns; if they are right, learn it with --force (force=True in Python)."
        )


def warn_of_unknown_weights(model: Model) -> None:
    """It is no error, since the class may yet arrive."""
    weighted = list(model.settings.class_weight) if isinstance(model.settings.class_weight, dict) else []
    if unknown := list(compress(weighted, model.classes.find(weighted) < 0)):
        warn(
            f"class_weight names {listing(unknown)}, but the model has no such class so far. "
            f"Its classes are {listing(model.classes.labels)}."
        )

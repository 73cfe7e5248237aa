"""Learning a table: checking its rows, and cutting them into timesteps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded
from driftsieve.core.errors import HeldBackError, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.data.ordering import time_order
from driftsieve.data.table import Table
from driftsieve.data.tracked import TrackedRows
from driftsieve.data.values import are_labelled
from driftsieve.encoders.leaks import warn_of_counters, warn_of_label_copies
from driftsieve.encoders.parsed import Cells, text_hash
from driftsieve.model.grouping import mixing_times
from driftsieve.model.labelling import Statements, sources_of, warn_of_changed_inputs, weights_of
from driftsieve.model.late import Joined, join
from driftsieve.model.model import Model
from driftsieve.model.pooling import Pooler
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, BACKLOG_WIDTH
from driftsieve.model.timing import times_to_learn, untimed_columns
from driftsieve.monitor.gate import objection, replacement
from driftsieve.monitor.observer import Identities, Inputs
from driftsieve.monitor.twins import near_twins

NAMED_TWINS = 5


@dataclass
class Tally:
    """What became of the rows that were given."""

    learnt: int = 0
    unlabelled: int = 0
    repeated: int = 0
    broken: int = 0
    blank: int = 0
    """Labelled rows whose inputs are all empty."""
    unknown_ids: int = 0
    expired_ids: int = 0
    """Labels that came without inputs, and whose rows were never tracked or are no longer."""
    restated: int = 0
    """Labels that replace an earlier one for the same row."""
    further_votes: int = 0
    """Labels for a row that another source has labelled."""
    changed: int = 0
    """Learnt rows whose id had come with other inputs."""
    retired: int = 0
    weightless: int = 0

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
    tracked: TrackedRows | None = None,
) -> Tally:
    """Learn the table in timesteps.

    A row whose id and content are both in the ledger is not learnt again: its label is a repetition, a restatement or
    another source's vote. `force` learns it, and skips the gate. At least `following` more rows of the same input will
    come. Ids and labels alone are joined to the `tracked` rows.
    """
    model.require_writable()
    given = join(model, table, labels, ids, tracked)
    tally = Tally(
        unlabelled=sum(label is None for label in labels), unknown_ids=given.unknown, expired_ids=given.expired
    )
    earlier = model.rows + model.unlabelled
    model.unlabelled += tally.unlabelled
    if tally.unlabelled == len(given.labels):
        return tally
    given = _weighed(model, given, tally)
    if tally.unlabelled == len(given.labels):
        return tally
    model.encoder.infer(model.inputs(given.table), model.settings.types, model.media_choices, model.settings.decimal)
    times = times_to_learn(model, given.table)
    if times is not None and (order := time_order(times)) is not None:
        given, times = given.take(order), times[order]
    is_whole, size = not (table.start or following), batch_size or model.batch_size or len(table)
    may_mix = times is None and is_whole and len(table) > size
    if may_mix and (mixing := mixing_times(given.labels, table.source)) is not None:
        given = given.take(np.argsort(mixing, kind="stable"))
    return tally + _learn_rows(model, given, times, batch_size, force, on_step, following, earlier)


def _weighed(model: Model, given: Joined, tally: Tally) -> Joined:
    """With its weights beside its columns, and without the rows that have none or whose class is retired."""
    labelled = are_labelled(given.labels)
    weights, retired = weights_of(model, given.table, labelled), model.classes.are_retired(given.labels)
    weightless = labelled & ~retired & (weights == 0)
    tally.retired, tally.weightless = int(retired.sum()), int(weightless.sum())
    given = replace(given, table=replace(given.table, extras=given.table.extras | {"weight": pl.Series(weights)}))
    return given.take(np.flatnonzero(~retired & ~weightless)) if tally.retired or tally.weightless else given


def _learn_rows(
    model: Model,
    given: Joined,
    times: Array | None,
    batch_size: int | None,
    force: bool,
    on_step: Callable[[int], None] | None,
    following: int,
    earlier: int,
) -> Tally:
    table, labels, cells = given.table, given.labels, model.parse(given.table)
    identities, labelled = identify(cells, given.ids), are_labelled(labels)
    blank, broken = labelled & cells.blank(untimed_columns(model)), labelled & cells.broken
    model.monitor.profile.count_blank(int(blank.sum()), untimed_columns(model))
    usable, tally = labelled & ~blank & ~broken, Tally(broken=int(broken.sum()), blank=int(blank.sum()))
    if not usable.any():
        return tally
    model.classes.extend(compress(labels, usable), table.from_text)
    y, first, weights = model.classes.find(labels), model.rows, table.extras["weight"].to_numpy()
    said = Statements.of(model, np.flatnonzero(usable), y, identities, sources_of(model, table), force)
    known, wanted = said.position < first, np.zeros(len(table), bool)
    y[said.first], wanted[said.first[~known]], tally.learnt = said.stated(), True, int((~known).sum())
    if not force:
        tally.changed = warn_of_changed_inputs(model, identities[np.flatnonzero(wanted)], table.source)
    predicted, pooler = (
        given.predicted and given.predicted.of(identities.content),
        Pooler(model, table, tally.learnt, earlier),
    )
    if not model.is_fitted:
        warn_of_counters(cells)
        warn_of_label_copies(cells[np.flatnonzero(wanted)], y[wanted])
    for part in _timesteps(model, table, batch_size, following):
        if len(rows := part.start + np.flatnonzero(wanted[part])):
            encoded = model.prepare(own := cells[rows], y[rows])
            if model.settings.gate and model.steps and not force:
                _check_gate(model, encoded, y[rows], table.where(rows[0]))
            _announce_twins(model, y[rows])
            inputs = Inputs(model.steps + 1, model.readings(own, encoded.x), None if times is None else times[rows])
            model.step(
                encoded, y[rows], named := identities[rows], inputs, predicted and predicted[rows], weights[rows]
            )
            pooler.add(rows, encoded, named)
        if on_step:
            on_step(part.stop)
    model.monitor.suspects.describe(model.inputs(table), np.flatnonzero(wanted), first, model.encoder.media)
    if len(model.classes) > len(model.counts):  # one that only lost votes, or was restated
        model.declare([])
    if said.sources is not None or tally.learnt < len(said.rows):
        tally.repeated, tally.restated = said.settle(cells, known)
        tally.further_votes = max(len(said.rows) - tally.learnt - tally.repeated - tally.restated, 0)
    return tally


def _announce_twins(model: Model, y: Array) -> None:
    labels, new = model.classes.labels, np.unique(y[model.counts[y] == 0]).tolist()
    twins = near_twins(labels, new, np.flatnonzero(model.counts).tolist())
    if pairs := [f"{quote(labels[own])} looks like {quote(labels[known])}" for own, known in twins.items()]:
        detail = ", ".join(pairs[:NAMED_TWINS]) + f" and {len(pairs) - NAMED_TWINS} more" * (len(pairs) > NAMED_TWINS)
        model.monitor.drift.note(model.steps + 1, "class", detail)
        warn(f"The new class {detail}. If that is a slip, merge the two with classes --rename, or roll back.")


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
    names, past = model.classes.labels, entries.given[recent]
    if reason := replacement(y, past, names) or objection(guesses, y, entries.guess[recent], past, names):
        raise HeldBackError(
            f"{place}: the batch that starts here is held back, because {reason}. Nothing was learnt. "
            "Check its labels and columns; if they are right, learn it with --force (force=True in Python)."
        )

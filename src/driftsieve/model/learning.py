"""Learning a table: checking its rows, and cutting them into timesteps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.labels import canonical
from driftsieve.data.ordering import time_order
from driftsieve.data.table import Table, fold
from driftsieve.data.values import are_labelled
from driftsieve.encoders.leaks import warn_of_counters, warn_of_label_copies
from driftsieve.encoders.parsed import Cells, text_hash
from driftsieve.history.segments import serials, with_extra
from driftsieve.model.grouping import mixing_times
from driftsieve.model.labelling import Statements, sources_of, warn_of_changed_inputs, weights_of
from driftsieve.model.model import Model
from driftsieve.model.predicted import Predicted
from driftsieve.model.screening import Verdict
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, BACKLOG_WIDTH
from driftsieve.model.timestep import Rows, learn_timestep
from driftsieve.model.timing import times_to_learn, untimed_columns
from driftsieve.monitor.observer import Identities

WEIGHT_IN_UNITS = "weight in units"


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
    held: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: count + getattr(other, name) for name, count in vars(self).items()})


class Manner(NamedTuple):
    """How a table is learnt."""

    batch_size: int | None = None
    force: bool = False
    """Whether to learn a row that the ledger has."""
    verdict: Verdict | None = None
    """On each of its timesteps, if that is decided already."""
    following: int = 0
    """At least so many more rows of the same input will come."""
    on_step: Callable[[int], None] = lambda rows: None
    """It is told how many of the table's rows are done."""


@dataclass
class Outcome:
    tally: Tally = field(default_factory=Tally)
    steps: dict[int, Array] = field(default_factory=dict)
    """The serials of the rows that each timestep learnt."""


@dataclass
class Interruption(Exception):
    """The screen holds a timestep's rows, or has others that must be learnt first. The model is left half changed."""

    verdict: Verdict
    table: Table
    """In the order of learning, without the rows that the `tally` counts."""
    rows: slice
    tally: Tally


def identify(cells: Cells, ids: Sequence[str] | None) -> Identities:
    content = cells.hashes()
    if ids is None:
        return Identities([""] * len(cells), content, content)
    hashes = np.array([text_hash(canonical(name)) if name else 0 for name in ids], np.int64)
    return Identities(list(ids), content, content ^ hashes)


def learn_table(model: Model, table: Table, manner: Manner) -> Outcome:
    """Learn a table that has its labels, ids and serials, in timesteps. `intake.learn_part` records it too.

    A row whose id and content are both in the ledger is not learnt again: its label is a repetition, a restatement or
    another source's vote.
    """
    model.require_writable()
    labels = model.classes.stated(table.targets(None), table.source)
    table = replace(table, own_labels=labels)
    outcome = Outcome(Tally(unlabelled=labels.count(None)))
    model.unlabelled += outcome.tally.unlabelled
    if outcome.tally.unlabelled < len(table):
        table = _weighed(model, table, outcome.tally)
    if outcome.tally.unlabelled < len(table):
        _learn_rows(model, *in_learning_order(model, table, manner), manner, outcome)
    return outcome


def _weighed(model: Model, table: Table, tally: Tally) -> Table:
    """With its weights, and without the rows that have none or whose class is retired."""
    labels = table.targets(None)
    labelled = are_labelled(labels)
    weights = weights_of(model, table, labelled)
    retired = model.classes.are_retired(labels)
    weightless = labelled & ~retired & (weights == 0)
    tally.retired = int(retired.sum())
    tally.weightless = int(weightless.sum())
    table = with_extra(table, WEIGHT_IN_UNITS, weights)
    return table.take(np.flatnonzero(~retired & ~weightless).tolist()) if tally.retired or tally.weightless else table


def in_learning_order(model: Model, table: Table, manner: Manner) -> tuple[Table, Array | None]:
    """The table, by time or with sorted classes mixed, and its times. It first settles its columns' types."""
    model.encoder.infer(model.inputs(table), model.settings.types, model.media_choices, model.settings.decimal)
    times = times_to_learn(model, table)
    if times is not None:
        order = time_order(times)
        return (table, times) if order is None else (table.take(order.tolist()), times[order])
    is_whole = not (table.start or manner.following)
    if is_whole and len(table) > (manner.batch_size or model.batch_size or len(table)):
        mixing = mixing_times(table.targets(None), table.source, model.settings.seed)
        if mixing is not None:
            table = table.take(np.argsort(mixing, kind="stable").tolist())
    return table, None


def _learn_rows(model: Model, table: Table, times: Array | None, manner: Manner, outcome: Outcome) -> None:
    tally = outcome.tally
    labels = table.targets(None)
    cells = model.parse(table)
    usable = _usable(model, cells, are_labelled(labels), tally)
    if not usable.any():
        return
    model.classes.extend(compress(labels, usable), table.from_text)
    y = model.classes.find(labels)
    identities = identify(cells, table.own_ids)
    said = Statements.of(model, np.flatnonzero(usable), y, identities, sources_of(model, table), manner.force)

    first_position = model.rows
    is_known = said.position < first_position
    new = said.first[~is_known]
    y[said.first] = said.stated()
    tally.learnt = len(new)
    if not manner.force:
        tally.changed = warn_of_changed_inputs(model, identities[new], table.source)
    if not model.is_fitted:
        warn_of_counters(cells)
        expected = set(map(fold, model.settings.incumbent.values()))  # to be like the label
        others = {name: values[new] for name, values in cells.values.items() if fold(name) not in expected}
        warn_of_label_copies(Cells(others, len(new)), y[new])

    rows = Rows(
        cells=cells,
        y=y,
        identities=identities,
        serials=serials(table),
        weights=table.extras[WEIGHT_IN_UNITS].to_numpy(writable=True),
        sources=said.sole_sources(len(table)),
        times=times,
        predicted=Predicted.of(table, model.classes, identities.content),
    )
    for part in _timesteps(model, table, manner):
        own = new[np.searchsorted(new, part.start) : np.searchsorted(new, part.stop)]
        if len(own):
            verdict = learn_timestep(model, rows if len(own) == len(table) else rows.take(own), manner.verdict)
            if verdict.hold or verdict.release:
                raise Interruption(verdict, table, part, Tally(retired=tally.retired, weightless=tally.weightless))
            outcome.steps[model.steps] = rows.serials[own]
        manner.on_step(part.stop)

    with_cells = model.settings.history_limit.rows > 0
    model.monitor.suspects.describe(model.inputs(table), new, first_position, model.encoder.media, with_cells)
    if len(model.classes) > len(model.counts):  # one that only lost votes, or was restated
        model.make_room()
    if said.sources is not None or tally.learnt < len(said.rows):
        tally.repeated, tally.restated = said.settle(cells, is_known)
        tally.further_votes = max(len(said.rows) - tally.learnt - tally.repeated - tally.restated, 0)


def _usable(model: Model, cells: Cells, labelled: Array, tally: Tally) -> Array:
    """The rows that have a label, and inputs that can be read."""
    names = untimed_columns(model)
    blank = labelled & cells.blank(names)
    broken = labelled & cells.broken
    tally.blank = int(blank.sum())
    tally.broken = int(broken.sum())
    model.monitor.profile.count_blank(tally.blank, names)
    return labelled & ~blank & ~broken


def _timesteps(model: Model, table: Table, manner: Manner) -> Iterator[slice]:
    """Unless a size was asked for, a backlog's blocks are taken whole, but for the first and the last full one."""
    settings = model.settings
    may_hurry = model.config.hurries_backlogs and not (manner.batch_size or settings.batch_size or settings.gate)
    start = 0
    while start < len(table):
        left = len(table) - start
        position = table.start + start
        at_block = position > 0 and position % BACKLOG_BATCH_SIZE == 0
        is_narrow = len(model.encoder.layout) + len(model.classes) <= BACKLOG_WIDTH
        has_another_block = min(left, (left + manner.following) // 2) >= BACKLOG_BATCH_SIZE
        if may_hurry and at_block and is_narrow and has_another_block:
            size = BACKLOG_BATCH_SIZE
        else:
            size = manner.batch_size or model.batch_size or len(table)
        yield slice(start, start + min(size, left))
        start += size

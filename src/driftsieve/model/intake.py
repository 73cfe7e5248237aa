"""Taking in the rows of an input: each timestep is learnt or held, and enters the history either way."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import DriftsieveError, HeldBackError, listing, quietly, warn
from driftsieve.data.table import Table
from driftsieve.data.values import are_labelled
from driftsieve.history.entries import Change, Input, Part
from driftsieve.history.history import Size, rows_of
from driftsieve.history.segments import concatenated, count_cells, serials
from driftsieve.model.correction import with_missing_columns
from driftsieve.model.learning import Interruption, Manner, Outcome, Tally, in_learning_order, learn_table
from driftsieve.model.model import Model
from driftsieve.model.recording import ONE_ENTRY, as_part, note_input, overflow, recording
from driftsieve.model.screening import Verdict
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, DEFAULT_BATCH_SIZE
from driftsieve.model.timing import has_times, times_of
from driftsieve.monitor.ledger import places_of
from driftsieve.monitor.origins import Origin
from driftsieve.monitor.timeline import span


def new_input(model: Model, name: str | None, manner: Manner) -> Input:
    """One that is no file is named by its number."""
    number = model.history.next_input
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Input(number, name or f"batch {number}", now, manner.batch_size, manner.force)


def learn_part(model: Model, source: Input, table: Table, manner: Manner) -> Tally:
    """For a table that has its labels, ids and serials.

    It is taken whole, unless it is too large for the history or the screen stops at one of its timesteps. Then it is
    cut, so that the history lists just what was learnt, in the pieces in which it was.
    """
    step = manner.batch_size or model.batch_size or len(table)
    largest = _largest_piece(model, table, step, manner)
    if largest < len(table):
        table = in_learning_order(model, table, manner)[0]
    tally = Tally()
    total = len(table)
    size = largest
    rest = [table] if len(table) else []  # at most one table
    while rest:
        table = rest.pop()
        piece = table
        if size < len(table):
            piece = table[:size]
            rest = [table[size:]]
        following = manner.following + sum(map(len, rest))
        own = manner._replace(following=following, on_step=_counting_from(total - len(table), manner))
        before = model.copy() if _is_judged(model, manner) else None
        try:
            tally += _learn(model, source, piece, own)
            size = min(2 * size, largest)
        except Interruption as stop:
            assert before is not None
            model.become(before)
            tally += stop.tally + _settle(model, source, stop, own)
            unlearnt = [part for part in (stop.table[stop.rows.stop :], *rest) if len(part)]
            rest = [concatenated(unlearnt)] if unlearnt else []
            size = step  # more of it may be broken, and each stop costs a second reading of its piece
    return tally


def _is_judged(model: Model, manner: Manner) -> bool:
    return manner.verdict is None and model.settings.gate is not False


def _counting_from(done: int, manner: Manner) -> Callable[[int], None]:
    return lambda rows: manner.on_step(done + rows)


def _largest_piece(model: Model, table: Table, step: int, manner: Manner) -> int:
    """Rows leave the history from one checkpoint to the next, and those lie between pieces."""
    limit = model.settings.history_limit
    size = Size(len(table), count_cells(table), 1)
    if size.within(limit) or not limit.rows:
        return len(table)
    if step == DEFAULT_BATCH_SIZE and table.start + len(table) + manner.following >= 3 * BACKLOG_BATCH_SIZE:
        return BACKLOG_BATCH_SIZE
    return max(size.rows_within(limit.span) // step, 1) * step


def _learn(model: Model, source: Input, table: Table, manner: Manner) -> Tally:
    size = Size(len(table), count_cells(table), 1)
    with recording(model, size) as entries:
        outcome = learn_table(model, table, manner)
        note_input(model, source, table)
        if outcome.steps:
            model.history = model.history.without_waiting()
            model.monitor.origins.add(Origin(source.number, source.name, min(outcome.steps), max(outcome.steps)))
        if not size.plus(ONE_ENTRY).within(model.settings.history_limit):
            table = overflow(model, table, size)
        if len(table):
            entries.append(replace(_learnt_part(model, source, table, outcome), following=manner.following))
    return outcome.tally


def _learnt_part(model: Model, source: Input, table: Table, outcome: Outcome) -> Part:
    steps = np.zeros(len(table), np.int64)
    if not outcome.steps:
        return as_part(model, source, table, steps)
    learnt = np.concatenate(list(outcome.steps.values()))
    places = places_of(learnt, serials(table))
    steps[places[places >= 0]] = np.repeat(list(outcome.steps), list(map(len, outcome.steps.values())))[places >= 0]
    first = min(outcome.steps)
    last = max(outcome.steps)
    entries = model.ledger.entries
    own = entries.take(slice(np.searchsorted(entries.step, first), None))
    return replace(
        as_part(model, source, table, steps),
        steps=(first, last),
        times=(model.monitor.timeline.start(first), model.monitor.timeline.end(last)),
        tested=int((own.guess >= 0).sum()),
        agreed=int((own.guess == own.given).sum()),
    )


def _settle(model: Model, source: Input, stop: Interruption, manner: Manner) -> Tally:
    """Learn the timesteps before the one at which the screen stopped, and carry out its verdict on that."""
    verdict = stop.verdict
    batch = stop.table[stop.rows]
    if verdict.hold and model.settings.gate:
        raise HeldBackError(
            f"{batch.where(0)}: the batch that starts here is held back, because {verdict.hold}. Nothing was learnt. "
            "Check its labels and columns; if they are right, learn it with --force (force=True in Python)."
        )
    tally = Tally()
    manner = manner._replace(verdict=Verdict(), following=manner.following + len(stop.table) - stop.rows.stop)
    if stop.rows.start:
        head = stop.table[: stop.rows.start]
        with quietly():
            tally += _learn(model, source, head, manner._replace(following=manner.following + len(batch)))
    if verdict.abandon:
        model.history = model.history.without_waiting()
    if verdict.hold:
        hold(model, source, batch, verdict.hold, is_waiting=True)
        _warn_of_hold(model, batch, verdict.hold)
        return tally + Tally(held=len(batch))
    waiting = [part for part in model.history.held if part.is_waiting]
    names = list(dict.fromkeys(part.input.name for part in waiting))
    tally += release(model, waiting)
    with quietly():
        tally += _learn(model, source, batch, manner)
    note_release(model, list(dict.fromkeys([*names, source.name])))
    return tally


def hold(model: Model, source: Input, table: Table, reason: str, is_waiting: bool) -> None:
    """Enter a timestep's rows in the history without learning them. Only the screen takes note of them."""
    size = Size(len(table), count_cells(table), 1)
    with recording(model, size) as entries:
        trial = model.copy()
        if _is_judged(model, Manner()):
            with quietly(), suppress(Interruption):
                learn_table(trial, table, Manner(len(table), source.force, Verdict(hold=reason)))
        model.screen = trial.screen
        timeline = model.monitor.timeline
        start, end = span(times_of(model, table) if timeline.is_date is not None and has_times(model, table) else None)
        detail = f"{source.name}: {reason}"
        model.monitor.drift.note(model.steps + 1, "held", detail, start=start, end=end, held_input=source.name)
        model.monitor.origins.add(Origin(source.number, source.name, model.steps + 1, model.steps + 1, reason))
        note_input(model, source, table)
        if size.plus(ONE_ENTRY).within(model.settings.history_limit):
            part = as_part(model, source, table, np.zeros(len(table), np.int64))
            agreed = _agreed(model, table)
            part = replace(part, times=(timeline.spelt(start), timeline.spelt(end)))
            part = replace(part, tested=len(agreed), agreed=int(agreed.sum()))
            entries.append(replace(part, state="held", reason=reason, is_waiting=is_waiting))


def _agreed(model: Model, table: Table) -> Array:
    """Whether each label of a held batch is the model's prediction. In a replay the model may be unable to make one."""
    if model.is_fitted:
        with quietly(), suppress(DriftsieveError):
            labels = model.classes.stated(table.targets(None), table.source)
            guesses = model.probabilities(model.parse(table)).argmax(1)
            return (guesses == model.classes.find(labels))[are_labelled(labels)]
    return np.zeros(0, bool)


def _warn_of_hold(model: Model, batch: Table, reason: str) -> None:
    is_kept = any(part.is_waiting for part in model.history.held)
    outlook = "It is learnt after all if the next batches are alike." if is_kept else "The history has no room for it."
    warn(
        f"{batch.where(0)}: the batch of {len(batch):,} rows that starts here is held, and not learnt, because "
        f"{reason}. {outlook} If it is right, learn it again with --force (force=True in Python)."
    )


def release(model: Model, held: Sequence[Part]) -> Tally:
    """Learn held parts, which the history then lists here as if they had just come."""
    model.history = model.history.minus(held)
    model.screen.abandon()
    tally = Tally()
    with quietly():
        for part in held:
            table = with_missing_columns(model, rows_of(part))
            tally += learn_part(model, part.input, table, Manner(part.input.batch_size, verdict=Verdict()))
    return tally


def note_release(model: Model, names: list[str]) -> None:
    with recording(model) as entries:
        detail = f"{listing(names)} agree with each other. If they are wrong all the same, forget them"
        model.monitor.drift.note(model.steps, "released", detail)
        entries.append(Change("release", {"names": names}))

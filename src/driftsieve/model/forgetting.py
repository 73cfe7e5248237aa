"""Taking rows back: finding them in the history, and replaying it without them."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftsieve.core.errors import InputError, alternatives, listing, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.data.table import Table
from driftsieve.history.entries import Change, Checkpoint, Entry, Input, Part
from driftsieve.history.hashes import IDS
from driftsieve.history.history import History, rows_of
from driftsieve.history.listing import parts_by_input
from driftsieve.history.segments import STEP, read_segment, write_segment
from driftsieve.model.model import Model
from driftsieve.model.replay import replayed
from driftsieve.model.selection import Selection, are_from, inputs_named, value_hashes

REBUILD = (
    "Nothing was changed. rebuild makes the model again from the history alone, and so without any older row; "
    "then forget again."
)
UNSPECIFIC_REASON = "it looked broken"
"""For a held batch whose own reason may quote cells that have gone."""


@dataclass
class Traces:
    """For an erasure: what was found of the selected rows outside the history."""

    tables: list[Table]
    names: set[str] = field(default_factory=set)
    """The selected files that an earlier commit lists."""
    may_lie_elsewhere: bool = False
    """Whether an earlier commit holds rows that cannot be searched."""


@dataclass
class Found:
    """The history without the selected rows, and those rows."""

    entries: list[Entry] = field(default_factory=list)
    changed: int | None = None
    """The place of the first entry that differs."""
    tables: list[Table] = field(default_factory=list)
    names: dict[str, None] = field(default_factory=dict)
    """Of the inputs that they came from."""
    rows: int = 0


def without(model: Model, found: Found) -> Model:
    """The model that was never given those rows."""
    assert found.changed is not None
    fresh = replayed(model, found.entries, found.changed)
    parts = parts_by_input(fresh.history)
    gone = {number for number, own in parts.items() if all(part.state == "forgotten" for part in own)}
    fresh.history = replace(fresh.history, files=fresh.history.files.forgetting(gone))
    return fresh


def find(model: Model, selection: Selection, traces: Traces | None = None) -> Found:
    """It refuses if any of the rows is older than the history. With `traces`, also if that cannot be told."""
    history = model.history
    inputs = _inputs(model, selection, traces)
    found = Found()
    for place, entry in enumerate(history.entries):
        kept: list[Entry] = (
            [entry] if isinstance(entry, Checkpoint) else _filtered(model, entry, selection, inputs, found)
        )
        if kept[0] is not entry:
            if place < history.base:
                raise InputError(f"Some of those rows are older than the history. {REBUILD}")
            found.changed = len(found.entries) if found.changed is None else found.changed
        elif traces and found.changed is not None and isinstance(entry, Part) and entry.reason:
            kept = [replace(entry, reason=UNSPECIFIC_REASON)]
        found.entries += kept
    found.entries = _notes_after_their_input(found.entries)

    tables = found.tables + (traces.tables if traces else [])
    met = {canonical(name) for table in tables for name in table.own_ids or ()}
    unmet = [name for name in selection.ids if canonical(name) not in met]
    if older_rows(history, model.rows):
        _check_older_ids(model, selection, unmet)
        _check_older_inputs(model, selection, {own.number for own in inputs})
        _check_older_values(model, selection, must_be_sure=traces is not None or not tables)
    elif unmet and tables:
        warn(f"The history has no row with the id {listing(unmet)}.")
    if not tables and not (traces and traces.may_lie_elsewhere):
        raise InputError("No row in the history fits that. history -o FILE writes the rows that it holds.")
    return found


def _filtered(
    model: Model, entry: Part | Change, selection: Selection, inputs: set[Input], found: Found
) -> list[Entry]:
    """The entry without the selected rows, and a note of how many have gone. A learnt part keeps its count of `rows`,
    by which a replay sees that it must be cut again.
    """
    if entry.blob is None or not entry.rows:
        return [entry]
    is_whole = isinstance(entry, Part) and _is_selected(entry, selection, inputs)
    has_files = isinstance(entry, Part) and entry.input.files
    if not (is_whole or has_files or selection.ids or selection.where or selection.steps):
        return [entry]
    kept = []
    count = 0
    for table in read_segment(entry.blob):
        chosen = selection.matches(model, table) | are_from(inputs, entry, table) | is_whole
        if isinstance(entry, Part) and STEP in table.extras:
            chosen |= np.isin(table.extras[STEP].to_numpy(), selection.steps) & (table.extras[STEP].to_numpy() > 0)
        if chosen.any():
            found.tables.append(table.take(np.flatnonzero(chosen).tolist()))
            table = table.take(np.flatnonzero(~chosen).tolist())
            count += int(chosen.sum())
        kept.append(table)
    if not count:
        return [entry]
    if isinstance(entry, Change):
        return [replace(entry, blob=write_segment(kept))]
    found.rows += count
    found.names[entry.input.name] = None
    note = Part(entry.input, count, "forgotten")
    if count == entry.rows:
        note = replace(note, times=entry.times, tested=entry.tested, agreed=entry.agreed)
    if entry.state == "learnt":
        return [replace(entry, blob=write_segment(kept)), note]
    if count == entry.rows:
        return [note]
    return [replace(entry, blob=write_segment(kept), rows=entry.rows - count, reason=UNSPECIFIC_REASON), note]


def _is_selected(part: Part, selection: Selection, inputs: set[Input]) -> bool:
    in_steps = part.steps is not None and set(range(part.steps[0], part.steps[1] + 1)) <= set(selection.steps)
    return part.input in inputs or in_steps


def _notes_after_their_input(entries: list[Entry]) -> list[Entry]:
    """So that the learnt parts of an input stay together, and are cut again as one."""
    ordered: list[Entry] = []
    notes: list[Part] = []
    for entry in entries:
        if notes and not isinstance(entry, Checkpoint) and getattr(entry, "input", None) != notes[0].input:
            ordered += notes
            notes = []
        if isinstance(entry, Part) and entry.state == "forgotten":
            notes.append(entry)
        else:
            ordered.append(entry)
    return [*ordered, *notes]


def _inputs(model: Model, selection: Selection, traces: Traces | None) -> set[Input]:
    parts = parts_by_input(model.history)
    has_older = older_rows(model.history, model.rows) > 0
    doubt = f" It may be older than the history. {REBUILD}" if has_older else ""
    for number in set(selection.inputs) - parts.keys():
        raise InputError(f"The history has no input {number}.{doubt}")
    inputs = {parts[number][0].input for number in selection.inputs}
    for name in selection.files:
        own = inputs_named(model.history, name)
        is_elsewhere = traces and not has_older and (name in traces.names or traces.may_lie_elsewhere)
        if not (own or is_elsewhere):
            names = dict.fromkeys(own[0].input.name for own in parts.values())
            remedy = f" {alternatives(name, names)}" if names else ""
            raise InputError(f"The history has no input {quote(name, 200)}.{remedy}{doubt}")
        inputs.update(own)
    return inputs


def older_rows(history: History, learnt: int) -> int:
    """How many of the model's `learnt` rows cannot be forgotten."""
    return next((entry.learnt for entry in history.entries if isinstance(entry, Checkpoint)), learnt)


def _check_older_ids(model: Model, selection: Selection, unmet: list[str]) -> None:
    if unmet:
        raise InputError(f"The id {listing(unmet)} is not in the history, and may be older than it. {REBUILD}")
    if not selection.ids:
        return
    ledger = model.ledger
    older = ledger.ids[: np.searchsorted(ledger.entries.position, older_rows(model.history, model.rows))]
    if model.history.departed.had(IDS, value_hashes(selection.ids)) or selection.id_keys & set(map(canonical, older)):
        raise InputError(f"Rows with such an id are also among those that are older than the history. {REBUILD}")


def _check_older_inputs(model: Model, selection: Selection, numbers: set[int]) -> None:
    parts = parts_by_input(model.history)
    steps = [part.steps[0] for own in parts.values() for part in own if part.steps]
    if any(step < min(steps, default=model.steps + 1) for step in selection.steps):
        raise InputError(f"The step {min(selection.steps)} is older than the history. {REBUILD}")
    for number in numbers:
        first = parts[number][0]
        source = first.input
        is_cut = number == min(parts) and first.blob and rows_of(first).start > 0
        has_grown = source.continues and source.continues not in parts and number not in selection.inputs
        if is_cut or has_grown:
            raise InputError(f"The first rows of {source.name} are older than the history. {REBUILD}")


def _check_older_values(model: Model, selection: Selection, must_be_sure: bool) -> None:
    answers = [model.history.departed.had(name, value_hashes(values)) for name, values in selection.where.items()]
    if not answers or False in answers:
        return
    older = f"{older_rows(model.history, model.rows):,} rows that are older than the history"
    if all(answers):
        raise InputError(f"Rows with that value are among the {older}. {REBUILD}")
    if must_be_sure:
        raise InputError(f"The {older} cannot be searched for that value. {REBUILD}")
    warn(f"The {older} cannot be searched for that value, and stay learnt. rebuild makes the model without them.")

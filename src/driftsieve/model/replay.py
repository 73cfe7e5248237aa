"""Making a model again from its history: from a checkpoint, without some rows, or afresh with other settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from driftsieve.core.errors import InputError, listing, quietly
from driftsieve.core.progress import progress
from driftsieve.data.table import FILE, Table
from driftsieve.history.entries import Change, Checkpoint, Entry, Part
from driftsieve.history.hashes import Departed
from driftsieve.history.history import rows_of
from driftsieve.history.segments import concatenated, read_blob, read_segment, recut, serials
from driftsieve.model.changes import change_settings, repeat_class_change
from driftsieve.model.correction import correct, with_missing_columns
from driftsieve.model.draws import Draw, note_draw
from driftsieve.model.grouping import mixing_times, random_times
from driftsieve.model.intake import hold, learn_part, note_release
from driftsieve.model.learning import Manner
from driftsieve.model.model import Model
from driftsieve.model.recording import changed_images, recording
from driftsieve.model.screening import Verdict
from driftsieve.model.settings import Runtime, Settings
from driftsieve.model.timing import has_times
from driftsieve.store.migrations import migrated

_KEPT_AS_NOW = ("history", "review_pool", "keep_commits", "track_rows")
"""These say how much is stored and change no prediction, so a replay runs with their present values throughout."""


def replayed(model: Model, entries: Sequence[Entry], changed: int) -> Model:
    """The model that these entries give, which differ from its own from the place `changed` on."""
    first = entries[changed]
    if isinstance(first, Part):  # how an input's first rows are cut into timesteps depends on how many follow
        own = (place for place, entry in enumerate(entries) if isinstance(entry, Part) and entry.input == first.input)
        changed = max(next(own), model.history.base + 1)
    start = max(place for place in range(changed) if isinstance(entries[place], Checkpoint))
    fresh = _restored(model, entries[start])
    fresh.history = replace(model.history, entries=tuple(entries[: start + 1]))
    _Replay(fresh).run(entries[start + 1 :])
    return fresh


def rebuilt(model: Model, choices: Mapping[str, Any], runtime: Runtime | None = None) -> tuple[Model, int]:
    """A new model of the history's rows alone, and how many learnt rows were too old to take part."""
    history = model.history
    if not any(isinstance(entry, Part) and entry.blob for entry in history.entries[history.base :]):
        raise InputError(
            "The history holds no rows to rebuild the model from. It holds those that are learnt from now on"
            + ("." if model.settings.history_limit.rows else ", once --history is above 0.")
        )
    base = _restored(model, history.entries[history.base])
    final = model.settings.rebuilt(choices)
    fixed = final.model_dump(include={"method", "options", "seed", "image_size", "ignore", *choices} - {"types"})
    fresh = Model(
        Settings.parse(base.settings.model_dump() | fixed | {"types": {}}, "rebuild"), runtime or model.runtime
    )
    fresh.classes = base.classes  # with their former names, and the retired ones
    fresh.history = replace(history, entries=(), departed=Departed())
    _Replay(fresh, {*fixed, "types"}, final.types).run(history.entries[history.base + 1 :])
    unknown = [name for name in choices.get("types", ()) if name not in fresh.settings.types]
    if unknown:
        raise InputError(f"No input in the history has the column {listing(unknown)}. Check its name.")
    return fresh, base.rows


def _restored(model: Model, checkpoint: Entry) -> Model:
    assert isinstance(checkpoint, Checkpoint)
    state = migrated(read_blob(checkpoint.blob), checkpoint.format)
    state["settings"] |= model.settings.model_dump(include=set(_KEPT_AS_NOW))
    restored = Model.from_state(state, model.runtime)
    if model.settings.encoder != restored.settings.encoder:  # its earlier place may be gone
        restored.update_settings({"encoder": model.settings.encoder})
    return restored


class _Replay:
    """Repeats entries on a model, which records them anew. It repeats decisions, and makes none."""

    def __init__(self, model: Model, fixed: set[str] | None = None, types: Mapping[str, str] | None = None) -> None:
        self.model = model
        self.fixed = {"encoder", *_KEPT_AS_NOW, *(fixed or ())}  # the settings whose changes are passed over
        self.types = types or {}  # each is declared as soon as its column comes
        self.waiting: list[Change] = []  # for the rows that they need

    def run(self, entries: Sequence[Entry]) -> None:
        entries = [entry for entry in entries if not isinstance(entry, Checkpoint)]
        total = max(sum(entry.rows for entry in entries if entry.blob), 1)
        done = 0
        with progress("Learning the history again") as advance, quietly():
            for _, group in groupby(entries, _run_key):
                run = list(group)
                for rows in self._repeat(run):
                    done += rows
                    advance(done / total)
                self.waiting = [change for change in self.waiting if not self._change(change)]
        if not self.model.is_fitted:
            raise InputError("That would leave the model without a single row. To be rid of all, delete its folder.")

    def _repeat(self, run: list[Any]) -> Iterator[int]:
        """Yields the rows as they are done."""
        first = run[0]
        if isinstance(first, Change):
            self.waiting.append(first)
        elif first.state == "learnt":
            yield from self._learn(run)
        elif first.state == "held":
            table = with_missing_columns(self.model, rows_of(first))
            hold(self.model, first.input, table, first.reason, first.is_waiting)
        else:
            with recording(self.model) as entries:
                entries.append(first)

    def _learn(self, parts: list[Part]) -> Iterator[int]:
        """Consecutive parts of one input. They are cut again if rows have gone, or the timesteps have another size."""
        model = self.model
        source = parts[0].input
        tables = list(map(rows_of, parts))
        following = [part.following for part in parts]
        step = source.batch_size or model.batch_size
        total = sum(map(len, tables))
        has_lost = total < sum(part.rows for part in parts)
        if has_lost and total:
            tables = _shuffled_again(model, tables, step)
        if len(parts) > 1 and (has_lost or not step):
            size = max(max(part.rows for part in parts) // step, 1) * step if step else total
            tables = list(recut(tables, size, tables[0].start))
            following = [*map(len, tables[1:]), parts[-1].following]
        for table, rows_after in zip(tables, following, strict=False):
            if not len(table):
                continue
            _check_images(table)
            own_types = {name: kind for name, kind in self.types.items() if table.find(name)}
            change_settings(model, {"types": own_types}, "rebuild")
            manner = Manner(source.batch_size, source.force, Verdict(), rows_after)
            learn_part(model, source, with_missing_columns(model, table), manner)
            yield len(table)

    def _change(self, change: Change) -> bool:
        """Whether it is done with. One that needs rows which the model lacks so far is tried again later."""
        model = self.model
        if change.action == "settings":
            choices = {name: value for name, value in change.details.items() if name not in self.fixed}
            change_settings(model, choices, "rebuild")
        elif change.action == "classes":
            return repeat_class_change(model, change)
        elif not model.is_fitted:
            return False
        elif change.blob is None:
            note_release(model, change.details["names"])
        elif change.action == "draw":
            note_draw(model, Draw(*read_blob(change.blob)))
        else:
            correct(model, read_segment(change.blob))
        return True


def _shuffled_again(model: Model, tables: list[Table], step: int | None) -> list[Table]:
    """For an input that has lost rows. If it was shuffled, fewer rows would have been put in another order."""
    order = np.argsort(np.concatenate([serials(table) for table in tables]))
    if (np.diff(order) > 0).all() or has_times(model, tables[0]):
        return tables
    rows = concatenated([table for table in tables if len(table)]).take(order.tolist())
    times = None
    if FILE in rows.extras and rows.extras[FILE].n_unique() > 1:
        times = random_times(len(rows), model.settings.seed)
    elif len(rows) > (step or len(rows)):
        times = mixing_times(rows.targets(None), rows.source, model.settings.seed)
    if times is not None:
        rows = rows.take(np.argsort(times, kind="stable").tolist())
    return [replace(rows, start=tables[0].start)]


def _run_key(entry: Entry) -> object:
    """The same for the consecutive learnt parts of an input, and another for every other entry."""
    return entry.input if isinstance(entry, Part) and entry.state == "learnt" else id(entry)


def _check_images(table: Table) -> None:
    changed = changed_images(table)
    if changed.any():
        raise InputError(
            f"{table.where(int(changed.argmax()))}: the image has been deleted or changed since it was learnt, so it "
            "cannot be learnt again. Nothing was changed. Put the files back, or forget those rows too."
        )

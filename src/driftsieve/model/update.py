"""One call that learns, from any number of inputs, and what it did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from driftsieve.core.errors import InputError, listing, quote, warn
from driftsieve.core.labels import warn_of_odd_target
from driftsieve.core.progress import Advance, progress
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.files import Source
from driftsieve.data.table import Table
from driftsieve.history.entries import Input
from driftsieve.history.known import MOST_FILES, MOST_KEYS, Fingerprint, Known, RowHasher, short_hash
from driftsieve.history.segments import SERIAL, with_extra
from driftsieve.model.class_files import Glance, JoinedReading, are_split_by_class, continues, glance
from driftsieve.model.class_weights import warn_of_unknown_classes
from driftsieve.model.feeding import configured, row_ids
from driftsieve.model.file_order import FileReading, Reading
from driftsieve.model.intake import learn_part, new_input, release
from driftsieve.model.late import has_only_labels, joined, with_plain_names
from driftsieve.model.learning import Manner, Tally
from driftsieve.model.model import Model
from driftsieve.model.settings import BACKLOG_BATCH_SIZE, DEFAULT_BATCH_SIZE
from driftsieve.store.tracked import TrackedRows


class KeyReusedError(InputError):
    """A request's key was given before with other rows."""


class File(NamedTuple):
    source: Source
    digest: int
    is_named: bool
    """Whether the user named it, rather than its folder."""
    begun: FileReading | None = None
    """Its reading, if that has begun and the model has not changed since."""


@dataclass
class Update:
    """An input holds whole rows, or only the ids and labels of rows that are `tracked`."""

    model: Model
    tracked: TrackedRows
    manner: Manner
    bad_cells: BadCells | None = None

    def __post_init__(self) -> None:
        self.tally = Tally()
        self.known_steps = self.model.steps
        self.known_events = self.model.monitor.drift.events
        self.known_classes = len(self.model.classes)

    def add(self, data: Table | Callable[[Model], Table], key: str | None = None, options: str = "") -> None:
        """Rows in memory are always new, unless their `key` is known."""
        table = replace(data if isinstance(data, Table) else data(self.model), bad_cells=self.bad_cells)
        fingerprint = None if key is None else self._fingerprint(table, key, options)
        if fingerprint and self._is_repeat(fingerprint):
            self.tally.repeated += len(table)
            return
        tally = self._add_table(new_input(self.model, None, self.manner), table, self.model.history.next_serial)
        if fingerprint and not (tally.unknown_ids or tally.expired_ids):
            history = self.model.history
            self.model.history = replace(history, keys=history.keys.plus(fingerprint, MOST_KEYS))

    @staticmethod
    def _fingerprint(table: Table, key: str, options: str) -> Fingerprint:
        hasher = RowHasher()
        hasher.add(table)
        return Fingerprint(short_hash(key), rows=hasher.rows, content=short_hash(f"{hasher.content} {options}"))

    def _is_repeat(self, fingerprint: Fingerprint) -> bool:
        earlier = self.model.history.keys.named(fingerprint.name)
        if earlier and earlier != fingerprint:
            raise KeyReusedError("This Idempotency-Key came before with another body. Give each request its own key.")
        if earlier:
            warn("The request with this Idempotency-Key was already learnt, and is skipped.")
        return earlier is not None

    # Files

    def add_files(self, sources: Sequence[Source]) -> None:
        """Each file in turn, but those that hold one class each are learnt together."""
        name = sources[0].name if len(sources) == 1 else f"{len(sources):,} inputs"
        with ExitStack() as opened, progress(f"Learning {name}") as advance:
            files = [file for source in sources for file in self._files_of(source, opened)]
            done = 0
            for group in self._grouped(files):
                self._add_group(group, partial(_advance_by, advance, done / len(files), len(group) / len(files)))
                done += len(group)

    def _files_of(self, source: Source, opened: ExitStack) -> list[File]:
        """With a time column, those of a folder go by their earliest times."""
        parts = opened.enter_context(replace(source, bad_cells=self.bad_cells).parts())
        if len(parts) > MOST_FILES:
            raise InputError(
                f"{source.name} holds {len(parts):,} files, and the limit is {MOST_FILES:,}. Join them, or move "
                "away those that were learnt."
            )
        is_named = parts[0].path == source.path
        files = [File(part, short_hash(configured(part, self.model).digest()), is_named) for part in parts]
        if self.model.settings.time and len(files) > 1:
            files.sort(key=lambda file: self._earliest(file.source, file.digest))
        return files

    def _grouped(self, files: list[File]) -> Iterator[list[File]]:
        """Each group is learnt before the next is formed. A known file does not interrupt one."""
        run: list[File] = []
        glances: list[Glance] = []

        def ended() -> list[list[File]]:
            groups = [run[:]] if run and are_split_by_class(glances) else [[file] for file in run]
            run.clear()
            glances.clear()
            return groups

        for file in files:
            known = self.model.history.files.named(file.digest)
            if len(files) == 1 or (known and not self.manner.force and not (known.is_forgotten and file.is_named)):
                yield [file]
                continue
            reading = self._opened(file)
            seen = glance(reading)
            if seen is None and not run:
                yield [file._replace(begun=reading)]
                continue
            is_copy = any(own.digest == file.digest for own in run)
            if run and (seen is None or is_copy or not continues(glances, seen)):
                yield from ended()
            if seen is None or is_copy:
                yield [file]
            else:
                run.append(file)
                glances.append(seen)
        yield from ended()

    def _earliest(self, part: Source, digest: int) -> float:
        if self.model.history.files.named(digest) and not self.manner.force:
            return np.inf
        times = FileReading(self.model, configured(part, self.model), 1, Known()).times()
        return float(np.fmin.reduce(np.concatenate([[np.inf], *times])))

    def _reading(self, file: File) -> FileReading | None:
        """None for a known file. A forgotten one is learnt again if it is named, but not for lying in a folder."""
        model = self.model
        source = file.source
        known = model.history.files
        same = known.named(file.digest)
        held = [part for part in model.history.held if same and part.input.number == same.input]
        if held and self.manner.force:
            self.tally += release(model, held)
            return None
        if self.manner.force:
            known = Known()
        elif held:
            warn(f"{source.name} is held, since {held[0].reason}. Add --force to learn it.")
            return None
        elif same and same.is_forgotten and file.is_named:
            warn(f"{source.name} was forgotten, and is now learnt again.")
            known = known.remembered()
        elif same:
            self._warn_of_repeat(source, same)
            return None
        reading = file.begun or self._opened(file)
        reading.known = known
        return reading

    def _opened(self, file: File) -> FileReading:
        model = self.model
        source = configured(file.source, model)
        step = self.manner.batch_size or model.batch_size
        if step == DEFAULT_BATCH_SIZE and not model.media_choices.raw:
            source.block_rows = BACKLOG_BATCH_SIZE
        return FileReading(model, source, step, Known())

    def _add_group(self, files: list[File], advance: Advance) -> None:
        """As one input."""
        model = self.model
        opened = {file.digest: self._reading(file) for file in files}
        readings = {digest: own for digest, own in opened.items() if own}
        if not readings:
            return
        first, *others = readings.values()
        reading: Reading = first
        own = new_input(model, first.source.name, self.manner)
        if others:
            reading = joint = JoinedReading([first, *others])
            own = own._replace(name=joint.name, files=tuple(joint.names))
        first_serial = model.history.next_serial
        tally = Tally()
        done = 0.0
        for table, read, following in reading.tables():
            own = own._replace(continues=first.earlier.first_input if first.earlier else None)
            pace = (read - done) / max(len(table), 1)
            on_step = partial(_advance_by, advance, done, pace)
            tally += self._add_table(own, table, first_serial - reading.skipped, following=following, on_step=on_step)
            done = read
        for digest, finished in readings.items():
            self._note_file(finished, digest, own, tally)

    def _note_file(self, reading: FileReading, digest: int, own: Input, tally: Tally) -> None:
        model = self.model
        hasher = reading.hasher
        if reading.earlier and hasher.rows == reading.skipped:
            self._warn_of_repeat(reading.source, reading.earlier)
            return
        self.tally.repeated += reading.skipped
        if tally == Tally(unlabelled=tally.unlabelled):
            warn(f"{reading.source.name} has no labelled rows.")
        elif not (tally.unknown_ids or tally.expired_ids):  # or else it may yet have more to give
            first_input = own.continues or own.number
            fingerprint = Fingerprint(digest, hasher.first_row, hasher.rows, hasher.content, own.number, first_input)
            model.history = replace(model.history, files=model.history.files.plus(fingerprint, MOST_FILES))

    @staticmethod
    def _warn_of_repeat(source: Source, known: Fingerprint) -> None:
        what = "forgotten" if known.is_forgotten else "already learnt"
        warn(f"{source.name} was {what}, and is skipped. Add --force to learn it again.")

    # Tables

    def _add_table(self, source: Input, table: Table, first_serial: int, **manner: Any) -> Tally:
        model = self.model
        table = with_plain_names(model, table)
        table = replace(table, own_labels=table.targets(model.settings.target), own_ids=row_ids(model, table))
        self._check(table)
        table, tally = joined(model, table, self.tracked)
        own = self.manner._replace(**manner)
        labels = table.targets(None)
        if any(label is not None for label in labels) or (labels and (table.start or own.following)):
            tally += learn_part(model, source, with_extra(table, SERIAL, first_serial + table.row_numbers), own)
        else:
            tally.unlabelled = len(labels)
            model.unlabelled += len(labels)
        self.tally += tally
        return tally

    def _check(self, table: Table) -> None:
        model = self.model
        settings = model.settings
        if not model.is_fitted:
            warn_of_odd_target(table.targets(None), table.source)
            if not table.positional:
                table.require([settings.id if table.own_ids is None else None, *settings.ignore])
        elif not has_only_labels(model, table):
            unknown = model.encoder.unknown(model.inputs(table).without([settings.time]))
            if unknown:
                warn(
                    f"{table.source}: the model has no column {listing(unknown)}; it is left out. To learn from it, "
                    f"give its type, as in --type {quote(f'{unknown[0]}=number')} (column_types in Python), to the "
                    "next learn or to rebuild. --ignore ends this warning."
                )
        if settings.id and table.own_ids is None:
            warn(f"{table.source} lacks the id column {quote(settings.id)}, so its rows are learnt without ids.")

    def finish(self) -> None:
        """Warn of what only the whole call shows."""
        warn_of_unknown_classes(self.model.settings, self.model.classes)
        if self.bad_cells:
            self.bad_cells.warn()
        for count, why in (
            (self.tally.blank, "whose inputs are all empty"),
            (self.tally.unknown_ids, "whose id is unknown: it was never tracked, or expired long ago"),
            (self.tally.expired_ids, "whose row has expired. To keep more, use --track-rows (track_rows in Python)"),
            (self.tally.retired, "of a retired class"),
        ):
            if count:
                warn(f"Passed over {count:,} label{'s' * (count > 1)} {why}.")
        count = self.tally.restated
        if count:
            hint = " If they are votes, name who gave each with --source (sources in Python)."
            warn(
                f"Restated {count:,} label{'s' * (count > 1)}: where labels for the same id differ, the latest stands."
                + hint * (not self.model.monitor.sources.names)
            )

    def outcome(self) -> dict[str, Any]:
        """The object of `learn --json`, once the model has been published."""
        model = self.model
        monitor = model.monitor
        return {
            **asdict(self.tally),
            "bad_cells": self.bad_cells.counts if self.bad_cells else {},
            "commit": model.commit,
            "rows": model.rows,
            "steps": model.steps,
            "new_classes": model.classes.labels[self.known_classes :],
            "events": [
                event.listed(monitor.timeline, monitor.origins)
                for event in monitor.drift.events
                if event.until > self.known_steps and event not in self.known_events
            ],
        }


def _advance_by(advance: Advance, start: float, pace: float, done: float) -> None:
    advance(start + done * pace)

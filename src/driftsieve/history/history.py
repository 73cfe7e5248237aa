"""A history as one value, which is never changed in place, so that copies of a model share it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import State
from driftsieve.data.table import Table
from driftsieve.history.entries import Checkpoint, Entry, Part, entry_state, restored_entry
from driftsieve.history.hashes import Departed
from driftsieve.history.known import Known
from driftsieve.history.segments import read_segment, serials

DEFAULT_ROWS = 200_000
DEFAULT_CELLS = 20_000_000
MOST_ENTRIES = 5000
"""Every commit lists them, and each has a file."""
CHECKPOINT_ROWS = 16_000
"""A replay starts at most so many rows before the first that changed."""
SPANS = 10
"""The history has at least so many checkpoints when it is full, since rows leave it from one to the next."""
CHECKPOINT_BYTES = 2**29
"""For all checkpoints together. Only those of a whole network come near it."""


class Size(NamedTuple):
    rows: float
    cells: float
    entries: float

    @classmethod
    def of(cls, entries: Collection[Entry]) -> "Size":
        kept = [entry for entry in entries if entry.blob]
        return cls(sum(entry.rows for entry in kept), sum(entry.cells for entry in kept), len(entries))

    @classmethod
    def limit(cls, rows: int | None) -> "Size":
        """A number of rows that the user chose holds however wide they are."""
        return cls(DEFAULT_ROWS, DEFAULT_CELLS, MOST_ENTRIES) if rows is None else cls(rows, np.inf, MOST_ENTRIES)

    def plus(self, other: "Size") -> "Size":
        return Size(*(own + more for own, more in zip(self, other, strict=True)))

    def within(self, limit: "Size") -> bool:
        return all(own <= most for own, most in zip(self, limit, strict=True))

    def rows_within(self, limit: "Size") -> int:
        """How many rows like these fit."""
        return int(min(limit.rows, limit.cells * self.rows / max(self.cells, 1)))

    @property
    def span(self) -> "Size":
        """For a limit, how much lies between two checkpoints."""
        return Size(min(self.rows / SPANS, CHECKPOINT_ROWS), self.cells / SPANS, self.entries / SPANS)


@dataclass(frozen=True)
class History:
    """The first checkpoint is the *base*. Rows before it are kept only to be reviewed, and cannot be forgotten."""

    entries: tuple[Entry, ...] = ()
    next_serial: int = 0
    next_input: int = 1
    files: Known = field(default_factory=Known)
    keys: Known = field(default_factory=Known)
    """Those that clients gave their requests."""
    departed: Departed = field(default_factory=Departed)

    @property
    def checkpoints(self) -> list[int]:
        """Their places among the entries."""
        return [place for place, entry in enumerate(self.entries) if isinstance(entry, Checkpoint)]

    @property
    def base(self) -> int:
        """The place of the first entry that can be replayed."""
        return min(self.checkpoints, default=len(self.entries))

    @property
    def held(self) -> list[Part]:
        return [entry for entry in self.entries if isinstance(entry, Part) and entry.state == "held"]

    def needs_checkpoint(self, coming: Size, limit: Size) -> bool:
        """Before entries of that size are added."""
        if not coming.within(limit) or not limit.rows:
            return False
        checkpoints = self.checkpoints
        if not checkpoints:
            return True
        since = Size.of(self.entries[checkpoints[-1] + 1 :])
        is_due = any(own >= most for own, most in zip(since, limit.span, strict=True))
        return is_due or not since.plus(coming).within(limit)

    def plus(self, *entries: Entry) -> "History":
        return replace(self, entries=self.entries + entries)

    def minus(self, parts: Collection[Part]) -> "History":
        gone = set(map(id, parts))
        return replace(self, entries=tuple(entry for entry in self.entries if id(entry) not in gone))

    def without_waiting(self) -> "History":
        """With the parts that are held, held for good."""
        waiting = {id(part): replace(part, is_waiting=False) for part in self.held if part.is_waiting}
        return (
            replace(self, entries=tuple(waiting.get(id(entry), entry) for entry in self.entries)) if waiting else self
        )

    def trimmed(self, limit: Size) -> tuple["History", tuple[Entry, ...]]:
        """Within the limit, and the entries that had to leave for that."""
        entries = self.entries
        starts = (0, *self.checkpoints) if limit.rows else ()
        start = next((place for place in starts if Size.of(entries[place:]).within(limit)), None)
        if start is None:  # nothing can be replayed, but the latest rows can still be reviewed
            start = len(entries)
            while (
                limit.rows and start and _is_learnt(entries[start - 1]) and Size.of(entries[start - 1 :]).within(limit)
            ):
                start -= 1
        return replace(self, entries=_thinned(entries[start:])), entries[:start]

    def holds(self, wanted: Array) -> Array:
        """Which of these serials it has the rows of."""
        found = np.zeros(len(wanted), bool)
        for part, among in self._parts_with(wanted):
            is_unbroken = part.rows == part.serials[1] - part.serials[0] + 1
            found |= among if is_unbroken else np.isin(wanted, serials(rows_of(part)))
        return found

    def find(self, wanted: Array) -> list[Table]:
        """The rows with these serials, as far as it holds them, oldest first."""
        tables = [rows_of(part) for part, _ in self._parts_with(wanted)]
        found = [table.take(np.flatnonzero(np.isin(serials(table), wanted)).tolist()) for table in tables]
        return [table for table in found if len(table)]

    def _parts_with(self, wanted: Array) -> Iterator[tuple[Part, Array]]:
        """The learnt parts in whose range some of these serials lie, and which those are."""
        for entry in self.entries:
            if isinstance(entry, Part) and entry.state == "learnt":
                among = (entry.serials[0] <= wanted) & (wanted <= entry.serials[1])
                if among.any():
                    yield entry, among

    def state(self) -> State:
        return {
            "entries": list(map(entry_state, self.entries)),
            "next_serial": self.next_serial,
            "next_input": self.next_input,
            "files": self.files.table,
            "keys": self.keys.table,
            "departed": {"columns": dict(self.departed.columns), "is_listed": self.departed.is_listed},
        }

    @classmethod
    def from_state(cls, state: State) -> "History":
        return cls(
            tuple(map(restored_entry, state["entries"])),
            state["next_serial"],
            state["next_input"],
            Known(state["files"]),
            Known(state["keys"]),
            Departed(**state["departed"]),
        )


def rows_of(part: Part) -> Table:
    assert part.blob is not None
    return read_segment(part.blob)[0]


def _is_learnt(entry: Entry) -> bool:
    return isinstance(entry, Part) and entry.state == "learnt"


def _thinned(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """Without every other checkpoint between the first and the last, if together they are too large."""
    checkpoints = [entry for entry in entries if isinstance(entry, Checkpoint)]
    if sum(entry.blob.size for entry in checkpoints) <= CHECKPOINT_BYTES:
        return entries
    spare = {id(entry) for entry in checkpoints[1:-1:2]}
    return tuple(entry for entry in entries if id(entry) not in spare)

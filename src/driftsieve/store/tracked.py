"""Rows that were predicted and wait for their labels, in SQLite: a file beside a model's commits, or in memory."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from driftsieve.core.errors import ModelError
from driftsieve.store import files

FILE = "tracked.sqlite"
EXPIRED_IDS = 4
"""For each row that the store may hold, so many ids of expired rows are remembered."""
PATIENCE = 600
"""The seconds that a call waits for another that is tracking rows."""

_ADDED = "SELECT coalesce(max(number), 0) FROM waiting"
_AMONG = "id IN (SELECT value FROM json_each(?))"
_TABLES = (
    "CREATE TABLE IF NOT EXISTS waiting (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, row TEXT)",
    "CREATE TABLE IF NOT EXISTS expired (number INTEGER PRIMARY KEY, id TEXT UNIQUE)",
)


class Tracked(NamedTuple):
    id: str
    content: int
    """A hash of the cells."""
    cells: dict[str, Any]
    guess: str
    scores: dict[str, float]
    """Of the likeliest classes, by label, before any class weights."""


def _as_list(ids: Sequence[str]) -> str:
    return json.dumps(list(map(json.dumps, ids)))


class TrackedRows:
    """Tracking an id again replaces its row. Learning leaves rows here, so that it can be undone and repeated."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = folder and folder / FILE
        self._memory: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    @property
    def exists(self) -> bool:
        return self.path.exists() if self.path else self._memory is not None

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            with nullcontext() if self.path else self._lock:
                if self.path:
                    files.create(self.path)
                base = self._memory or sqlite3.connect(self.path or ":memory:", PATIENCE, check_same_thread=False)
                self._memory = None if self.path else base
                with closing(base) if self.path else nullcontext(), base:
                    for table in _TABLES:
                        base.execute(table)
                    yield base
        except sqlite3.Error as error:
            raise ModelError(
                f"The tracked rows at {self.path} cannot be used: {error}. If that file is damaged, delete it and "
                "track the rows again; the model is not affected."
            ) from None

    @contextmanager
    def adding(self, limit: int) -> Iterator[Callable[[Iterable[Tracked]], None]]:
        """A function that adds rows, which are kept if the block ends without an exception.

        A row expires once `limit` more have been added.
        """
        with self._open() as base:

            def add(rows: Iterable[Tracked]) -> None:
                spelt = ((json.dumps(row.id), json.dumps(row)) for row in rows)
                base.executemany("INSERT OR REPLACE INTO waiting (id, row) VALUES (?, ?)", spelt)
                last = base.execute(_ADDED).fetchone()[0] - limit
                base.execute("INSERT OR REPLACE INTO expired SELECT number, id FROM waiting WHERE number <= ?", [last])
                base.execute("DELETE FROM waiting WHERE number <= ?", [last])
                base.execute("DELETE FROM expired WHERE number <= ?", [last - EXPIRED_IDS * limit])

            yield add

    def find(self, ids: Sequence[str]) -> tuple[dict[str, Tracked], set[str]]:
        """The rows of these ids, and those of the other ids that have expired."""
        if not self.exists:
            return {}, set()
        wanted = [_as_list(ids)]
        with self._open() as base:
            rows = [
                Tracked(*json.loads(row)) for (row,) in base.execute(f"SELECT row FROM waiting WHERE {_AMONG}", wanted)
            ]
            expired = {json.loads(name) for (name,) in base.execute(f"SELECT id FROM expired WHERE {_AMONG}", wanted)}
        found = {row.id: row for row in rows}
        return found, expired - found.keys()

    def erase(self, ids: Sequence[str]) -> None:
        """The file is written afresh, since its free pages hold rows that were replaced or have expired."""
        if not self.exists:
            return
        with self._open() as base:
            for table in ("waiting", "expired"):
                base.execute(f"DELETE FROM {table} WHERE {_AMONG}", [_as_list(ids)])
            base.commit()
            base.execute("VACUUM")

    def __len__(self) -> int:
        return self._number("SELECT count(*) FROM waiting")

    @property
    def added(self) -> int:
        """How many rows have ever been added."""
        return self._number(_ADDED)

    def _number(self, query: str) -> int:
        if not self.exists:
            return 0
        with self._open() as base:
            return base.execute(query).fetchone()[0]

    def rows(self, after: int = 0) -> Iterator[Tracked]:
        """Those that are held, oldest first, but for the first `after` that were added."""
        if self.exists:
            with self._open() as base:
                for (row,) in base.execute("SELECT row FROM waiting WHERE number > ? ORDER BY number", [after]):
                    yield Tracked(*json.loads(row))

    def as_bytes(self) -> bytes | None:
        if not self.exists:
            return None
        with self._open() as base:
            return base.serialize()

    @classmethod
    def from_bytes(cls, stored: bytes | None) -> "TrackedRows":
        """A store in memory."""
        store = cls()
        if stored:
            store._memory = sqlite3.connect(":memory:", check_same_thread=False)
            store._memory.deserialize(stored)
        return store

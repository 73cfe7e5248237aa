"""Features by content, so that an image or a text is encoded once."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import warn

MAX_ENTRIES = 500_000


def cache_file() -> Path | None:
    """In $DRIFTSIEVE_CACHE, or else the user's cache folder. An empty $DRIFTSIEVE_CACHE switches caching off."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "driftsieve")
    folder = os.environ.get("DRIFTSIEVE_CACHE", usual)
    return Path(folder, "features.sqlite") if folder else None


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, vector BLOB)")
        yield connection


def fetch(keys: Sequence[bytes]) -> dict[bytes, Array]:
    """The features that are known. The cache only saves time, so its failure is no error."""
    if not (path := cache_file()):
        return {}
    try:
        with _database(path) as database:
            rows = (
                database.execute("SELECT key, vector FROM features WHERE key = ?", [key]).fetchone() for key in keys
            )
            return {row[0]: np.frombuffer(row[1], np.float32) for row in rows if row}
    except (OSError, sqlite3.Error) as error:
        warn(f"The feature cache {path} cannot be read ({error}), so features are computed again.")
        return {}


def store(features: Mapping[bytes, Array]) -> None:
    """Add features, and drop the oldest past `MAX_ENTRIES`."""
    if not (path := cache_file()):
        return
    try:
        with _database(path) as database:
            rows = ((key, vector.astype(np.float32).tobytes()) for key, vector in features.items())
            database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", rows)
            database.execute("DELETE FROM features WHERE rowid <= (SELECT MAX(rowid) FROM features) - ?", [MAX_ENTRIES])
    except (OSError, sqlite3.Error) as error:
        warn(f"The feature cache {path} cannot be written ({error}), so features are not kept.")

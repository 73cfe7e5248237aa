"""Features by content, so that an image or a text is encoded once.

An entry is found by its content's digest and a recipe, which stands for the encoder and all its settings.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import ModelError, warn

MAX_ENTRIES = 500_000
"""About 1 GB of the default encoders' features."""

_TABLE = """
    CREATE TABLE IF NOT EXISTS entries
    (short INTEGER, digest BLOB, recipe BLOB, vector BLOB, UNIQUE (short, digest, recipe))
"""


def short_digest(digest: bytes) -> int:
    """A digest's first 64 bits, by which a model knows an image or a text."""
    return int.from_bytes(digest[:8], "little", signed=True)


def cache_file() -> Path | None:
    """In $DRIFTSIEVE_CACHE, or else the user's cache folder. An empty $DRIFTSIEVE_CACHE switches caching off."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "driftsieve")
    folder = os.environ.get("DRIFTSIEVE_CACHE", usual)
    return Path(folder, "features.sqlite") if folder else None


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    """Features reveal much of their content, so the file is its owner's alone, and what is deleted is overwritten."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    path.chmod(0o600)
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("DROP TABLE IF EXISTS features")  # its keys hide the content, so `erase` would miss them
        connection.execute(_TABLE)
        yield connection


def fetch(recipe: bytes, digests: Sequence[bytes]) -> dict[bytes, Array]:
    """The features that are known, by digest. The cache only saves time, so its failure is no error."""
    path = cache_file()
    if path is None:
        return {}
    query = "SELECT digest, vector FROM entries WHERE short = ? AND digest = ? AND recipe = ?"
    try:
        with _database(path) as database:
            rows = (database.execute(query, [short_digest(digest), digest, recipe]).fetchone() for digest in digests)
            return {digest: np.frombuffer(vector, np.float32) for digest, vector in filter(None, rows)}
    except (OSError, sqlite3.Error) as error:
        warn(f"The feature cache {path} cannot be read ({error}), so features are computed again.")
        return {}


def store(recipe: bytes, features: Mapping[bytes, Array]) -> None:
    """Add features by digest, and drop the oldest past `MAX_ENTRIES`."""
    path = cache_file()
    if path is None:
        return
    rows = [
        (short_digest(digest), digest, recipe, vector.astype(np.float32).tobytes())
        for digest, vector in features.items()
    ]
    try:
        with _database(path) as database:
            database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows)
            database.execute("DELETE FROM entries WHERE rowid <= (SELECT MAX(rowid) FROM entries) - ?", [MAX_ENTRIES])
    except (OSError, sqlite3.Error) as error:
        warn(f"The feature cache {path} cannot be written ({error}), so features are not kept.")


def erase(digests: Iterable[int]) -> None:
    """Delete what any encoder made of the images and texts with these short digests."""
    path = cache_file()
    if path is None or not path.exists():
        return
    try:
        with _database(path) as database:
            database.executemany("DELETE FROM entries WHERE short = ?", ([int(digest)] for digest in digests))
    except (OSError, sqlite3.Error) as error:
        raise ModelError(
            f"The rows' features cannot be erased from the cache {path} ({error}). Delete that file, which only saves "
            "time, and try again."
        ) from None

import hashlib
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest

from driftsieve import ModelError
from driftsieve.encoders import cache

GONE, KEPT = (hashlib.sha256(content).digest() for content in (b"gone", b"kept"))
VECTORS = {GONE: np.full(2000, 0.123, np.float32), KEPT: np.full(2000, 4.56, np.float32)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTSIEVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_erased_content_leaves_no_byte_under_any_recipe_and_other_content_stays(folder):
    for recipe in (b"one", b"other"):
        cache.store(recipe, VECTORS)
    cache.erase(np.array([cache.short_digest(GONE)]))
    for recipe in (b"one", b"other"):
        assert list(cache.fetch(recipe, [GONE, KEPT])) == [KEPT]
    left = b"".join(path.read_bytes() for path in folder.iterdir())
    assert GONE not in left and VECTORS[GONE][:2].tobytes() not in left
    assert KEPT in left


def test_the_cache_is_its_owners_alone(folder):
    cache.store(b"one", VECTORS)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600]


def test_a_cache_whose_keys_hide_the_content_is_emptied_and_made_private(folder):
    folder.mkdir()
    path = cache.cache_file()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE features (key BLOB UNIQUE, vector BLOB)")
        database.execute("INSERT INTO features VALUES (?, ?)", [b"key", VECTORS[GONE].tobytes()])
    path.chmod(0o644)
    cache.erase([])
    assert VECTORS[GONE][:2].tobytes() not in path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_erasing_makes_no_cache_and_fails_aloud_on_a_damaged_one(folder):
    cache.erase([1])
    assert not folder.exists()
    folder.mkdir()
    cache.cache_file().write_bytes(b"no database" * 100)
    with pytest.raises(ModelError, match="Delete that file"):
        cache.erase([1])

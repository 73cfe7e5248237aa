"""One commit on disk: the model's state, the index of its history, and a manifest of their hashes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Literal, NamedTuple

from safetensors import SafetensorError
from safetensors import numpy as safetensors
from zstandard import ZstdError

from driftsieve.core.state import State
from driftsieve.store import files
from driftsieve.store.lineage import Lineage
from driftsieve.store.migrations import FORMAT, migrated
from driftsieve.store.objects import DamagedError, Objects, read_checked
from driftsieve.store.packing import join, pack, unpack

MANIFEST = "manifest.json"
STATE = "state"
HISTORY = "history"
USED_OBJECTS = "objects.json"
_FILES = (STATE, HISTORY, USED_OBJECTS)
_UNPACKED_FILES = ("state.json", "arrays.safetensors")
"""Those of formats 1 and 2."""

Kind = Literal["change", "request", "draw", "erasure"]


class Purpose(NamedTuple):
    """Why a commit is made. Its kind decides how long it and the earlier ones are kept."""

    files: Sequence[str] = ()
    """The names of the inputs that it is made from."""
    kind: Kind = "change"
    restores: int | None = None
    """The commit that first held this state, if it is rolled back to."""


class Manifest(NamedTuple):
    format: int
    hashes: dict[str, str]
    lineage: Lineage
    purpose: Purpose


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def write_commit(
    folder: Path,
    state: State,
    purpose: Purpose | None = None,
    lineage: Lineage | None = None,
    objects: Objects | None = None,
) -> None:
    """The state's key `history` goes to a file of its own, which `read_commit` does not open."""
    contents = {
        STATE: pack({name: part for name, part in state.items() if name != HISTORY}, objects),
        HISTORY: pack(state.get(HISTORY), objects),
    }
    contents[USED_OBJECTS] = json.dumps(sorted(objects.used if objects else ())).encode()
    facts = {"lineage": asdict(lineage or Lineage.after({})), **(purpose or Purpose())._asdict()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    hashes |= {name: _hash(value) for name, value in facts.items()}
    contents[MANIFEST] = json.dumps({"format": FORMAT, "sha256": hashes, **facts}, indent=2).encode()
    for name, content in contents.items():
        files.write(folder / name, content)


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = manifest["format"]
        if version in range(1, FORMAT + 1):
            return _checked(manifest)
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise DamagedError(f"has an unreadable {MANIFEST}") from None
    raise DamagedError(f"has format {version}, and this driftsieve reads up to format {FORMAT}; upgrade driftsieve")


def _checked(manifest: State) -> Manifest:
    """The file names are fixed, so a manifest cannot point anywhere else."""
    hashes = manifest["sha256"]
    names = _FILES if manifest["format"] >= 3 else _UNPACKED_FILES
    facts = {name: manifest[name] for name in {*hashes, "restores"}.difference(names)}
    if any(hashes[name] != _hash(value) for name, value in facts.items()):
        raise ValueError("a hash differs")
    lineage = Lineage(**facts.pop("lineage")) if "lineage" in facts else Lineage(_hash(manifest)[:16])
    return Manifest(manifest["format"], {name: hashes[name] for name in names}, lineage, Purpose(**facts))


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except DamagedError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError, ZstdError):
        raise DamagedError("was not written by driftsieve") from None


def read_commit(folder: Path, with_history: bool = False, eager: bool = False) -> State:
    """The state, in the present format. The history's blobs are read when they are needed, unless `eager`."""
    manifest = read_manifest(folder)

    def content(name: str) -> bytes:
        return read_checked(folder / name, manifest.hashes[name])

    with _parsing():
        if STATE in manifest.hashes:
            state = unpack(content(STATE), Objects(folder.parent))
            if with_history:
                state[HISTORY] = unpack(content(HISTORY), Objects(folder.parent, eager))
        else:
            outline, arrays = map(content, _UNPACKED_FILES)
            state = join(json.loads(outline), safetensors.load(arrays))
        state = migrated(state, manifest.format)
    if not with_history:
        state.pop(HISTORY, None)
    return state


def read_history(folder: Path) -> State:
    """The state's key `history` alone."""
    manifest = read_manifest(folder)
    if manifest.format < FORMAT:
        return read_commit(folder, with_history=True)[HISTORY]
    with _parsing():
        return unpack(read_checked(folder / HISTORY, manifest.hashes[HISTORY]), Objects(folder.parent))


def used_objects(folder: Path) -> list[str]:
    hashes = read_manifest(folder).hashes
    return json.loads(read_checked(folder / USED_OBJECTS, hashes[USED_OBJECTS])) if USED_OBJECTS in hashes else []

"""One commit on disk: a state tree as JSON and safetensors, and a manifest of their hashes. Nothing is pickled."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from driftsieve.core.arrays import Array
from driftsieve.core.errors import ModelError
from driftsieve.core.state import State

FORMAT = 1
MANIFEST, TREE, ARRAYS = "manifest.json", "state.json", "arrays.safetensors"


class DamagedError(ModelError):
    """A commit is not as it was written."""


def _split(node: Any, arrays: dict[str, Array], path: str) -> Any:
    """Move the arrays out of a tree. Every dict is wrapped, so no user's text can pass for a reference to one."""
    if isinstance(node, np.ndarray):
        name = f"{len(arrays)}{path}"
        arrays[name] = np.require(node, requirements="C")
        return {"array": name}
    if isinstance(node, dict):
        return {"dict": {key: _split(value, arrays, f"{path}/{key}") for key, value in node.items()}}
    if isinstance(node, list | tuple):
        return [item if isinstance(item, str) else _split(item, arrays, path) for item in node]
    return node.item() if isinstance(node, np.generic) else node


def _join(node: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(node, list):
        return [item if isinstance(item, str) else _join(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    return {key: _join(value, arrays) for key, value in node["dict"].items()}


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def write_commit(folder: Path, state: State, restores: int | None = None) -> None:
    """`restores` is the commit that first held this state, if it is rolled back to."""
    arrays: dict[str, Array] = {}
    files = {TREE: json.dumps(_split(state, arrays, "")).encode()}
    files[ARRAYS] = safetensors.save(arrays)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    hashes["restores"] = _hash(restores)
    files[MANIFEST] = json.dumps({"format": FORMAT, "sha256": hashes, "restores": restores}, indent=2).encode()
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def restored_commit(folder: Path) -> int | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(json.loads((folder / MANIFEST).read_bytes())["restores"])
    return None


def read_commit(folder: Path) -> State:
    """The file names are fixed, so a manifest cannot point anywhere else."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, hashes = manifest["format"], {name: manifest["sha256"][name] for name in (TREE, ARRAYS)}
        if version == FORMAT and manifest["sha256"]["restores"] != _hash(manifest["restores"]):
            raise ValueError("restores")
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise DamagedError(f"has an unreadable {MANIFEST}") from None
    if version != FORMAT:
        raise DamagedError(f"has format {version}, and this driftsieve reads format {FORMAT}; upgrade driftsieve")
    files = {}
    for name, expected in hashes.items():
        try:
            files[name] = (folder / name).read_bytes()
        except FileNotFoundError:
            raise DamagedError(f"lacks {name}") from None
        if hashlib.sha256(files[name]).hexdigest() != expected:
            raise DamagedError(f"is damaged: {name} does not match its hash")
    try:
        return _join(json.loads(files[TREE]), safetensors.load(files[ARRAYS]))
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError):
        raise DamagedError("was not written by driftsieve") from None

"""One commit on disk: a state tree as JSON and safetensors, and a manifest of their hashes. Nothing is pickled."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from driftsieve.core.arrays import Array
from driftsieve.core.errors import ModelError
from driftsieve.core.state import State
from driftsieve.store.lineage import Lineage
from driftsieve.store.migrations import FORMAT, migrated

MANIFEST, TREE, ARRAYS = "manifest.json", "state.json", "arrays.safetensors"


class DamagedError(ModelError):
    """A commit is not as it was written."""


class Manifest(NamedTuple):
    format: int
    hashes: dict[str, str]
    restores: int | None
    """The commit that first held this state, if it was rolled back to."""
    lineage: Lineage
    files: list[str]
    """The names of the inputs that it was made from."""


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


def write_commit(
    folder: Path, state: State, restores: int | None = None, lineage: Lineage | None = None, inputs: Sequence[str] = ()
) -> None:
    arrays: dict[str, Array] = {}
    files = {TREE: json.dumps(_split(state, arrays, "")).encode()}
    files[ARRAYS] = safetensors.save(arrays)
    facts = {"lineage": asdict(lineage or Lineage.after({})), "restores": restores, "files": list(inputs)}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    hashes |= {name: _hash(value) for name, value in facts.items()}
    files[MANIFEST] = json.dumps({"format": FORMAT, "sha256": hashes, **facts}, indent=2).encode()
    for name, content in files.items():
        with (folder / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, hashes = manifest["format"], manifest["sha256"]
        if version in range(1, FORMAT + 1):
            if any(hashes[name] != _hash(manifest[name]) for name in {*hashes, "restores"} - {TREE, ARRAYS}):
                raise ValueError("a hash differs")
            lineage = Lineage(**manifest["lineage"]) if "lineage" in manifest else Lineage(_hash(manifest)[:16])
            own = {name: hashes[name] for name in (TREE, ARRAYS)}
            return Manifest(version, own, manifest["restores"], lineage, manifest["files"] if "files" in hashes else [])
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise DamagedError(f"has an unreadable {MANIFEST}") from None
    raise DamagedError(f"has format {version}, and this driftsieve reads up to format {FORMAT}; upgrade driftsieve")


def read_commit(folder: Path) -> State:
    """The state, in the present format. The file names are fixed, so a manifest cannot point anywhere else."""
    manifest, files = read_manifest(folder), {}
    for name, expected in manifest.hashes.items():
        try:
            files[name] = (folder / name).read_bytes()
        except FileNotFoundError:
            raise DamagedError(f"lacks {name}") from None
        if hashlib.sha256(files[name]).hexdigest() != expected:
            raise DamagedError(f"is damaged: {name} does not match its hash")
    try:
        return migrated(_join(json.loads(files[TREE]), safetensors.load(files[ARRAYS])), manifest.format)
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError):
        raise DamagedError("was not written by driftsieve") from None

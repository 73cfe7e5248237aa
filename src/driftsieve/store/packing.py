"""A state tree as bytes: JSON and arrays in one safetensors file, compressed by Zstandard. Nothing is pickled."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import zstandard
from safetensors import numpy as safetensors

from driftsieve.core.arrays import Array

LEVEL = 1
"""Level 3 saves another 1% of a commit of `sieve`, and takes a third longer."""
SHARED_BYTES = 2**16
"""A larger array gets a file of its own, which commits share for as long as it stays the same."""
_TREE = "tree"
_PLAIN = {str, int, float, bool, type(None)}
"""Most of a wide table's state is of these types, and is passed on without a call."""


@dataclass(frozen=True, eq=False)
class Blob:
    """Bytes that never change, named by their hash. They are in memory, or are read from a folder when needed."""

    key: str
    size: int
    read: Callable[[], bytes]
    places: set[Path] = field(default_factory=set)
    """The folders that it is known to have been written to."""

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(hashlib.sha256(content).hexdigest(), len(content), lambda: content)


class Shelf(Protocol):
    """Where a tree's blobs and large arrays are kept, apart from the tree."""

    def put(self, blob: Blob) -> None: ...

    def get(self, key: str, size: int) -> Blob: ...


def pack(tree: Any, shelf: Shelf | None = None) -> bytes:
    """The tree may hold JSON values, arrays and blobs. Without a shelf, the result holds all of it."""
    arrays: dict[str, Array] = {}
    outline = json.dumps(_split(tree, arrays, shelf))
    arrays[_TREE] = np.frombuffer(outline.encode(), np.uint8)
    compressed = zstandard.compress(safetensors.save(arrays), LEVEL)
    return memoryview(compressed).tobytes()  # a copy, since the original keeps the memory of its uncompressed size


def unpack(content: bytes, shelf: Shelf | None = None) -> Any:
    arrays = safetensors.load(zstandard.decompress(content))
    return join(json.loads(arrays[_TREE].tobytes()), arrays, shelf)


def _split(node: Any, arrays: dict[str, Array], shelf: Shelf | None) -> Any:
    """Move the arrays out of a tree. Every dict is wrapped, so no user's text can pass for a reference to one."""
    if isinstance(node, dict):
        items = {key: item if type(item) in _PLAIN else _split(item, arrays, shelf) for key, item in node.items()}
        return {"dict": items}
    if _is_plain_list(node):
        return node
    if isinstance(node, list | tuple):
        return [item if type(item) in _PLAIN else _split(item, arrays, shelf) for item in node]
    if isinstance(node, Blob):
        if shelf is None:
            return {"bytes": _split(np.frombuffer(node.read(), np.uint8), arrays, None)}
        shelf.put(node)
        return {"blob": [node.key, node.size]}
    if isinstance(node, np.ndarray):
        if shelf is not None and node.nbytes > SHARED_BYTES:
            return {"packed": _split(Blob.of(pack(node)), arrays, shelf)}
        name = str(len(arrays))
        if _is_symmetric(node):  # Gram matrices are half of a compressed commit, and zeros take no room
            arrays[name] = np.ascontiguousarray(np.triu(node))
            return {"triangle": name}
        arrays[name] = np.require(node, requirements="C")
        return {"array": name}
    return node.item() if isinstance(node, np.generic) else node


def _is_plain_list(node: Any) -> bool:
    return isinstance(node, list) and set(map(type, node)) <= _PLAIN


def _is_symmetric(array: Array) -> bool:
    return array.ndim == 2 and len(array) == array.shape[1] and np.array_equal(array, array.T)


def join(node: Any, arrays: dict[str, Array], shelf: Shelf | None = None) -> Any:
    """The tree that an outline and its arrays stand for."""
    if isinstance(node, list) and not _is_plain_list(node):
        return [item if type(item) in _PLAIN else join(item, arrays, shelf) for item in node]
    if not isinstance(node, dict):
        return node
    match node:
        case {"dict": items}:
            return {key: item if type(item) in _PLAIN else join(item, arrays, shelf) for key, item in items.items()}
        case {"array": name}:
            return arrays[name]
        case {"triangle": name}:
            upper = arrays[name]
            return np.where(np.tri(len(upper), dtype=bool), upper.T, upper).copy(order="C")
        case {"bytes": array}:
            return Blob.of(join(array, arrays).tobytes())
        case {"blob": [key, size]} if shelf is not None:
            return shelf.get(key, size)
        case {"packed": blob}:
            return unpack(join(blob, arrays, shelf).read())
    raise ValueError("not a packed tree")

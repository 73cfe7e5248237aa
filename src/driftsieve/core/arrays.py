"""Small array helpers."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def widen(array: Array, size: int, axis: int = -1, fill: float = 0) -> Array:
    """Append `fill` along `axis` until it is `size` long."""
    if array.shape[axis] >= size:
        return array
    padding = list(array.shape)
    padding[axis] = size - array.shape[axis]
    return np.concatenate([array, np.full(padding, fill, array.dtype)], axis)


def one_hot(labels: Array, n_classes: int) -> Array:
    targets = np.zeros((len(labels), n_classes))
    targets[np.arange(len(labels)), labels] = 1
    return targets


def unit_rows(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def as_shares(scores: Array) -> Array:
    """Clip at zero and scale the last axis to sum to one; a row of zeros becomes uniform."""
    positive = np.maximum(scores, 1e-9)
    return positive / positive.sum(axis=-1, keepdims=True)


def chunks(length: int, size: int) -> Iterator[slice]:
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))

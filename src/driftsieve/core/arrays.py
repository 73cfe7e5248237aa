"""Small array helpers."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]


def widen(array: Array, size: int, axis: int = -1, fill: float = 0) -> Array:
    """Append `fill` along `axis` until it is `size` long."""
    if array.shape[axis] >= size:
        return array
    padding = list(array.shape)
    padding[axis] = size - array.shape[axis]
    return np.concatenate([array, np.full(padding, fill, array.dtype)], axis)


def appended(old: Array, new: Array, most: int) -> Array:
    """The last `most` rows of both, in the type of the old ones. Unlike a slice, it keeps no other row in memory."""
    new = new[max(len(new) - most, 0) :]
    return np.concatenate([old[max(len(old) + len(new) - most, 0) :], new], dtype=old.dtype, casting="unsafe")


def one_hot(labels: Array, n_classes: int, dtype: DTypeLike = np.float64) -> Array:
    targets = np.zeros((len(labels), n_classes), dtype)
    targets[np.arange(len(labels)), labels] = 1
    return targets


def identity(size: int) -> Array:
    """`np.eye`. A large one is a read-only view of a single line, since 5,000 classes would take 200 MB."""
    if size <= 1000:
        return np.eye(size)
    line = np.zeros(2 * size - 1)
    line[size - 1] = 1
    return np.lib.stride_tricks.sliding_window_view(line, size)[::-1]


def unit_rows(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def as_shares(scores: Array) -> Array:
    """Clip at zero and scale the last axis to sum to one; a row of zeros becomes uniform."""
    positive = np.maximum(scores, 1e-9)
    positive /= np.einsum("...i->...", positive)[..., None]  # `sum` is slow along a short axis
    return positive


def row_max(scores: Array) -> Array:
    """`scores.max(1)`, which is slow along a short axis."""
    return scores[np.arange(len(scores)), scores.argmax(1)]


def softmax(logits: Array) -> Array:
    """Along the last axis. Importing SciPy's would take longer than most predictions."""
    odds = np.exp(logits - np.take_along_axis(logits, logits.argmax(-1, keepdims=True), -1))
    odds /= np.einsum("...i->...", odds)[..., None]
    return odds


def by_class(scores: Array) -> Array:
    """Shaped (classes, rows) and in single precision, in which NumPy reduces over classes several times faster."""
    return np.ascontiguousarray(scores.T, np.float32)


def class_chances(logits: Array) -> Array:
    """The softmax of logits that are laid out `by_class`, in place. None is so small as to slow a product down."""
    logits -= logits.max(0)
    np.exp(np.maximum(logits, -40, out=logits), out=logits)
    logits /= logits.sum(0)
    return logits


def chunks(length: int, size: int) -> Iterator[slice]:
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))

"""Nearest neighbours."""

import numpy as np
from numpy import uintp

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.compiled import compiled

INDEX_BITS = 12
DISTANCE_FLOOR = 1e-6
FEW = 32
"""Up to so many are found sooner by insertion than by NumPy's partition."""
FAR = np.int32(2**31 - 1)


def nearest(queries: Array, points: Array, k: int) -> Array:
    """Indices of the k points nearest to each query, nearest first. Rows should have about unit length.

    Squared distances are rounded, as `smallest` says. That hides the last bits of the matrix product, which vary
    with the number of queries, so a query's answer does not depend on the others.
    """
    queries, points = np.asarray(queries, np.float64), np.asarray(points, np.float64)
    return smallest(as_queries(queries, DISTANCE_FLOOR), as_points(points), min(k, len(points)))


def as_queries(queries: Array, floor: float = 0) -> Array:
    """`as_queries(q) @ as_points(p)` holds the squared distances, plus `floor`."""
    squares = np.einsum("ij,ij->i", queries, queries)
    return np.column_stack([queries, np.ones_like(squares), squares + floor])


def as_points(points: Array) -> Array:
    squares = np.einsum("ij,ij->i", points, points)
    return np.column_stack([-2 * points, squares, np.ones_like(squares)]).T


def index_bits(columns: int) -> int:
    return max(INDEX_BITS, (columns - 1).bit_length())


def smallest(left: Array, right: Array, k: int) -> Array:
    """The columns of the k smallest entries in each row of `left @ right`, in order. None may be much below zero.

    An entry keeps 11 significant bits, for up to 4,096 columns, and its column takes the place of the others.
    So ties go to the lower column, and what is left is to select among distinct integers.
    """
    mask = (1 << index_bits(right.shape[1])) - 1
    found = np.full((len(left), k), FAR, np.int32)
    for rows in chunks(len(left), 128):
        bits = (left[rows] @ right).astype(np.float32, copy=False).view(np.int32)
        if k <= FEW:
            _select(bits, mask, found[rows])
        else:
            keys = bits & ~mask | np.arange(bits.shape[1], dtype=np.int32)
            found[rows] = np.sort(np.partition(keys, k - 1)[:, :k])
    return (found & mask).astype(np.int64)


@compiled
def _select(bits: Array, mask: int, found: Array) -> None:
    """Each row of `found` is kept in order, and takes in a key that is under its last."""
    last = found.shape[1] - 1
    for row in range(len(bits)):
        limit = found[row, last]
        for column in range(bits.shape[1]):
            if bits[row, column] < limit:
                key, place = bits[row, column] & ~mask | column, last
                while place and found[row, uintp(place - 1)] > key:
                    found[row, uintp(place)] = found[row, uintp(place - 1)]
                    place -= 1
                found[row, uintp(place)] = key
                limit = np.int32(found[row, last] & ~mask)


def nearest_others(points: Array, k: int) -> Array:
    """For each point, its k nearest other points."""
    found = nearest(points, points, k + 1)
    itself_last = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last, axis=1)[:, :-1]

"""Nearest neighbours."""

import numpy as np
from numpy import uintp

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.compiled import compiled

INDEX_BITS = 12
DISTANCE_FLOOR = 1e-6
LANES = 128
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
    lanes = max(LANES, 2 * k)
    found, scratch = np.zeros((len(left), k), np.int64), np.empty((3, max(right.shape[1], lanes) + 8), np.int32)
    for rows in chunks(len(left), 256):
        bits = (left[rows] @ right).astype(np.float32, copy=False).view(np.int32)
        _select(bits, np.int32(mask), scratch[0, :lanes], scratch[1, :lanes], scratch[2], found[rows])
    return found


@compiled
def _select(bits: Array, mask: np.int32, least: Array, second: Array, candidates: Array, found: Array) -> None:
    """Deal a row into lanes, and keep each lane's two least keys. Find a limit that k of the lanes come under.

    The few keys under that limit are nearly all among those kept, and are put in order by counting.
    """
    n, k, lanes = bits.shape[1], found.shape[1], len(least)
    for row in range(len(bits)):
        for lane in range(lanes):
            least[lane] = second[lane] = FAR
        for start in range(0, n, lanes):
            for lane in range(min(lanes, n - start)):
                key = np.int32(bits[row, uintp(start + lane)] & ~mask | (start + lane))
                second[lane] = min(second[lane], max(least[lane], key))
                least[lane] = min(least[lane], key)
        low, limit = -(2**31), int(FAR) - 1
        while low < limit:
            middle, under = (low + limit) >> 1, np.int32(0)
            for lane in range(lanes):
                under = np.int32(under + np.int32(least[lane] <= np.int32(middle)))
            if under < k:
                low = middle + 1
            else:
                limit = middle
                if under <= k + 2:
                    break
        count = 0
        for lane in range(lanes):
            candidates[uintp(count)] = least[lane]
            count += least[lane] <= limit
        for lane in range(lanes):
            if second[lane] <= limit:
                for column in range(lane, n, lanes):
                    key = candidates[uintp(count)] = np.int32(bits[row, uintp(column)] & ~mask | column)
                    count += (key <= limit) & (key != least[lane])
        for one in range(count):
            key, rank = candidates[one], np.int32(0)
            for other in range(count):
                rank = np.int32(rank + np.int32(candidates[other] < key))
            if rank < k:
                found[row, uintp(rank)] = key & mask


def nearest_others(points: Array, k: int) -> Array:
    """For each point, its k nearest other points."""
    found = nearest(points, points, k + 1)
    itself_last = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last, axis=1)[:, :-1]

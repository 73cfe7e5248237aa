"""Nearest neighbours."""

import numpy as np

from driftsieve.core.arrays import Array, chunks

INDEX_BITS = 12
DISTANCE_FLOOR = 1e-6


def nearest(queries: Array, points: Array, k: int) -> Array:
    """Indices of the k points nearest to each query, nearest first. Rows should have about unit length.

    Squared distances are rounded, to 11 significant bits for up to 4,096 points, and ties go to the lower index.
    The rounding hides the last bits of the matrix product, which vary with the number of queries, so a query's
    answer does not depend on the others. It also frees bits for the index: selecting among plain integers is
    several times faster than `argpartition`.
    """
    k = min(k, len(points))
    mask = np.int32((1 << max(INDEX_BITS, (len(points) - 1).bit_length())) - 1)
    queries, points = np.asarray(queries, np.float64), np.asarray(points, np.float64)
    left = np.column_stack([queries, np.ones(len(queries)), (queries**2).sum(1) + DISTANCE_FLOOR])
    right = np.column_stack([-2 * points, (points**2).sum(1), np.ones(len(points))]).T.copy()
    index = np.arange(len(points), dtype=np.int32)
    found = np.empty((len(queries), k), np.int32)
    for rows in chunks(len(queries), 64):
        keys = (left[rows] @ right).astype(np.float32).view(np.int32)
        keys &= ~mask
        keys |= index
        keys.partition(k - 1, axis=1)
        found[rows] = keys[:, :k]
    found.sort(axis=1)
    return found & mask


def nearest_others(points: Array, k: int) -> Array:
    """For each point, its k nearest other points."""
    found = nearest(points, points, k + 1)
    itself_last = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last, axis=1)[:, :-1]

"""Greedy k-center covers (CNLDD, Algorithm 1)."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.ops.neighbours import nearest


def greedy_cover(points: Array, size: int) -> Array:
    """Indices of `size` points whose covering radius is at most twice the least possible.

    It starts from the point nearest the mean and keeps adding the point farthest from those chosen.
    """
    if size >= len(points):
        return np.arange(len(points))
    centred = (points - points.mean(0)).astype(np.float32)
    norms = (centred**2).sum(1)
    # All the products at once are far quicker than one a pick, where they fit in memory.
    products = centred @ centred.T if len(points) <= 8192 else None
    chosen = np.empty(size, np.int64)
    distances = np.full(len(points), np.inf, np.float32)
    pick = int(norms.argmin())
    for rank in range(size):
        chosen[rank] = pick
        product = centred @ centred[pick] if products is None else products[pick]
        np.minimum(distances, norms - 2 * product + norms[pick], out=distances)
        distances[pick] = -np.inf
        pick = int(distances.argmax())
    return chosen


def two_step_cover(points: Array, n_new: int, capacity: int, new_share: float, eligible: Array | None = None) -> Array:
    """Indices of the rows to keep, of which the last `n_new` are new (Algorithm 2, steps 13 and 14).

    First cover the new rows by the share ρ of them, or by more if the buffer would otherwise stay short. Then cover
    those and the buffer by `capacity` rows. With the mask `eligible`, the other new rows take no part.
    """
    n_old = len(points) - n_new
    new = n_old + (np.arange(n_new) if eligible is None else np.flatnonzero(eligible))
    admitted = new[greedy_cover(points[new], max(round(new_share * n_new), capacity - n_old, 1))]
    candidates = np.concatenate([np.arange(n_old), admitted])
    return np.sort(candidates[greedy_cover(points[candidates], capacity)])


def covering_radius(points: Array, centres: Array) -> float:
    """The greatest distance from a point to its nearest centre."""
    return float(np.linalg.norm(points - centres[nearest(points, centres, 1)[:, 0]], axis=1).max())

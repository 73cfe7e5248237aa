"""Nearest-neighbour experts on the most recent rows."""

import numpy as np
from scipy.sparse import csr_array

from driftsieve.core.arrays import Array
from driftsieve.core.space import Space
from driftsieve.ops.neighbours import nearest

REACH = 2000
NEIGHBOURS = 32
RANK_SCALES = (1.0, 4.0, 16.0)
RECENT_SCALE, RECENT_HALF_LIFE = 8.0, 400.0
VOTES = len(RANK_SCALES) + 1


def signed_roots(x: Array, space: Space) -> Array:
    """Square roots of the raw numbers. They suit counts and shares, whose spread grows with their size."""
    raw = space.raw(x)
    return np.sign(raw) * np.sqrt(np.abs(raw))


def standardise(points: Array) -> tuple[Array, float]:
    """The centre and the scale that bring `points` to about unit length."""
    centre = points.mean(0)
    return centre, float(np.sqrt(((points - centre) ** 2).sum(1).mean())) or 1.0


def rank_weights(count: int) -> Array:
    return np.exp(-np.arange(count) / np.array([*RANK_SCALES, RECENT_SCALE])[:, None])


def recency(ages: Array) -> Array:
    return 0.5 ** (np.minimum(ages, 20 * RECENT_HALF_LIFE) / RECENT_HALF_LIFE)


def neighbour_votes(queries: Array, points: Array, targets: Array, ages: Array) -> Array:
    """Votes of each query's neighbours, shaped (VOTES, rows, classes).

    A neighbour's say fades with its rank, at three rates. The last vote also fades with age.
    """
    centre, scale = standardise(points)
    near = nearest((queries - centre) / scale, (points - centre) / scale, NEIGHBOURS)
    n, count = near.shape
    weights = np.repeat(rank_weights(count)[:, None], n, axis=1)
    weights[-1] *= recency(ages)[near]
    starts = np.arange(VOTES * n + 1) * count
    ballots = csr_array((weights.ravel(), np.tile(near.ravel(), VOTES), starts), (VOTES * n, len(points)))
    return (ballots @ targets).reshape(VOTES, n, -1)

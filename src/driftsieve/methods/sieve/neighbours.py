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


class Voters:
    """Labelled points, centred and scaled to about unit length.

    A neighbour's say fades with its rank, at three rates. The last vote also fades with age.
    """

    def __init__(self, points: Array, targets: Array, ages: Array) -> None:
        self.centre = points.mean(0, dtype=np.float64)
        self.points = points - self.centre
        self.scale = float(np.sqrt(np.vdot(self.points, self.points) / len(points))) or 1.0
        self.points /= self.scale
        self.targets, self.recency = targets, np.exp2(-np.minimum(ages / RECENT_HALF_LIFE, 20))
        self.count = min(NEIGHBOURS, len(points))
        self.rank_weights = np.exp(-np.arange(self.count) / np.array([*RANK_SCALES, RECENT_SCALE])[:, None])

    def votes(self, queries: Array) -> Array:
        """Shaped (VOTES, rows, classes)."""
        near, n = nearest((queries - self.centre) / self.scale, self.points, self.count), len(queries)
        weights = np.repeat(self.rank_weights[:, None], n, axis=1)
        weights[-1] *= self.recency[near]
        starts = np.arange(VOTES * n + 1, dtype=np.int32) * self.count
        ballots = csr_array((weights.ravel(), np.tile(near.ravel(), VOTES), starts), (VOTES * n, len(self.points)))
        return (ballots @ self.targets).reshape(VOTES, n, -1)

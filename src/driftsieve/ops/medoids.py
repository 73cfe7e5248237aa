"""Facility location."""

import heapq

import numpy as np
from sklearn.metrics import euclidean_distances

from driftsieve.core.arrays import Array


def greedy_medoids(points: Array, count: int) -> Array:
    """Up to `count` points, in the order in which each most lowers the total distance to the nearest chosen one.

    A point's gain can only fall, so a gain is computed anew only when it leads (Minoux, 1978).
    """
    distances = euclidean_distances(points)
    chosen = [int(distances.sum(1).argmin())]
    nearest = distances[chosen[0]].copy()
    gains = np.maximum(nearest - distances, 0).sum(1).tolist()
    queue = [(-gain, point) for point, gain in enumerate(gains) if point != chosen[0]]
    heapq.heapify(queue)
    while queue and len(chosen) < count:
        point = heapq.heappop(queue)[1]
        entry = (-float(np.maximum(nearest - distances[point], 0).sum()), point)
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(point)
            np.minimum(nearest, distances[point], out=nearest)
    return np.array(chosen)

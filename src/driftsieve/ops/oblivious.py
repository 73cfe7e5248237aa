"""Oblivious trees, which ask the same question of every row at each level, on features in 64 bins.

`bins` is always shaped (features, rows). A row's leaf has bit l set if it lies above the threshold of level l.
"""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.compiled import compiled

BINS = 64


def choose_splits(bins: Array, slopes: Array, shrinkage: float, features: Array, thresholds: Array) -> None:
    """Fill in each level's feature and threshold, greedily, by the squared error of `slopes`, shaped (1 to 3, rows)."""
    cells, sums = np.zeros(bins.shape[1], np.uint32), np.empty((4, BINS << len(features)), np.float32)
    _choose(bins, slopes, np.float32(shrinkage), features, thresholds, cells, sums, np.empty(BINS, np.float32))


@compiled
def _choose(
    bins: Array,
    slopes: Array,
    pull: np.float32,
    features: Array,
    thresholds: Array,
    cells: Array,
    sums: Array,
    gains: Array,
) -> None:
    for level in range(len(features)):
        best, size = -1.0, BINS << level
        for feature in range(len(bins)):
            own, counts = bins[feature], sums[3]
            for cell in range(size):
                counts[cell] = sums[0, cell] = sums[1, cell] = sums[2, cell] = 0
            for row in range(len(cells)):
                place = np.uint32(cells[row] + own[row])
                counts[place] += np.float32(1)
                sums[0, place] += slopes[0, row]
            for part in range(1, len(slopes)):
                for row in range(len(cells)):
                    sums[part, np.uint32(cells[row] + own[row])] += slopes[part, row]
            for cut in range(BINS):
                gains[cut] = 0
            for start in range(0, size, BINS):
                below = counts[start : start + BINS]
                _accumulate(below)
                for part in range(len(slopes)):
                    left = sums[part, start : start + BINS]
                    _accumulate(left)
                    rows, total = below[BINS - 1] + pull, left[BINS - 1]
                    for cut in range(BINS):
                        right = total - left[cut]
                        gains[cut] += left[cut] * left[cut] / (below[cut] + pull) + right * right / (rows - below[cut])
            for cut in range(BINS):
                if gains[cut] > best:
                    best, features[level], thresholds[level] = gains[cut], feature, cut
        own, threshold = bins[features[level]], thresholds[level]
        for row in range(len(cells)):
            cells[row] += size * (own[row] > threshold)


@compiled
def _accumulate(values: Array) -> None:
    total = np.float32(0)
    for place in range(len(values)):
        total += values[place]
        values[place] = total


def find_leaves(bins: Array, features: Array, thresholds: Array) -> Array:
    _find(bins, features, thresholds, leaves := np.empty(bins.shape[1], np.uint8))
    return leaves


@compiled
def _find(bins: Array, features: Array, thresholds: Array, leaves: Array) -> None:
    for row in range(len(leaves)):
        leaves[row] = 0
    for level in range(len(features)):
        own, threshold, bit = bins[features[level]], thresholds[level], np.uint8(1 << level)
        for row in range(len(leaves)):
            leaves[row] |= bit if own[row] > threshold else np.uint8(0)


def add_trees(bins: Array, features: Array, thresholds: Array, values: Array, logits: Array) -> None:
    """Add the leaves' `values`, shaped (trees, classes, leaves), to `logits`, shaped (classes, rows)."""
    _add(bins, features, thresholds, values, logits, np.empty(bins.shape[1], np.uint8))


@compiled
def _add(bins: Array, features: Array, thresholds: Array, values: Array, logits: Array, leaves: Array) -> None:
    for tree in range(len(features)):
        _find(bins, features[tree], thresholds[tree], leaves)
        for label in range(len(logits)):
            own, sums = values[tree, label], logits[label]
            for row in range(len(leaves)):
                sums[row] += own[leaves[row]]


def newton_steps(leaves: Array, slopes: Array, chances: Array, shrinkage: float, values: Array) -> None:
    """Fill `values`, shaped (classes, leaves), with each leaf's summed slope over its summed curvature."""
    values[:], curvature = 0, np.full(values.shape, shrinkage, np.float32)
    _sum_by_leaf(leaves, slopes, chances, values, curvature)
    values /= curvature


@compiled
def _sum_by_leaf(leaves: Array, slopes: Array, chances: Array, values: Array, curvature: Array) -> None:
    for label in range(len(values)):
        for row in range(len(leaves)):
            chance = chances[label, row]
            values[label, leaves[row]] += slopes[label, row]
            curvature[label, leaves[row]] += chance - chance * chance

"""Oblivious trees, which ask the same question of every row at each level, on features in 64 bins.

`bins` is always shaped (features, rows). A row's leaf has bit l set if it lies above the threshold of level l.
"""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.compiled import compiled

BINS = 64
COUNT_BITS, UNIT = 32, 1024
"""Slopes between -1 and 1, in steps of 1 / UNIT, can be summed over two million rows."""


def choose_splits(bins: Array, slopes: Array, depth: int, shrinkage: float) -> tuple[Array, Array]:
    """Each level's feature and threshold, chosen greedily by the squared error of `slopes`.

    A row's count and its slope, in fixed point, share one integer, so that one addition sums both.
    """
    packed = ((slopes * UNIT).astype(np.int64) << COUNT_BITS) + 1
    cells = np.zeros(bins.shape[1], np.uint16)
    features = np.zeros(depth, np.int64)
    thresholds = np.zeros(depth, np.uint8)
    for level in range(depth):
        sums = np.zeros(BINS << level, np.int64)
        gains = np.zeros((len(bins), BINS), np.float32)
        _add_gains(bins, cells, packed, np.float32(shrinkage), sums, np.empty(BINS, np.int64), gains)
        features[level], thresholds[level] = divmod(int(gains.argmax()), BINS)
        cells += (bins[features[level]] > thresholds[level]) * np.uint16(len(sums))
    return features, thresholds


@compiled
def _add_gains(
    bins: Array, cells: Array, packed: Array, shrinkage: np.float32, sums: Array, below: Array, gains: Array
) -> None:
    """`cells` holds where each row's leaf starts in `sums`, which is zero before and after."""
    for feature in range(len(bins)):
        for row in range(len(cells)):
            sums[np.uint16(cells[row] + bins[feature, row])] += packed[row]
        for leaf in range(len(sums) // BINS):
            total = 0
            for cut in range(BINS):
                total += sums[np.uint16(leaf * BINS + cut)]
                sums[np.uint16(leaf * BINS + cut)] = 0
                below[cut] = total
            for cut in range(BINS):
                gains[feature, cut] += _gain(below[cut], shrinkage) + _gain(total - below[cut], shrinkage)


@compiled
def _gain(packed: int, shrinkage: np.float32) -> np.float32:
    slope = np.float32(np.int32(packed >> COUNT_BITS))
    return slope * slope / (np.float32(np.int32(packed)) + shrinkage)


def add_trees(bins: Array, features: Array, thresholds: Array, values: Array, logits: Array) -> None:
    """Add the leaves' `values`, shaped (trees, classes, leaves), to `logits`, shaped (classes, rows)."""
    _add(bins, features, thresholds, values, logits, np.empty(bins.shape[1], np.uint8))


@compiled
def _add(bins: Array, features: Array, thresholds: Array, values: Array, logits: Array, leaves: Array) -> None:
    for tree in range(len(features)):
        for level in range(features.shape[1]):
            feature, threshold, bit = features[tree, level], thresholds[tree, level], np.uint8(1 << level)
            for row in range(len(leaves)):
                leaves[row] = leaves[row] & (bit - 1) | (bit if bins[feature, row] > threshold else 0)
        for label in range(len(logits)):
            for row in range(len(leaves)):
                logits[label, row] += values[tree, label, leaves[row]]


def newton_steps(bins: Array, thresholds: Array, slopes: Array, chances: Array, shrinkage: float) -> Array:
    """Each leaf's summed slope over its summed curvature, shaped (classes, leaves). `bins` has a line a level."""
    levels = np.arange(len(bins), dtype=np.uint8)[:, None]
    leaves = ((bins > thresholds[:, None]).view(np.uint8) << levels).sum(0, np.uint8)
    members = np.eye(1 << len(bins), dtype=np.float32).take(leaves, 0)
    return slopes @ members / ((chances - chances * chances) @ members + shrinkage)

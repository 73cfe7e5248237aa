"""Small randomised classification trees. scikit-learn's take four times as long to grow.

A tree is three tables with a line per node: `feature`, `threshold`, and the `children` at or below it and above it.
Leaves are numbered up from 0 and are their own children. Splits are numbered down from the root, which is the last.
Unsigned indices spare the compiled loops a test for negative ones.
"""

import numpy as np
from numpy import uintp

from driftsieve.core.arrays import Array
from driftsieve.core.compiled import compiled

MAX_DEPTH = 16
LEAST_LEAF = 3
MOST_CUTS = 128
BLOCK = 256


def grow_tree(x: Array, y: Array, size: int, tried: int, searched: bool, seed: int) -> tuple[Array, Array, Array]:
    """A tree of at most `size` nodes, which must be two for every `LEAST_LEAF` rows.

    Each split is the best by Gini's impurity among `tried` random features. A feature offers one random threshold,
    or if `searched` up to `MOST_CUTS` evenly spaced ones.
    """
    if size < 2 * max(len(y) // LEAST_LEAF, 1):
        raise ValueError(f"{len(y)} rows may need more than {size} nodes")
    feature, threshold = np.zeros(size, np.uint32), np.zeros(size, np.float32)
    children = np.repeat(np.arange(size, dtype=np.uint16)[:, None], 2, axis=1)
    children[-1] = 0
    columns, labels, n_classes = np.ascontiguousarray(x.T, np.float32), y.astype(np.uint32), int(y.max()) + 1
    _grow(
        columns, labels, tried, MOST_CUTS if searched else 1, np.array([seed], np.uint64),
        np.arange(len(y), dtype=np.uint32), np.arange(x.shape[1]), np.zeros((MAX_DEPTH + 2, 5), np.int64),
        np.zeros((4, max(len(y), n_classes)), np.uint32), np.zeros(len(y), np.float32),
        np.zeros((MOST_CUTS + 1) * n_classes, np.int32), n_classes, feature, threshold, children,
    )  # fmt: skip
    return feature, threshold, children


@compiled
def _uniform(state: Array) -> float:
    """Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) / 2.0**53


@compiled
def _grow(
    columns: Array, y: Array, tried: int, most_cuts: int, state: Array, rows: Array, order: Array, waiting: Array,
    scratch: Array, values: Array, histogram: Array, n_classes: int, feature: Array, threshold: Array, children: Array,
) -> None:  # fmt: skip
    """Depth first. A node that is `waiting` has a run of `rows`, a depth, a parent and a side."""
    labels, renamed, totals, left = scratch[0], scratch[1], scratch[2], scratch[3]
    waiting[0, 1], waiting[0, 3] = len(y), -1
    n_waiting, next_leaf, next_split = 1, 0, len(feature) - 1
    while n_waiting:
        n_waiting -= 1
        start, stop, depth = waiting[n_waiting, 0], waiting[n_waiting, 1], waiting[n_waiting, 2]
        parent, side, n = waiting[n_waiting, 3], waiting[n_waiting, 4], stop - start
        present, best, best_feature, best_cut = 0, 0.0, -1, np.float32(0)
        if n >= 2 * LEAST_LEAF and depth < MAX_DEPTH:
            for label in range(n_classes):
                renamed[label] = totals[label] = 0
            for row in range(n):  # number the classes that are here from 0, to keep the histograms small
                own = y[rows[uintp(start + row)]]
                if not renamed[own]:
                    present += 1
                    renamed[own] = present
                labels[row] = renamed[own] - 1
                totals[labels[row]] += 1
        cuts, varied = max(min(most_cuts, 2 * n // max(present, 1)), 1), 0
        for drawn in range(len(order) if present > 1 else 0):
            other = drawn + int(_uniform(state) * (len(order) - drawn))
            order[drawn], order[other] = order[other], order[drawn]
            column = order[drawn]
            low = high = columns[column, rows[start]]
            for row in range(n):
                value = values[row] = columns[uintp(column), rows[uintp(start + row)]]
                low, high = min(low, value), max(high, value)
            if high - low < 1e-7:
                continue
            density, shift = np.float32(cuts / (high - low)), np.float32(_uniform(state))
            for cell in range((cuts + 1) * present):
                histogram[cell] = 0
            for row in range(n):
                bin_ = min(int((values[row] - low) * density + shift), cuts)
                histogram[uintp(bin_ * present + labels[row])] += 1
            for label in range(present):
                left[label] = 0
            n_left, first = 0, -1
            for cut in range(cuts):
                before, left_squares, right_squares = n_left, 0, 0
                for label in range(present):
                    count = histogram[uintp(cut * present + label)]
                    left[label] += count
                    n_left += count
                    left_squares += int(left[label]) ** 2
                    right_squares += (int(totals[label]) - int(left[label])) ** 2
                if n_left < LEAST_LEAF or n - n_left < LEAST_LEAF:
                    continue
                purity = (left_squares * (n - n_left) + right_squares * n_left) / (n_left * (n - n_left))
                if purity > best:
                    best, best_feature, first = purity, column, cut
                elif n_left > before:
                    first = -1
                if first >= 0:  # the middle of a gap between rows
                    best_cut = np.float32(low + ((first + cut) / 2 + 1 - shift) / density)
            varied += 1
            if varied == tried:
                break
        middle = start
        for row in range(start, stop if best_feature >= 0 else start):
            moved = rows[uintp(row)]
            rows[uintp(row)], rows[uintp(middle)] = rows[uintp(middle)], moved
            middle += columns[uintp(best_feature), moved] <= best_cut
        if min(middle - start, stop - middle) < LEAST_LEAF:
            node, next_leaf = next_leaf, next_leaf + 1
        else:
            node, next_split = next_split, next_split - 1
            feature[node], threshold[node] = best_feature, best_cut
            for child in range(2):
                waiting[n_waiting, 0], waiting[n_waiting, 1] = middle if child else start, stop if child else middle
                waiting[n_waiting, 2], waiting[n_waiting, 3], waiting[n_waiting, 4] = depth + 1, node, child
                n_waiting += 1
        if parent >= 0:
            children[parent, side] = node


def count_leaves(children: Array) -> int:
    """The most leaves in any of a stack of trees: one more than its splits."""
    return int((children[:, :, 0] != children[:, :, 1]).any(0).sum()) + 1


def descend(x: Array, feature: Array, threshold: Array, children: Array) -> Array:
    """The leaf of each row in each of a stack of trees, shaped (trees, rows)."""
    leaves = np.full((len(feature), len(x)), feature.shape[1] - 1, np.uint16)
    _descend(np.ascontiguousarray(x, np.float32), feature, threshold, children, leaves)
    return leaves


@compiled
def _descend(x: Array, feature: Array, threshold: Array, children: Array, nodes: Array) -> None:
    """A block of rows goes down a level at a time, so that no row waits for the one before."""
    for start in range(0, len(x), BLOCK):
        for tree in range(len(feature)):
            for _ in range(MAX_DEPTH):
                for row in range(uintp(start), uintp(min(start + BLOCK, len(x)))):
                    node = nodes[tree, row]
                    nodes[tree, row] = children[tree, node, uintp(x[row, feature[tree, node]] > threshold[tree, node])]

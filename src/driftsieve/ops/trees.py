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
DRAWS = 4096
"""The random numbers of a tree, which it goes round and round."""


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
    rng = np.random.default_rng(seed)
    rows = np.arange(len(y), dtype=np.uint32)
    _grow(
        columns, labels, tried, MOST_CUTS if searched else 1, rng.random(DRAWS), rows, np.arange(x.shape[1]),
        np.zeros((MAX_DEPTH + 2, 4), np.int64), np.zeros((3, n_classes), np.int64), np.empty_like(rows),
        np.empty(len(y), np.float32), np.zeros((MOST_CUTS + 1) * n_classes, np.int32), feature, threshold,
        children.reshape(-1),
    )  # fmt: skip
    return feature, threshold, children


@compiled
def _grow(
    columns: Array, y: Array, tried: int, most_cuts: int, draws: Array, rows: Array, order: Array, waiting: Array,
    by_class: Array, labels: Array, values: Array, histogram: Array, feature: Array, threshold: Array, children: Array,
) -> None:  # fmt: skip
    """Depth first. A node that is `waiting` has a run of `rows`, a depth, and its place among the flat `children`."""
    renamed, totals, left = 0, 1, 2  # the lines of `by_class`
    waiting[0, 1] = len(y)
    n_waiting, next_leaf, next_split, draw = 1, 0, len(feature) - 1, 0
    while n_waiting:
        n_waiting -= 1
        start, stop, depth = waiting[n_waiting, 0], waiting[n_waiting, 1], waiting[n_waiting, 2]
        n, present, best, best_feature, best_cut = stop - start, 0, 0.0, 0, np.float32(np.inf)
        for label in range(by_class.shape[1]):
            by_class[renamed, label] = by_class[totals, label] = 0
        for row in range(n):  # number the classes that are here from 0, to keep the histograms small
            own = y[rows[uintp(start + row)]]
            if not by_class[renamed, own]:
                present += 1
                by_class[renamed, own] = present
            labels[row] = by_class[renamed, own] - 1
            by_class[totals, labels[row]] += 1
        cuts = 2 * n // present if 2 * n < most_cuts * present else most_cuts
        untried = tried * (present > 1) * (n >= 2 * LEAST_LEAF) * (depth < MAX_DEPTH)
        for drawn in range(len(order)):
            if not untried:
                break
            draw = (draw + 1) % DRAWS
            other = drawn + np.int64(draws[draw] * (len(order) - drawn))
            column, order[other] = order[other], order[drawn]
            order[drawn] = column
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for row in range(n):
                value = values[row] = columns[uintp(column), rows[uintp(start + row)]]
                low = value if value < low else low  # `min` and `max` take longer to compile
                high = value if value > high else high
            if high - low < 1e-7:
                continue
            untried -= 1
            density, shift = np.float32(cuts / (high - low)), np.float32(0.999 * draws[DRAWS - 1 - draw])
            for row in range(n):
                histogram[uintp(np.int64((values[row] - low) * density + shift) * present + labels[row])] += 1
            n_left, first = 0, -1
            for cut in range(cuts + 1):
                before, left_squares, right_squares = n_left, 0, 0
                for label in range(present):
                    count, histogram[uintp(cut * present + label)] = histogram[uintp(cut * present + label)], 0
                    below = by_class[left, label] = by_class[left, label] * (cut > 0) + count
                    above = by_class[totals, label] - below
                    n_left += count
                    left_squares += below * below
                    right_squares += above * above
                if (n_left >= LEAST_LEAF) & (n - n_left >= LEAST_LEAF):
                    purity = (left_squares * (n - n_left) + right_squares * n_left) / (n_left * (n - n_left))
                    if purity > best:
                        best, best_feature, first = purity, column, cut
                    elif n_left > before:
                        first = -1
                    if first >= 0:  # the middle of a gap between rows
                        best_cut = np.float32(low + ((first + cut) / 2 + 1 - shift) / density)
        middle = start
        for row in range(start, stop):
            moved = rows[uintp(row)]
            rows[uintp(row)], rows[uintp(middle)] = rows[uintp(middle)], moved
            middle += columns[uintp(best_feature), moved] <= best_cut
        is_split = (middle - start >= LEAST_LEAF) & (stop - middle >= LEAST_LEAF)
        children[waiting[n_waiting, 3]] = next_split if is_split else next_leaf
        if is_split:
            feature[next_split], threshold[next_split] = best_feature, best_cut
            waiting[n_waiting, 1] = waiting[n_waiting + 1, 0] = middle
            waiting[n_waiting + 1, 1] = stop
            waiting[n_waiting, 2] = waiting[n_waiting + 1, 2] = depth + 1
            waiting[n_waiting, 3], waiting[n_waiting + 1, 3] = 2 * next_split, 2 * next_split + 1
            n_waiting += 2
            next_split -= 1
        else:
            next_leaf += 1
    children[0] = 0  # the root, which has no parent, was written there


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
        stop = start + BLOCK if start + BLOCK < len(x) else len(x)
        for tree in range(len(feature)):
            for _ in range(MAX_DEPTH):
                for row in range(uintp(start), uintp(stop)):
                    node = nodes[tree, row]
                    nodes[tree, row] = children[tree, node, uintp(x[row, feature[tree, node]] > threshold[tree, node])]

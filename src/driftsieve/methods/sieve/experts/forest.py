"""A rolling forest, for thresholds and categories."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.compiled import compiled
from driftsieve.core.space import Space
from driftsieve.memory.buffer import latest_of_each
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.methods.sieve.tokens import Tokens, add_up
from driftsieve.ops.trees import LEAST_LEAF, MAX_DEPTH, count_leaves, descend, grow_tree

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

TREES = 24
RENEWAL, MOST_NEW_TREES = 12, 6
"""The trees that are planted while the window turns over once, and the most in one timestep."""
ROWS_PER_TREE = 1500
MAX_NODES = 2 * ROWS_PER_TREE // LEAST_LEAF
MOST_TRIED = 16
"""Of the features, at each split. More gained nothing on wide tables."""
MAX_CLASSES = 100
READINGS = ("slow", "boosted")
HALF_LIVES = np.array([3000, 1000], np.float32)
"""Of the rows in each reading. The first is long so that the latest class does not sway it."""
BOOSTING_RATE = 0.25


class Forest(Expert):
    """A few new trees each timestep replace the oldest, while every leaf is refilled from the window.

    The trees are read two ways: averaged, and boosted, each leaf fitting what the newer trees left over.
    """

    name = "forest"
    may_wait = True
    saved = shared = ("feature", "threshold", "children", "variants", "values", "ids", "leaves")

    def __init__(self) -> None:
        self.feature: Array = np.zeros((0, MAX_NODES), np.uint32)
        self.threshold: Array = np.zeros((0, MAX_NODES), np.float32)
        self.children: Array = np.zeros((0, MAX_NODES, 2), np.uint16)
        self.variants = list(READINGS)
        self.values: Array = np.zeros((0, 0, len(READINGS), 0), np.float32)  # by tree, leaf, reading and class
        self.ids: Array = np.zeros(0, np.int64)  # of the window's rows, when it last learnt
        self.leaves: Array = np.zeros((0, 0), np.uint16)  # of each of those in each tree

    def __len__(self) -> int:
        return len(self.feature)

    def grow(self, n_classes: int, space: Space) -> None:
        if n_classes > MAX_CLASSES:  # leaves with a value per class would dwarf the rest of the model
            self.restore(Forest().state())
        self.values = widen(self.values, n_classes)

    @property
    def is_active(self) -> bool:
        return len(self) > 0

    def learn(self, batch: Batch, memory: Memory) -> None:
        self._renew(memory)
        self._refill(memory)

    def revise(self, revision: Revision, memory: Memory) -> None:
        self._refill(memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.values = mapping.summed(self.values)
        self.ids = memory.buffer.ids
        self.leaves = self.descend(memory.buffer.x)
        self._refill(memory)
        return True

    def descend(self, x: Array) -> Array:
        return descend(x, self.feature, self.threshold, self.children)

    def _renew(self, memory: Memory) -> None:
        """Follow the window, and replace trees in proportion to its new rows.

        Every new tree sees the latest rows of each rare class.
        """
        if self.values.shape[-1] > MAX_CLASSES:
            return
        window, rng = memory.buffer.rows, memory.context.rng("forest")
        stayed = np.isin(self.ids, window.ids)
        n_old = int(stayed.sum())
        self.ids = window.ids
        self.leaves = np.concatenate([self.leaves.compress(stayed, axis=1), self.descend(window.x[n_old:])], axis=1)
        count = min(int(memory.effort * RENEWAL * (1 - n_old / len(window)) + rng.random()), MOST_NEW_TREES)
        if not count:
            return
        priority = window.ids * np.log(2) / ROWS_PER_TREE
        priority[latest_of_each(window.y, memory.floor)] = priority.max() + 1
        planted = [
            np.array(tables) for tables in zip(*(_plant(window, priority, rng) for _ in range(count)), strict=True)
        ]
        tables = self.feature, self.threshold, self.children, self.leaves
        self.feature, self.threshold, self.children, self.leaves = (
            np.concatenate([new, old])[:TREES]
            for new, old in zip([*planted, descend(window.x, *planted)], tables, strict=True)
        )

    def _refill(self, memory: Memory) -> None:
        """Set the leaves' values from the window's targets."""
        if not len(self):
            return
        targets = memory.targets()
        slow, fast = np.exp2(-np.minimum(memory.ages.astype(np.float32) / HALF_LIVES[:, None], 60)) * memory.mass
        masses = np.zeros((len(self), count_leaves(self.children)), np.float32)
        self.variants = list(READINGS)
        self.values = np.zeros((*masses.shape, len(READINGS), targets.shape[1]), np.float32)
        _fill(self.leaves, fast, targets * slow[:, None], targets, masses, self.values)
        self.values[:, :, 0] /= np.einsum("tlc->tl", self.values[:, :, 0])[:, :, None] + 0.3

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        n_trees, n_leaves, n_readings, n_classes = self.values.shape
        lines = self.descend(rows.x).T + np.arange(n_trees) * n_leaves
        sums = add_up(Tokens.of(lines * (n_readings * n_classes), 1), self.values.ravel(), n_readings * n_classes)
        return sums.reshape(len(rows), n_readings, n_classes).transpose(1, 0, 2)

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        x, graph, starts = rows.x, rows.x.graph, np.arange(len(self)) * MAX_NODES
        tables = self.children + starts[:, None, None], self.feature.astype(np.int64), self.threshold.astype(np.float64)
        children, feature, threshold = (graph.constant(table.ravel()) for table in tables)
        node = (x.columns([0]) * 0.0).cast(np.int64) + (starts + MAX_NODES - 1)
        for _ in range(MAX_DEPTH):
            right = x("GatherElements", feature("Gather", node), axis=1) > threshold("Gather", node)
            node = children("Gather", node * 2 + right.cast(np.int64))
        leaf = node + (np.arange(len(self)) * self.values.shape[1] - starts)
        return graph("Gather", self.values.reshape(-1, *self.values.shape[2:]), leaf).cast(np.float64).sum(1)


@compiled
def _fill(leaves: Array, weights: Array, weighted: Array, residuals: Array, masses: Array, values: Array) -> None:
    """The first reading sums the `weighted` targets. The second takes its leaves' values off the `residuals`."""
    n_rows, n_classes = residuals.shape
    for tree in range(len(leaves)):
        for row in range(n_rows):
            leaf, weight = leaves[tree, row], weights[row]
            masses[tree, leaf] += weight
            for label in range(n_classes):
                values[tree, leaf, 0, label] += weighted[row, label]
                values[tree, leaf, 1, label] += weight * residuals[row, label]
        for place in range(masses.shape[1]):
            step = np.float32(BOOSTING_RATE / (masses[tree, place] + 2))
            for label in range(n_classes):
                values[tree, place, 1, label] *= step
        for row in range(n_rows):
            leaf = leaves[tree, row]
            for label in range(n_classes):
                residuals[row, label] -= values[tree, leaf, 1, label]


def _plant(window: Batch, priority: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """One tree, on a sample that favours recent rows.

    Half the trees search for their thresholds, which finds sharp rules; half draw them, which resists noise.
    """
    n, width = window.x.shape
    size = min(ROWS_PER_TREE, max(round(0.8 * n), 1))
    sample = np.argpartition(np.log(rng.standard_exponential(n)) - priority, size - 1)[:size]
    searched = rng.random() < 0.5
    tried = min(round((2 if searched else 3) * width**0.5), MOST_TRIED)
    return grow_tree(window.x[sample], window.y[sample], MAX_NODES, tried, searched, int(rng.integers(2**63)))

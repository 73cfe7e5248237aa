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
from driftsieve.ops.trees import LEAST_LEAF, MAX_DEPTH, count_leaves, descend, grow_tree

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

TREES = 24
RENEWAL, MOST_NEW_TREES = 12, 6
"""The trees that are planted while the window turns over once, and the most in one timestep."""
ROWS_PER_TREE = 1500
MAX_NODES = 2 * ROWS_PER_TREE // LEAST_LEAF
MAX_CLASSES = 100
HALF_LIVES = (3000.0, 400.0)
BOOSTING_HALF_LIFE, BOOSTING_RATE = 1000.0, 0.25
READINGS = len(HALF_LIVES) + 1


class Forest(Expert):
    """A few new trees each timestep replace the oldest, while every leaf is refilled from the window.

    The trees are read three ways: averaged at two rates of forgetting, and boosted, each leaf fitting what the
    newer trees left over.
    """

    name = "forest"
    variants = ("slow", "fast", "boosted")
    saved = shared = ("feature", "threshold", "children", "values", "leaves")

    def __init__(self) -> None:
        self.feature: Array = np.zeros((0, MAX_NODES), np.uint32)
        self.threshold: Array = np.zeros((0, MAX_NODES), np.float32)
        self.children: Array = np.zeros((0, MAX_NODES, 2), np.uint16)
        self.values: Array = np.zeros((0, 0, READINGS, 0), np.float32)  # by tree, leaf, reading and class
        self.leaves: Array = np.zeros((0, 0), np.uint16)  # of each window row in each tree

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
        self._renew(memory.buffer.rows, memory.stayed, memory.floor, memory.context.rng("forest"))
        self._refill(memory)

    def revise(self, revision: Revision, memory: Memory) -> None:
        self._refill(memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.values, self.leaves = mapping.summed(self.values), self.descend(memory.buffer.x)
        self._refill(memory)
        return True

    def descend(self, x: Array) -> Array:
        return descend(x, self.feature, self.threshold, self.children)

    def _renew(self, window: Batch, stayed: Array, rare: int, rng: np.random.Generator) -> None:
        """Follow a window in which the earlier rows `stayed` are followed by new ones, and replace trees in proportion.

        Every new tree sees the latest `rare` rows of each class.
        """
        if self.values.shape[-1] > MAX_CLASSES:
            return
        n_old = int(stayed.sum())
        self.leaves = np.concatenate([self.leaves.compress(stayed, axis=1), self.descend(window.x[n_old:])], axis=1)
        count = min(int(RENEWAL * (1 - n_old / len(window)) + rng.random()), MOST_NEW_TREES)
        if not count:
            return
        priority = window.ids * np.log(2) / ROWS_PER_TREE
        priority[latest_of_each(window.y, rare)] = priority.max() + 1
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
        if len(self):
            targets, ages, n_leaves = memory.targets(), memory.ages, count_leaves(self.children)
            self.values = np.zeros((len(self), n_leaves, READINGS, targets.shape[1]), np.float32)
            weights = np.exp2(-np.minimum(ages[:, None] / (*HALF_LIVES, BOOSTING_HALF_LIFE), 60).astype(np.float32))
            weights *= memory.mass[:, None]
            masses, labels = np.empty((n_leaves, READINGS), np.float32), targets.argmax(1).astype(np.uint32)
            _fill(self.leaves, targets, labels, weights, targets.copy(), masses, self.values)

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        sums = np.zeros((len(rows), self.values[0, 0].size), np.float32)
        _add_leaves(self.descend(rows.x), self.values.reshape(len(self), -1, sums.shape[1]), sums)
        return sums.reshape(len(rows), READINGS, -1).transpose(1, 0, 2)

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
def _fill(
    leaves: Array, targets: Array, labels: Array, weights: Array, residuals: Array, masses: Array, values: Array
) -> None:
    """`labels` marks the largest entry of each target, which is its only one unless the label was reviewed."""
    n_classes, boosted = targets.shape[1], READINGS - 1
    for tree in range(len(leaves)):
        for leaf in range(len(masses)):
            for reading in range(READINGS):
                masses[leaf, reading] = 2 if reading == boosted else 0.3
        for row in range(len(targets)):
            leaf, label = leaves[tree, row], labels[row]
            for reading in range(READINGS):
                masses[leaf, reading] += weights[row, reading]
            for reading in range(boosted):
                if targets[row, label] == 1:
                    values[tree, leaf, reading, label] += weights[row, reading]
                else:
                    for other in range(n_classes):
                        values[tree, leaf, reading, other] += weights[row, reading] * targets[row, other]
            weight = weights[row, boosted]
            for label in range(n_classes):
                values[tree, leaf, boosted, label] += weight * residuals[row, label]
        for leaf in range(len(masses)):
            for reading in range(READINGS):
                scale = np.float32((BOOSTING_RATE if reading == boosted else 1) / masses[leaf, reading])
                for label in range(n_classes):
                    values[tree, leaf, reading, label] *= scale
        for row in range(len(targets)):
            leaf = leaves[tree, row]
            for label in range(n_classes):
                residuals[row, label] -= values[tree, leaf, boosted, label]


@compiled
def _add_leaves(leaves: Array, values: Array, sums: Array) -> None:
    for tree in range(len(leaves)):
        for row in range(len(sums)):
            leaf = leaves[tree, row]
            for entry in range(sums.shape[1]):
                sums[row, entry] += values[tree, leaf, entry]


def _plant(window: Batch, priority: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """One tree, on a sample that favours recent rows.

    Half the trees search for their thresholds, which finds sharp rules; half draw them, which resists noise.
    """
    n, width = window.x.shape
    size = min(ROWS_PER_TREE, max(round(0.8 * n), 1))
    sample = np.argpartition(np.log(rng.standard_exponential(n)) - priority, size - 1)[:size]
    searched = rng.random() < 0.5
    tried = round((2 if searched else 3) * width**0.5)
    return grow_tree(window.x[sample], window.y[sample], MAX_NODES, tried, searched, int(rng.integers(2**63)))

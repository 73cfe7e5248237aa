"""A rolling forest, for thresholds and categories."""

import warnings

import numpy as np
from scipy.sparse import csc_array, csr_array

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.memory.buffer import latest_of_each

TREES = 24
RENEWAL, MOST_NEW_TREES = 12, 6
"""The trees that are planted while the window turns over once, and the most in one timestep."""
ROWS_PER_TREE = 1500
MAX_DEPTH = 16
MAX_NODES = 2 * ROWS_PER_TREE // 3
MAX_CLASSES = 100
HALF_LIVES = (3000.0, 400.0)
BOOSTING_HALF_LIFE, BOOSTING_RATE = 1000.0, 0.25
READINGS = len(HALF_LIVES) + 1


class Forest(Stateful):
    """A few new trees each timestep replace the oldest, while every leaf is refilled from the window.

    The trees are read three ways: averaged at two rates of forgetting, and boosted, each leaf fitting what the
    newer trees left over. A leaf is its own child on both sides.
    """

    saved = ("feature", "threshold", "children", "values", "leaves")

    def __init__(self) -> None:
        self.feature: Array = np.zeros((0, MAX_NODES), np.int32)
        self.threshold: Array = np.zeros((0, MAX_NODES))
        self.children: Array = np.zeros((0, MAX_NODES, 2), np.int16)
        self.values: Array = np.zeros((0, MAX_NODES, READINGS, 0), np.float32)
        self.leaves: Array = np.zeros((0, 0), np.int16)  # of each window row in each tree

    def __len__(self) -> int:
        return len(self.feature)

    def grow(self, n_classes: int, space: Space) -> None:
        if n_classes > MAX_CLASSES:  # leaves with a value per class would dwarf the rest of the model
            self.restore(Forest().state())
        self.values = widen(self.values, n_classes)

    def descend(self, x: Array) -> Array:
        """The leaf of each row in each tree, shaped (trees, rows)."""
        roots = np.arange(len(self)) * MAX_NODES
        children = (self.children + roots[:, None, None]).ravel()
        feature, threshold, cells = self.feature.ravel(), self.threshold.ravel(), np.ravel(x)
        node = np.repeat(roots, len(x)).reshape(len(self), len(x))
        row_start = np.arange(len(x)) * x.shape[1]
        for _ in range(MAX_DEPTH):
            node = children.take(2 * node + (cells.take(row_start + feature.take(node)) > threshold.take(node)))
        return (node - roots[:, None]).astype(np.int16)

    def learn(self, window: Batch, stayed: Array, rare: int, rng: np.random.Generator) -> None:
        """Follow a window in which the earlier rows `stayed` are followed by new ones, and replace trees in proportion.

        Every new tree sees the latest `rare` rows of each class.
        """
        if self.values.shape[-1] > MAX_CLASSES:
            return
        n_old = int(stayed.sum())
        self.leaves = np.concatenate([self.leaves[:, stayed], self.descend(window.x[n_old:])], axis=1)
        count = min(int(RENEWAL * (1 - n_old / len(window)) + rng.random()), MOST_NEW_TREES)
        if not count:
            return
        priority = window.ids * np.log(2) / ROWS_PER_TREE
        priority[latest_of_each(window.y, rare)] = priority.max() + 1
        planted = zip(*(_plant(window, priority, rng) for _ in range(count)), strict=True)
        self.feature, self.threshold, self.children, self.leaves = (
            np.concatenate([np.array(new), old])[:TREES]
            for new, old in zip(planted, (self.feature, self.threshold, self.children, self.leaves), strict=True)
        )

    def fill(self, targets: Array, ages: Array) -> None:
        """Set the leaves' values from the window's targets."""
        if not len(self):
            return
        n_classes = targets.shape[1]
        self.values = np.empty((len(self), MAX_NODES, READINGS, n_classes), np.float32)
        targets, membership = targets.astype(np.float32), _membership(self.leaves, np.float32).T
        weights = np.exp2(-np.minimum(ages[:, None] / (*HALF_LIVES, BOOSTING_HALF_LIFE), 60)).astype(np.float32)
        masses = (membership @ weights).reshape(len(self), MAX_NODES, READINGS, 1)
        sums = membership @ (weights[:, :-1, None] * targets[:, None]).reshape(len(targets), -1)
        np.divide(
            sums.reshape(len(self), MAX_NODES, -1, n_classes), masses[:, :, :-1] + 0.3, out=self.values[:, :, :-1]
        )
        steps, residual = BOOSTING_RATE / (masses[:, :, -1] + 2), targets
        weighted = csc_array(
            (weights[:, -1].copy(), self.leaves[0].astype(np.int32), np.arange(len(ages) + 1, dtype=np.int32)),
            (MAX_NODES, len(ages)),
        )
        for tree, leaves in enumerate(self.leaves.astype(np.int32)):
            weighted.indices = leaves  # one matrix serves every tree: building it costs more than using it
            self.values[tree, :, -1] = values = steps[tree] * (weighted @ residual)
            residual -= values.take(leaves, axis=0)

    def opinions(self, x: Array) -> Array:
        """Raw scores, shaped (READINGS, rows, classes)."""
        n_classes = self.values.shape[-1]
        sums = _membership(self.descend(x), np.float32) @ self.values.reshape(-1, READINGS * n_classes)
        return sums.reshape(len(x), READINGS, n_classes).transpose(1, 0, 2)


def _membership(leaves: Array, dtype: type = np.float64) -> csr_array:
    """A (rows, all nodes) matrix with a one where a row ends."""
    trees, n = leaves.shape
    nodes = (leaves.T + np.arange(trees, dtype=np.int32) * MAX_NODES).ravel()
    return csr_array((np.ones(len(nodes), dtype), nodes, np.arange(n + 1) * trees), (n, trees * MAX_NODES))


def _plant(window: Batch, priority: Array, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """One tree on a sample that favours recent rows: its features, thresholds and children, and the window's leaves.

    Half the trees search for their thresholds, which finds sharp rules; half draw them, which resists noise.
    """
    from sklearn import config_context  # here, so that predicting does not wait for scikit-learn to load
    from sklearn.tree import DecisionTreeClassifier

    n, width = window.x.shape
    size = min(ROWS_PER_TREE, max(round(0.8 * n), 1))
    sample = np.argpartition(np.log(rng.standard_exponential(n)) - priority, size - 1)[:size]
    searched = rng.random() < 0.5
    tree = DecisionTreeClassifier(
        splitter="best" if searched else "random",
        max_features=min(width, round((2 if searched else 3) * width**0.5)),
        max_depth=MAX_DEPTH,
        min_samples_leaf=3,
        random_state=int(rng.integers(2**31)),
    )
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        nodes = tree.fit(window.x[sample], window.y[sample], check_input=False).tree_
    children = np.column_stack([nodes.children_left, nodes.children_right])
    children = np.where(children < 0, np.arange(len(children))[:, None], children)
    return (
        widen(np.maximum(nodes.feature, 0).astype(np.int32), MAX_NODES),
        widen(nodes.threshold, MAX_NODES),
        widen(children.astype(np.int16), MAX_NODES, axis=0),
        nodes.apply(window.x).astype(np.int16),
    )

"""A rolling forest, for thresholds and categories."""

import warnings

import numpy as np
from scipy.sparse import csr_array

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

TREES = 32
MOST_NEW_TREES = 16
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

    def learn(self, window: Batch, n_new: int, rng: np.random.Generator) -> None:
        """Follow a window whose last `n_new` rows are new, and replace trees in proportion."""
        if self.values.shape[-1] > MAX_CLASSES:
            return
        n_new = min(n_new, len(window))
        kept = self.leaves[:, self.leaves.shape[1] - (len(window) - n_new) :]
        self.leaves = np.concatenate([kept, self.descend(window.x[-n_new:])], axis=1)
        count = min(int(TREES * n_new / len(window) + rng.random()), MOST_NEW_TREES)
        if not count:
            return
        planted = zip(*(_plant(window, rng) for _ in range(count)), strict=True)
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
        membership = _membership(self.leaves).T
        for reading, half_life in enumerate(HALF_LIVES):
            weights = 0.5 ** (ages / half_life)
            means = (membership @ (targets * weights[:, None])) / (membership @ weights + 0.3)[:, None]
            self.values[:, :, reading] = means.reshape(len(self), MAX_NODES, n_classes)
        weights = 0.5 ** (ages / BOOSTING_HALF_LIFE)
        steps = BOOSTING_RATE / ((membership @ weights).reshape(len(self), MAX_NODES, 1) + 2)
        residual, classes = targets.copy(), np.arange(n_classes)
        for tree, leaves in enumerate(self.leaves.astype(np.int64)):
            cells = (leaves[:, None] * n_classes + classes).ravel()
            sums = np.bincount(cells, (residual * weights[:, None]).ravel(), MAX_NODES * n_classes)
            self.values[tree, :, -1] = values = steps[tree] * sums.reshape(MAX_NODES, n_classes)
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


def _plant(window: Batch, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """One tree on a sample that favours recent rows: its features, thresholds and children, and the window's leaves.

    Half the trees search for their thresholds, which finds sharp rules; half draw them, which resists noise.
    """
    from sklearn import config_context  # here, so that predicting does not wait for scikit-learn to load
    from sklearn.tree import DecisionTreeClassifier

    n, width = window.x.shape
    size = min(ROWS_PER_TREE, max(round(0.8 * n), 1))
    sample = np.argpartition(-window.ids * np.log(2) / ROWS_PER_TREE - rng.gumbel(size=n), size - 1)[:size]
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

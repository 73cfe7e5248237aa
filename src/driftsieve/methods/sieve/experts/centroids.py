"""Class means with a shared covariance: linear discriminant analysis."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, softmax, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.memory.features import MAX_LINEAR
from driftsieve.memory.sums import RidgeSums
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import RARE, minority, through, unmixing

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

LEAST_CLASSES = 12
SHRINKAGE = 0.1
NEVER = -100.0
FARTHEST = 2.0
"""Features are clipped here before they are unbent, which is 3.6 times a column's scale from its centre."""
MOST_WIDTH = 256
"""Beyond these features, a second covariance would cost much and add little."""


class Centroids(Expert):
    """Least squares masks a class that lies between others, as most do when they are many. Means mask none.

    With few classes it adds little, and is overconfident where inputs have moved. So it is inactive unless one is rare.

    It works from the long memory's sums. But a table's features are the asinh of its numbers, which bends Gaussian
    classes and among many costs about two points. So a table that starts with many gets `sums` of the unbent numbers.
    """

    name = "centroids"
    is_lasting = True
    saved = ("head", "bias", "sums")
    shared = ("head", "bias")

    def __init__(self) -> None:
        self.head: Array = np.zeros((0, 0))
        self.bias: Array = np.zeros(0)
        self.sums = RidgeSums(np.inf)

    @property
    def is_active(self) -> bool:
        return bool(self.head.any())

    @property
    def unbends(self) -> bool:
        return self.sums.gram.size > 0

    def grow(self, n_classes: int, space: Space) -> None:
        suits = n_classes >= LEAST_CLASSES and space.kind == "table" and 0 < space.width <= MOST_WIDTH
        if self.unbends or (suits and not self.head.size):
            self.sums.resize(n_classes, 1 + min(space.width, MAX_LINEAR), len(self.sums.gram))
        self.head = widen(widen(self.head, n_classes), space.width, axis=0)
        self.bias = widen(self.bias, n_classes, fill=NEVER)

    def learn(self, batch: Batch, memory: Memory) -> None:
        if self.unbends:
            self.sums.add(self._features(batch.x, memory), batch.y, batch.ids, batch.weights)
        self._solve(memory)

    def _solve(self, memory: Memory) -> None:
        is_rare = 0 < minority(memory.buffer.y) < RARE * len(memory.buffer)
        if not (self.is_active or is_rare or len(self.bias) >= LEAST_CLASSES):
            return
        long = self.sums if self.unbends else memory.long
        gain, overall = memory.context.space.gain, memory.noise.overall
        size = 1 + min(len(gain), MAX_LINEAR)
        gram = long.gram[:size, :size]
        sums = through(long.targets(overall)[:size], unmixing(overall))
        rows, centre = gram[0, 0], gram[0, 1:] / gram[0, 0]
        counts = np.maximum(sums[0], np.maximum(long.noisy[0] / 4, 1e-9))
        means = (sums[1:] - centre[:, None] * sums[0]) / counts
        total = gram[1:, 1:] / rows - np.outer(centre, centre)
        # Undoing the noise can overstate the means, which must leave some variance in every direction.
        spare = max(rows - len(counts), 1) / rows
        within = _without_chance_correlations((total - (means * counts) @ means.T / rows) / spare, spare * rows)
        ridge = (SHRINKAGE + size / rows) * np.trace(total) / size + 1e-9
        values, vectors = np.linalg.eigh(within)
        head = vectors @ (vectors.T @ means / (np.maximum(values, 0) + ridge)[:, None])
        self.bias = (
            np.maximum(np.log(_without_chance_differences(counts) / rows), NEVER)
            - centre @ head
            - (means * head).sum(0) / 2
        )
        self.head = head[np.arange(len(gain)) % MAX_LINEAR] * gain[:, None]

    def revise(self, revision: Revision, memory: Memory) -> None:
        if self.unbends:
            self.sums.revise(self._features(revision.rows.x, memory), revision)
        self._solve(memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.head, self.bias = self.head[:, mapping.largest], self.bias[mapping.largest]
        if self.unbends:
            self.sums.remap_classes(mapping)
        self._solve(memory)
        return True

    def _features(self, x: Array, memory: Memory) -> Array:
        space = memory.context.space
        return np.column_stack([np.ones(len(x)), _unbent(x, space) * space.gain])[:, : len(self.sums.gram)]

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        x = _unbent(rows.x, memory.context.space) if self.unbends else rows.x
        return through(softmax(x @ self.head + self.bias), memory.transition)[None]

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        x = rows.x
        if self.unbends:
            near = x("Clip", -FARTHEST, FARTHEST)
            x = x.graph("Where", memory.context.space.scale > 0, (near("Exp") - near("Neg")("Exp")) / 2.0, x)
        return ((x @ self.head + self.bias)("Softmax", axis=1) @ memory.transition).reshape(0, 1, -1)


def _unbent(x: Array, space: Space) -> Array:
    return np.where(space.scale > 0, np.sinh(x.clip(-FARTHEST, FARTHEST), dtype=np.float64), x)


def _without_chance_differences(counts: Array) -> Array:
    """Shrink the classes' counts towards their mean, by the share of their variance that equal classes would have."""
    has_rows = counts > 1e-6
    own = counts[has_rows]
    chance = min(own.mean() / (own.var() + 1e-12), 1) if len(own) >= LEAST_CLASSES else 0.0
    return np.where(has_rows, counts + chance * (own.mean() - counts), counts)


def _without_chance_correlations(covariance: Array, rows: float) -> Array:
    """Shrink the entries off the diagonal by the share of their size that chance would give: 1/rows each, squared."""
    variances = covariance.diagonal().clip(1e-12)
    varied = np.count_nonzero(variances > 1e-9)
    diagonal = np.diag(covariance.diagonal())
    squares = ((covariance - diagonal) ** 2 / np.outer(variances, variances)).sum()
    chance = min(varied * (varied - 1) / rows / (squares + 1e-12), 1)
    return (1 - chance) * covariance + chance * diagonal

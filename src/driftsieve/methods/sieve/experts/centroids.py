"""Class means with a shared covariance: linear discriminant analysis, from the long memory's sums."""

from typing import TYPE_CHECKING

import numpy as np
import scipy

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.memory.features import MAX_LINEAR
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import RARE, minority, through, unmixing

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

LEAST_CLASSES = 12
SHRINKAGE = 0.1
NEVER = -100.0


class Centroids(Expert):
    """Least squares masks a class that lies between others, as most do when they are many. Means mask none.

    With few classes it adds little, and is overconfident where inputs have moved. So it is inactive unless one is rare.
    """

    name = "centroids"
    is_lasting = True
    saved = shared = ("head", "bias")

    def __init__(self) -> None:
        self.head: Array = np.zeros((0, 0))
        self.bias: Array = np.zeros(0)

    @property
    def is_active(self) -> bool:
        return bool(self.head.any())

    def grow(self, n_classes: int, space: Space) -> None:
        self.head = widen(widen(self.head, n_classes), space.width, axis=0)
        self.bias = widen(self.bias, n_classes, fill=NEVER)

    def learn(self, batch: Batch, memory: Memory) -> None:
        is_rare = 0 < minority(memory.buffer.y) < RARE * len(memory.buffer)
        if not (self.is_active or is_rare or len(self.bias) >= LEAST_CLASSES):
            return
        gain, overall = memory.context.space.gain, memory.noise.overall
        size = 1 + min(len(gain), MAX_LINEAR)
        gram, sums = memory.long.gram[:size, :size], through(memory.long.targets(overall)[:size], unmixing(overall))
        rows, centre = gram[0, 0], gram[0, 1:] / gram[0, 0]
        counts = np.maximum(sums[0], np.maximum(memory.long.noisy[0] / 4, 1e-9))
        means = (sums[1:] - centre[:, None] * sums[0]) / counts
        total = gram[1:, 1:] / rows - np.outer(centre, centre)
        # Undoing the noise can overstate the means, which must leave some variance in every direction.
        spare = max(rows - len(counts), 1) / rows
        within = (total - (means * counts) @ means.T / rows) / spare
        ridge = (SHRINKAGE + size / rows) * np.trace(total) / size + 1e-9
        values, vectors = np.linalg.eigh(within)
        head = vectors @ (vectors.T @ means / (np.maximum(values, 0) + ridge)[:, None])
        self.bias = np.maximum(np.log(counts / rows), NEVER) - centre @ head - (means * head).sum(0) / 2
        self.head = head[np.arange(len(gain)) % MAX_LINEAR] * gain[:, None]

    def revise(self, revision: Revision, memory: Memory) -> None:
        self.learn(revision.rows, memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.head, self.bias = self.head[:, mapping.largest], self.bias[mapping.largest]
        self.learn(memory.buffer.rows, memory)
        return True

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        return through(scipy.special.softmax(rows.x @ self.head + self.bias, axis=1), memory.transition)[None]

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        return ((rows.x @ self.head + self.bias)("Softmax", axis=1) @ memory.transition).reshape(0, 1, -1)

"""Fixed random features for ridge regression, after RanPAC (McDonnell et al., NeurIPS 2023)."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, chunks, widen
from driftsieve.core.random import random_stream
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

MAX_LINEAR = 1024


class RandomFeatures(Stateful):
    """φ(x) = [1, x, relu(xP + b)]. An input that is appended leaves φ of every earlier row as it was.

    Inputs past the first `MAX_LINEAR` share linear features, which bounds the sums on wide tables.
    """

    saved = shared = ("gain", "projection", "offset")

    def __init__(self, count: int, seed: int) -> None:
        self.seed = seed
        self.gain: Array = np.zeros(0)
        self.projection: Array = np.zeros((0, count))
        self.offset: Array = random_stream(seed, "feature offsets").normal(0, 0.5, count)

    @property
    def n_linear(self) -> int:
        """The number of leading features, the bias included, that are linear in x."""
        return 1 + min(len(self.gain), MAX_LINEAR)

    def __len__(self) -> int:
        return self.n_linear + len(self.offset)

    def grow(self, n_classes: int, space: Space) -> None:
        known = len(self.gain)
        if space.width > known:
            rows = random_stream(self.seed, "feature projection", known).normal(
                size=(space.width - known, len(self.offset))
            )
            self.projection = np.concatenate([self.projection, rows])
            self.gain = np.concatenate([self.gain, space.gain[known:]])

    def __call__(self, x: Array, dtype: type = np.float64) -> Array:
        """Single precision will do for sums, but its last bits depend on how many rows are multiplied at once."""
        features: Array = np.empty((len(x), len(self)), dtype)
        scaled = x * self.gain.astype(dtype)
        weights: Array = np.vstack([self.offset, self.projection], dtype=dtype)
        weights *= 2 / max(len(self.offset), 1) ** 0.5
        inputs, hidden = features[:, : self.n_linear], features[:, self.n_linear :]
        inputs[:, 0] = 1
        if scaled.shape[1] > MAX_LINEAR:
            folds = -(-scaled.shape[1] // MAX_LINEAR)
            inputs[:, 1:] = widen(scaled, folds * MAX_LINEAR).reshape(len(x), folds, MAX_LINEAR).sum(1)
            inputs = np.column_stack([inputs[:, 0], scaled])
        else:
            inputs[:, 1:] = scaled
        floor: Array = np.zeros(len(self.offset), dtype)  # NumPy is slower against a scalar
        for rows in chunks(len(x), 256):  # while they are in the processor's cache
            np.maximum(np.matmul(inputs[rows], weights, out=hidden[rows]), floor, out=hidden[rows])
        return features

    def onnx(self, x: "Value") -> "Value":
        scaled, width = x * self.gain, len(self.gain)
        linear = scaled
        if width > MAX_LINEAR:
            linear = scaled("Pad", np.array([0, 0, 0, -width % MAX_LINEAR])).reshape(0, -1, MAX_LINEAR).sum(1)
        parts = [x.columns([0]) * 0.0 + 1.0, linear]
        if count := len(self.offset):
            parts.append(((scaled @ self.projection + self.offset) * (2 / count**0.5))("Max", 0.0))
        return x.graph("Concat", *parts, axis=1)

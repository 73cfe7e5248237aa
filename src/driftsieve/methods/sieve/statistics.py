"""Target statistics: a category as the labels that it has lately come with."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.methods.sieve.tokens import scattered

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

SLOTS = 2**15
HALF_LIFE = 8000.0
CLASSES = 5
"""Statistics are kept for the classes that came first, which tend to be the commonest."""
PRIOR_ROWS = 10.0


class TargetStatistics(Stateful):
    """For each code, its share of recent rows, and how far each class is above or below its usual share there.

    Rows are described before they are added, so that no row's features know its label.
    """

    WIDTH = 1 + CLASSES
    saved = shared = ("table", "counts")

    def __init__(self) -> None:
        self.table: Array = np.zeros((0, 1 + CLASSES), np.float32)  # rows, and each class's excess
        self.counts: Array = np.zeros(0)

    def grow(self, n_classes: int, space: Space) -> None:
        self.counts = widen(self.counts, n_classes)

    def remap_classes(self, mapping: ClassMap) -> None:
        excess = mapping.summed(widen(self.table[:, 1:], len(mapping.targets))[:, : len(mapping.targets)])
        self.table = np.hstack([self.table[:, :1], widen(excess, CLASSES)[:, :CLASSES]])
        self.counts = mapping.summed(self.counts)

    @property
    def shares(self) -> Array:
        return (self.counts + 0.5) / (self.counts + 0.5).sum()

    def add(self, codes: Array, targets: Array, elapsed: int) -> None:
        """Targets that sum to zero, as the difference of two labels does, change a row that was added before."""
        fade, rows = 0.5 ** (elapsed / HALF_LIFE), targets.sum(1, keepdims=True)
        self.counts = np.maximum(fade * self.counts + targets.sum(0), 0)
        if codes.size:
            self.table = widen(self.table, SLOTS, axis=0) * np.float32(fade)
            slots = (scattered(codes, np.arange(codes.shape[1])) % SLOTS).T.ravel()
            for place, amounts in enumerate(np.hstack([rows, (targets - rows * self.shares)[:, :CLASSES]]).T):
                self.table[:, place] += np.bincount(slots, np.tile(amounts, codes.shape[1]), SLOTS)

    def _scaled(self, entries: Array) -> Array:
        """From entries of the table to features of about unit spread."""
        told = 1 if len(self.counts) == 2 else min(len(self.counts), CLASSES)  # of two, the second mirrors the first
        shares = self.shares[:told]
        excess = entries[..., 1 : 1 + told] / (entries[..., :1] + PRIOR_ROWS) / np.sqrt(shares * (1 - shares) + 1e-9)
        features = np.zeros(entries.shape, np.float32)
        features[..., 0] = np.log(entries[..., 0] / (self.counts.sum() + 1) + 1e-4) / 2 + 2.5
        features[..., 1 : 1 + told] = 1.3 * np.arcsinh(4 * excess)
        return features

    def features(self, codes: Array) -> Array:
        """Shaped (rows, columns × (1 + CLASSES))."""
        slots = scattered(codes, np.arange(codes.shape[1])) % SLOTS
        return self._scaled(widen(self.table, SLOTS * bool(codes.size), axis=0).take(slots, 0)).reshape(len(codes), -1)

    def onnx(self, codes: "Value", n_codes: int) -> "Value":
        table = self._scaled(widen(self.table, SLOTS, axis=0))
        features = codes.graph("Gather", table, scattered(codes, np.arange(n_codes)) % SLOTS)
        return features.reshape(0, n_codes * (1 + CLASSES))

"""Ridge regressions at two memories."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, as_shares, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.memory.features import RandomFeatures
from driftsieve.memory.sums import Factor, RidgeSums
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.noise.transition import signal

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

RECENT_HALF_LIFE = 200.0
"""In rows. A second fading memory, of 500 rows beside one of 120, added nothing."""
STRONG, WEAK = 20.0, 0.03
"""Ridge strengths beside the main one of 1: for the long memory, against noise, and for the recent, to fit closely."""
VARIANTS = ["long 1.0", f"long {STRONG}", "long linear", "recent 1.0", f"recent {WEAK}"]
MANY_CLASSES = 250
"""Beyond these, the other experts do far better than least squares, and one opinion is enough."""


Solution = tuple[RidgeSums, Factor, Array]


class Ridge(Expert):
    """Least squares on random features. The first opinion is the long memory's main solution, W0.

    The recent memory is shrunk towards W0 rather than zero, W = W0 + (G + λI)⁻¹(B − G·W0), so that the past answers
    wherever recent rows say nothing.
    """

    name = "ridge"
    is_lasting = True
    saved = ("features", "long", "recent", "variants", "heads", "recency", "amendment")
    shared = ("heads", "recency", "amendment")

    def __init__(self, n_features: int, long_only: bool, seed: int) -> None:
        self.features = RandomFeatures(n_features, seed)
        self.long = RidgeSums(np.inf)
        self.recent = RidgeSums(RECENT_HALF_LIFE)
        self.long_only = long_only
        self.variants = VARIANTS[: 3 if long_only else None]
        self.heads: Array = np.zeros((len(self.variants), 0, 0))
        self.recency: Array = np.zeros(0)
        """Weights that give a row's `familiarity`, or none where that is not used."""
        self.amendment: Array = np.zeros((0, 0))
        """A head for what a review model adds to the shares of the true classes, or none."""
        self.latest: Array = np.zeros((0, 0))
        """Shares for the rows of the last timestep, each without its own label."""

    def _sums(self) -> list[RidgeSums]:
        return [self.long] if self.long_only else [self.long, self.recent]

    def _live_sums(self) -> list[RidgeSums]:
        return self._sums()[:1] if self.long.noisy.shape[1] > MANY_CLASSES else self._sums()

    def grow(self, n_classes: int, space: Space) -> None:
        end_of_linear = self.features.n_linear
        self.features.grow(n_classes, space)
        for sums in self._sums():
            sums.resize(n_classes, len(self.features), end_of_linear)
        added = [min(end_of_linear, self.heads.shape[1])] * (len(self.features) - self.heads.shape[1])
        self.heads = widen(np.insert(self.heads, added, 0, axis=1) if added else self.heads, n_classes)
        if self.amendment.size:
            self.amendment = widen(np.insert(self.amendment, np.array(added, int), 0, axis=0), n_classes)

    def learn(self, batch: Batch, memory: Memory) -> None:
        features = self.features(batch.x, np.float32)
        self.add(features, batch)
        memory.long = self.long
        self.latest = self.leave_one_out(self.refresh(memory), features, batch, memory.originals(batch))

    def take_latest(self) -> Array:
        latest, self.latest = self.latest, np.zeros((0, 0))
        return latest

    def revise(self, revision: Revision, memory: Memory) -> None:
        self.replace_labels(revision)
        memory.long = self.long
        self.refresh(memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.remap_classes(mapping)
        memory.long = self.long
        self.refresh(memory)
        return True

    def remap_classes(self, mapping: ClassMap) -> None:
        for sums in self._sums():
            sums.remap_classes(mapping)
        self.heads = mapping.summed(self.heads)

    def refresh(self, memory: Memory) -> list[Solution]:
        return self.solve(memory.transition, caution=signal(memory.transition) ** -2)

    def opinions(self, rows: Encoded, memory: Memory | None = None) -> Array:
        scores = self.features(rows.x) @ np.hstack(self.heads)  # type: ignore[call-overload]
        return scores.reshape(len(rows), len(self.heads), -1).transpose(1, 0, 2)

    def shares(self, x: Array) -> Array:
        """The mean of the opinions."""
        return as_shares(self.features(x) @ self.heads.mean(0))

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        return (self.features.onnx(rows.x) @ np.concatenate(list(self.heads), axis=1)).reshape(0, len(self.heads), -1)

    def familiarity(self, x: Array) -> Array:
        """A least-squares estimate of how much commoner a row is lately than overall: 1 for the mean recent row."""
        return self.features(x) @ self.recency if len(self.recency) else np.ones(len(x))

    def familiarity_in_onnx(self, x: "Value") -> "Value":
        return self.features.onnx(x) @ widen(self.recency, len(self.features))[:, None]

    def add(self, features: Array, batch: Batch) -> None:
        for sums in self._live_sums():
            sums.add(features, batch.y, batch.ids, batch.weights)

    def replace_labels(self, revision: Revision) -> None:
        features = self.features(revision.rows.x, np.float32)
        for sums in self._live_sums():
            sums.revise(features, revision)

    def solve(self, transition: Array, refined: Array | None = None, caution: float = 1.0) -> list[Solution]:
        """Refresh every head, with `refined` in W0's place. `caution` multiplies the greatest ridge strength.

        Returns each memory with its main factor and its own solution, which no row's label reaches through W0.
        """
        targets = self.long.targets(transition)
        factor = self.long.factor(1.0)
        solutions = [(self.long, factor, factor.solve(targets))]
        base = solutions[0][2] if refined is None else refined
        heads = [base]
        if targets.shape[1] <= MANY_CLASSES:
            heads.append(self.long.factor(STRONG * caution).solve(targets))
            heads.append(widen(factor.solve(targets[: self.features.n_linear]), len(targets), axis=0))
        if self.recent in self._live_sums():
            targets = self.recent.targets(transition)
            factor = self.recent.factor(1.0)
            solutions.append((self.recent, factor, factor.solve(targets)))
            residual = targets - self.recent.gram @ base
            heads += [base + own.solve(residual) for own in (factor, self.recent.factor(WEAK))]
        self.heads = np.array(heads)
        self.variants = VARIANTS[: len(heads)]
        return solutions

    def leave_one_out(self, solutions: list[Solution], features: Array, batch: Batch, originals: Array) -> Array:
        """Shares for rows just summed, each without its own label: the mean of the memories.

        Rows that have the same of the `originals` are copies, and are left out together.
        """
        mass = batch.weights
        if (originals != batch.ids).any():
            group = np.unique(originals, return_inverse=True)[1]
            mass = np.bincount(group, batch.mass)[group]
        scores = np.zeros((len(batch), self.heads.shape[2]), features.dtype)
        for sums, factor, head in solutions:
            fitted = features @ head.astype(features.dtype)
            scores += sums.leave_one_out(factor, fitted, features, batch.y, batch.ids, self.features.n_linear, mass)
        return as_shares(scores)

    def left_out(self, batch: Batch, transition: Array) -> Array:
        """The long memory's scores for learnt rows of any age, each without its own label."""
        factor, features = self.long.factor(1.0), self.features(batch.x)
        fitted = features @ factor.solve(self.long.targets(transition))
        return self.long.leave_one_out(factor, fitted, features, batch.y, batch.ids, mass=batch.weights)

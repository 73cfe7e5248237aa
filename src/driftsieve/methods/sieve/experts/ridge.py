"""Ridge regressions at several memories."""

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

# Each memory's half-life in rows, and its ridge strengths. The first strength also serves a purely linear opinion.
MEMORIES = {"long": (np.inf, (1.0, 0.03, 20.0)), "medium": (500.0, (1.0, 0.03, 20.0)), "short": (120.0, (1.0,))}
MANY_CLASSES = 250
"""Beyond these, the other experts do far better than least squares, and one opinion is enough."""


Solution = tuple[RidgeSums, Factor, Array]


class Ridge(Expert):
    """Least squares on random features. The first opinion is the long memory's main solution, W0.

    A shorter memory is shrunk towards W0 rather than zero, W = W0 + (G + λI)⁻¹(B − G·W0), so that the past answers
    wherever recent rows say nothing.
    """

    name = "ridge"
    is_lasting = True
    saved = ("features", "long", "medium", "short", "heads", "recency", "amendment")
    shared = ("heads", "recency", "amendment")

    def __init__(self, n_features: int, long_only: bool, seed: int) -> None:
        self.features = RandomFeatures(n_features, seed)
        self.long, self.medium, self.short = (RidgeSums(half_life) for half_life, _ in MEMORIES.values())
        self.used = ["long"] if long_only else list(MEMORIES)
        self.variants = tuple(f"{name} {kind}" for name in self.used for kind in (*MEMORIES[name][1], "linear"))
        self.heads: Array = np.zeros((len(self.variants), 0, 0))
        self.recency: Array = np.zeros(0)
        """Weights that give a row's `familiarity`, or none where that is not used."""
        self.amendment: Array = np.zeros((0, 0))
        """A head for what a review model adds to the shares of the true classes, or none."""
        self.latest: Array = np.zeros((0, 0))
        """Shares for the rows of the last timestep, each without its own label."""

    @property
    def opinion_names(self) -> list[str]:
        return super().opinion_names[: len(self.heads)]

    def _sums(self) -> list[RidgeSums]:
        return [getattr(self, name) for name in self.used]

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
        """Refresh every head, with `refined` in W0's place. `caution` multiplies the greatest ridge strengths.

        Returns each memory with its main factor and its own solution, which no row's label reaches through W0.
        """
        heads: list[Array] = []
        solutions = []
        for name, sums in zip(self.used, self._sums(), strict=True):
            targets = sums.targets(transition)
            base = heads[0] if heads else np.zeros_like(targets)
            residual = targets - sums.gram @ base if heads else targets
            factors = [sums.factor(strength * (caution if strength > 1 else 1)) for strength in MEMORIES[name][1]]
            solved = [base + factor.solve(residual) for factor in factors]
            linear = widen(factors[0].solve(targets[: self.features.n_linear]), len(targets), axis=0)
            solutions.append((sums, factors[0], factors[0].solve(targets)))
            heads += [*solved, linear]
            heads[0] = heads[0] if refined is None else refined
            if targets.shape[1] > MANY_CLASSES:
                del heads[1:]
                break
        self.heads = np.array(heads)
        return solutions

    def leave_one_out(self, solutions: list[Solution], features: Array, batch: Batch, originals: Array) -> Array:
        """Shares for rows just summed, each without its own label: the mean of the two longest memories.

        Rows that have the same of the `originals` are copies, and are left out together.
        """
        mass = batch.weights
        if (originals != batch.ids).any():
            group = np.unique(originals, return_inverse=True)[1]
            mass = np.bincount(group, batch.mass)[group]
        solutions = solutions[:2]
        heads = np.hstack([head for _, _, head in solutions], dtype=features.dtype)
        scores = [
            sums.leave_one_out(factor, fitted, features, batch.y, batch.ids, self.features.n_linear, mass)
            for (sums, factor, _), fitted in zip(solutions, np.hsplit(features @ heads, len(solutions)), strict=True)
        ]
        return as_shares(np.mean(scores, axis=0).astype(np.float64))

    def left_out(self, batch: Batch, transition: Array) -> Array:
        """The long memory's scores for learnt rows of any age, each without its own label."""
        factor, features = self.long.factor(1.0), self.features(batch.x)
        fitted = features @ factor.solve(self.long.targets(transition))
        return self.long.leave_one_out(factor, fitted, features, batch.y, batch.ids, mass=batch.weights)

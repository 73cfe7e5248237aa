"""Ridge experts at several memories."""

import numpy as np

from driftsieve.core.arrays import Array, as_shares, widen
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.memory.features import RandomFeatures
from driftsieve.memory.sums import Factor, RidgeSums

# Each memory's half-life in rows, and its ridge strengths. The first strength also serves a purely linear expert.
MEMORIES = {"long": (np.inf, (1.0, 0.03, 20.0)), "medium": (500.0, (1.0, 0.03, 20.0)), "short": (120.0, (1.0,))}


Solution = tuple[RidgeSums, Factor, Array]


class RidgeExperts(Stateful):
    """Least squares on random features. The first expert is the long memory's main solution, W0.

    A shorter memory is shrunk towards W0 rather than zero, W = W0 + (G + λI)⁻¹(B − G·W0), so that the past answers
    wherever recent rows say nothing.
    """

    saved = ("features", "long", "medium", "short", "heads")

    def __init__(self, n_features: int, long_only: bool, seed: int) -> None:
        self.features = RandomFeatures(n_features, seed)
        self.long, self.medium, self.short = (RidgeSums(half_life) for half_life, _ in MEMORIES.values())
        self.used = ["long"] if long_only else list(MEMORIES)
        self.heads: Array = np.zeros((sum(len(MEMORIES[name][1]) + 1 for name in self.used), 0, 0))

    def __len__(self) -> int:
        return len(self.heads)

    def _memories(self) -> list[RidgeSums]:
        return [getattr(self, name) for name in self.used]

    def grow(self, n_classes: int, space: Space) -> None:
        end_of_linear = self.features.n_linear
        self.features.grow(n_classes, space)
        for memory in self._memories():
            memory.resize(n_classes, len(self.features), end_of_linear)
        added = [min(end_of_linear, self.heads.shape[1])] * (len(self.features) - self.heads.shape[1])
        self.heads = widen(np.insert(self.heads, added, 0, axis=1) if added else self.heads, n_classes)

    def add(self, features: Array, batch: Batch) -> None:
        for memory in self._memories():
            memory.add(features, batch.y, batch.ids)

    def revise(self, revision: Revision) -> None:
        features = self.features(revision.rows.x, np.float32)
        for memory in self._memories():
            memory.revise(features, revision)

    def solve(self, transition: Array, refined: Array | None = None) -> list[Solution]:
        """Refresh every head, with `refined` in W0's place. Returns each memory with its main factor and solution."""
        heads: list[Array] = []
        solutions = []
        for name, memory in zip(self.used, self._memories(), strict=True):
            targets = memory.targets(transition)
            base = heads[0] if heads else np.zeros_like(targets)
            residual = targets - memory.gram @ base if heads else targets
            factors = [memory.factor(strength) for strength in MEMORIES[name][1]]
            solved = [base + factor.solve(residual) for factor in factors]
            linear = widen(factors[0].solve(targets[: self.features.n_linear]), len(targets), axis=0)
            solutions.append((memory, factors[0], solved[0]))
            heads += [*solved, linear]
            heads[0] = heads[0] if refined is None else refined
        self.heads = np.array(heads)
        return solutions

    def opinions(self, features: Array) -> Array:
        """Raw scores, shaped (experts, rows, classes)."""
        scores = features @ np.hstack(self.heads)  # type: ignore[call-overload]
        return scores.reshape(len(features), len(self), -1).transpose(1, 0, 2)

    def leave_one_out(self, solutions: list[Solution], features: Array, batch: Batch) -> Array:
        """Shares of the observed labels for rows just summed, each without its own label, averaged over memories."""
        heads = np.hstack([head for _, _, head in solutions], dtype=features.dtype)
        scores = [
            memory.leave_one_out(factor, fitted, features, batch.y, batch.ids, self.features.n_linear)
            for (memory, factor, _), fitted in zip(solutions, np.hsplit(features @ heads, len(solutions)), strict=True)
        ]
        return as_shares(np.mean(scores, axis=0).astype(np.float64))

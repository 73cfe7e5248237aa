"""Weights for the experts' opinions, from how they did on rows that they had not yet learnt."""

from collections.abc import Collection, Sequence

import numpy as np

from driftsieve.core.arrays import Array, one_hot
from driftsieve.core.state import Stateful
from driftsieve.ops.simplex import minimise_quadratic

HALF_LIFE = 1000.0
PENALTY, PATIENCE = 0.15, 0.3
"""The prior weight of equal weights, and the tolerance of mistakes. Both are divided by the root of the rows judged."""
RANKED_SHARE = 0.5
LEAST_GAIN = 0.004
"""An expert that may rest does so unless it lowers the squared error by this share."""
GROUPING = 0.8
"""How far the opinions of one expert count as one, so that an expert gains little by giving many."""


class Mixture(Stateful):
    """The mean of two weightings, each judged on recent noisy labels.

    Stacking minimises the blend's squared error, and so rewards experts that err differently. Exponential weights
    count mistakes, and so reward an expert that ranks well although its scores are under- or overconfident.
    """

    saved = shared = ("names", "products", "mistakes", "rows", "weights")

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.products: Array = np.zeros((len(names), len(names)))
        self.mistakes: Array = np.zeros(len(names))
        self.rows = 0.0
        self.weights: Array = np.full(len(names), 1 / len(names))

    def admit(self, names: Sequence[str]) -> None:
        """Mix these opinions from now on. A new one starts with no weight, and with the blend's record."""
        if list(names) != self.names:
            own = np.array([[name == known for known in self.names] for name in names], float)
            record = np.where(own.any(1, keepdims=True), own, self.weights)
            self.products, self.mistakes = record @ self.products @ record.T, record @ self.mistakes
            kept = own @ (self.weights + 1e-12)
            self.names, self.weights = list(names), kept / kept.sum()

    def update(
        self, opinions: Array, labels: Array, elapsed: float, scale: float = 1.0, costly: Collection[str] = ()
    ) -> None:
        """Judge `opinions`, shaped (names, rows, classes), after `elapsed` further rows of the stream.

        `scale` is below 1 where a rare class makes all errors small, and evidence slow to come. The `costly` experts
        get no weight unless they clearly help.
        """
        fade = 0.5 ** (scale * elapsed / HALF_LIFE)
        errors = (opinions - one_hot(labels, opinions.shape[2])).reshape(len(opinions), -1)
        self.products = fade * self.products + errors @ errors.T
        self.mistakes = fade * self.mistakes + (opinions.argmax(2) != labels).sum(1)
        self.rows = fade * self.rows + len(labels)
        experts = self.experts
        same_expert = experts[:, None] == experts
        likeness = (1 - GROUPING) * np.eye(len(experts)) + GROUPING * same_expert
        loss = self.products / self.rows + PENALTY * scale * self.rows**-0.5 * likeness
        stacked = minimise_quadratic(loss)
        used = ~np.isin(experts, list(costly))
        if not used.all():
            frugal = np.zeros(len(experts))
            frugal[used] = minimise_quadratic(loss[np.ix_(used, used)])
            gain = 1 - (stacked @ self.products @ stacked) / (frugal @ self.products @ frugal + 1e-12)
            if gain < LEAST_GAIN:
                stacked = frugal
            else:
                used[:] = True
        behind = np.where(used, self.mistakes - self.mistakes[used].min(), np.inf)
        ranked = np.exp(-behind / (PATIENCE * (scale * self.rows) ** 0.5)) / same_expert.sum(1) ** GROUPING
        self.weights = (1 - RANKED_SHARE) * stacked + RANKED_SHARE * ranked / ranked.sum()

    @property
    def experts(self) -> Array:
        """The name of each opinion's expert."""
        return np.array([name.partition("/")[0] for name in self.names])

    def blend(self, opinions: Array) -> Array:
        return np.tensordot(self.weights, opinions, 1)

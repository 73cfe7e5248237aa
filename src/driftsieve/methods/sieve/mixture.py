"""Weights for the experts' opinions, from how they did on rows that they had not yet learnt."""

from collections.abc import Sequence

import numpy as np

from driftsieve.core.arrays import Array, one_hot
from driftsieve.core.state import Stateful
from driftsieve.ops.simplex import minimise_quadratic

HALF_LIFE = 1400.0
"""In rows. The business tables did a little better with more, and the sensor streams with less."""
PENALTY = 0.08
"""The prior weight of equal weights. It is divided by the root of the rows judged."""
LEAST_GAIN = 0.004
"""An expert that may rest does so unless it lowers the squared error by this share."""
GROUPING = 0.95
"""How far the opinions of one expert count as one, so that an expert gains little by giving many."""


class Mixture(Stateful):
    """Stacking: the weights minimise the blend's squared error on recent labels, and so reward experts that err
    differently. `lasting` holds the best weights for the long memory's opinions alone, of which the first is one.
    """

    saved = shared = ("names", "products", "rows", "weights", "lasting")

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.products: Array = np.zeros((len(names), len(names)))  # of the opinions' errors
        self.rows = 0.0
        self.weights: Array = np.full(len(names), 1 / len(names))
        self.lasting: Array = np.eye(len(names))[0]

    def admit(self, names: Sequence[str], is_lasting: Array) -> None:
        """Mix these opinions from now on. A new one starts with no weight, and with the blend's record."""
        if list(names) != self.names:
            own = np.array([[name == known for known in self.names] for name in names], float)
            record = np.where(own.any(1, keepdims=True), own, self.weights)
            self.names = list(names)
            self.products = record @ self.products @ record.T
            self.weights = _summing_to_one(own @ self.weights)
            self.lasting = own @ self.lasting
        self.lasting = _summing_to_one(self.lasting * is_lasting)

    def judge(self, opinions: Array, labels: Array, elapsed: float, scale: float = 1.0) -> None:
        """Record the errors of `opinions`, shaped (names, rows, classes), after `elapsed` further rows of the stream.

        `scale` is below 1 where a rare class makes all errors small, and evidence slow to come.
        """
        fade = 0.5 ** (scale * elapsed / HALF_LIFE)
        errors = (opinions - one_hot(labels, opinions.shape[2])).reshape(len(opinions), -1)
        self.products = fade * self.products + errors @ errors.T
        self.rows = fade * self.rows + len(labels)

    def weigh(self, is_lasting: Array, is_costly: Array, scale: float = 1.0, favour: float = 1.0) -> None:
        """By the record. Costly opinions get nothing unless they clearly help. `favour` multiplies the first's odds."""
        experts = self.experts
        likeness = (1 - GROUPING) * np.eye(len(experts)) + GROUPING * (experts[:, None] == experts)
        loss = self.products / self.rows + PENALTY * scale * self.rows**-0.5 * likeness
        self.lasting = _best_among(loss, is_lasting)
        self.weights = minimise_quadratic(loss)
        if self.weights[is_costly].any():
            frugal = _best_among(loss, ~is_costly)
            if self.weights @ self.products @ self.weights > (1 - LEAST_GAIN) * (frugal @ self.products @ frugal):
                self.weights = frugal
        if favour != 1:
            odds = np.r_[favour, np.ones(len(experts) - 1)]
            self.weights = _summing_to_one(odds * self.weights)
            self.lasting = _summing_to_one(odds * self.lasting)

    @property
    def experts(self) -> Array:
        """The name of each opinion's expert."""
        return np.array([name.partition("/")[0] for name in self.names])


def _best_among(loss: Array, chosen: Array) -> Array:
    weights = chosen.astype(float)
    if chosen.sum() > 1:
        weights[chosen] = minimise_quadratic(loss[np.ix_(chosen, chosen)])
    return weights


def _summing_to_one(weights: Array) -> Array:
    """If none is left, the first opinion gets all."""
    return weights / weights.sum() if weights.any() else np.eye(len(weights))[0]

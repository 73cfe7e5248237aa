"""Probabilities that are calibrated for the clean labels, fitted on noisy ones."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array, by_class, class_chances, softmax, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.state import Stateful
from driftsieve.noise.transition import RARE, minority, small_classes

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

UNCALIBRATED = np.array([1.0, 0.0])
FLOOR = 0.01
"""Least squares gives many shares of zero, which mean no more than "about this small"."""
BIASED_CLASSES = 10
"""Up to so many classes, a rare one has a bias of its own. Among more, most are rare."""
BIAS_PRIOR = 0.1
"""The weight of the prior on a bias, against 1 for a coefficient: a bias of 3 is nothing unusual."""
STRENGTHS = np.array([0, 1 / 3, 2 / 3, 1])
GAIN_HALF_LIFE, GAIN_TEMPERATURE = 10_000, 3.0
"""Each strength's log-likelihood fades over so many rows, and counts for less since rows are not independent."""


class Calibration(NamedTuple):
    """softmax(a·log(share + floor) + 4b·share + bias). Only the bias, which is for rare classes, can reorder them."""

    coefficients: Array = UNCALIBRATED
    floor: float = FLOOR
    bias: Array = np.zeros(0)

    def logits(self, basis: Array) -> Array:
        """From `_basis`, and laid out `by_class`."""
        first, second = self.coefficients.tolist()
        return first * basis[0] + second * basis[1] + widen(self.bias, basis.shape[1]).astype(basis.dtype)[:, None]

    def __call__(self, shares: Array) -> Array:
        return softmax(self.logits(_basis(shares.T, self.floor)).T)

    def onnx(self, shares: "Value", n_classes: int) -> "Value":
        logits = (shares("Max", 0.0) + self.floor)("Log") * self.coefficients[0] + shares * (4 * self.coefficients[1])
        return (logits + widen(self.bias, n_classes))("Softmax", axis=1)

    def weakened(self, strength: float) -> "Calibration":
        """That share of the way from no calibration to this one."""
        return Calibration(
            UNCALIBRATED + strength * (self.coefficients - UNCALIBRATED), self.floor, strength * self.bias
        )


def _basis(shares: Array, floor: float) -> Array:
    """Two rising functions of a share. Scores below zero are still ranked, by the second."""
    return np.stack([np.log(np.maximum(shares, 0) + floor), 4 * shares])


def _likelihoods(transition: Array, labels: Array) -> Array:
    """Of each label under each true class, laid out `by_class`."""
    return np.ascontiguousarray(transition[:, labels] + 1e-5, np.float32)


def rare_floor(floor: float, labels: Array) -> float:
    """A floor must stay well below a rare class's share."""
    return floor * min((minority(labels) + 1) / (2 * RARE * len(labels)), 1)


def fit_calibration(
    shares: Array, labels: Array, transition: Array, weights: Array, floor: float, start: Array = UNCALIBRATED
) -> Calibration:
    """The calibration under which the given labels are likeliest, once `transition` has corrupted the true ones."""
    n_classes = len(transition)
    basis = _basis(by_class(shares), floor)
    likelihoods = _likelihoods(transition, labels)
    counts = np.bincount(labels, minlength=n_classes)
    rare = small_classes(labels, n_classes) if n_classes <= BIASED_CLASSES else np.zeros(0, np.int64)
    origin = np.r_[UNCALIBRATED, np.zeros(len(rare))]
    priors = np.r_[1, 1, np.full(len(rare), BIAS_PRIOR)]  # weak, for the first few rows
    total = weights.sum()
    weights = weights.astype(np.float32)

    def calibration(point: Array) -> Calibration:
        return Calibration(point[:2], floor, np.bincount(rare, point[2:], n_classes).astype(float))

    def objective(point: Array) -> tuple[float, Array]:
        prior = class_chances(calibration(point).logits(basis))
        joint = prior * likelihoods
        evidence = joint.sum(0)
        errors = (prior - joint / evidence) * weights
        loss = priors @ (point - origin) ** 2 - (weights * np.log(evidence)).sum(dtype=float)
        slope = 2 * priors * (point - origin) + np.r_[basis.reshape(2, -1) @ errors.ravel(), errors[rare].sum(1)]
        return loss / total, slope / total

    bounds = [(0, 20), (1e-3, 20), *[(-10, 10)] * len(rare)]
    options = {"gtol": 1e-3 * min(10 * counts[rare].min(initial=len(labels)) / len(labels), 1), "maxiter": 15}
    first = np.r_[start, origin[2:]]
    found = scipy.optimize.minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return calibration(found.x)


class Calibrator(Stateful):
    """A calibration that is used only as far as it has helped on the rows that came after each fit.

    A fit follows the latest labels, and the next batch may have another base rate or be harder.
    """

    saved = shared = ("coefficients", "floor", "bias", "gains", "strength")

    def __init__(self) -> None:
        self.coefficients: Array = UNCALIBRATED
        self.floor = FLOOR
        self.bias: Array = np.zeros(0)
        self.gains: Array = np.zeros(len(STRENGTHS))
        self.strength = 1.0

    def remap_classes(self, mapping: ClassMap) -> None:
        self.bias = np.zeros(0)

    @property
    def fitted(self) -> Calibration:
        return Calibration(self.coefficients, self.floor, self.bias)

    @property
    def in_use(self) -> Calibration:
        return self.fitted.weakened(self.strength)

    def fit(self, shares: Array, labels: Array, transition: Array, weights: Array, floor: float) -> None:
        found = fit_calibration(shares, labels, transition, weights, floor, self.coefficients)
        self.coefficients, self.floor, self.bias = found

    def test(self, shares: Array, labels: Array, transition: Array) -> None:
        """Weigh the strengths by rows that the fit has not seen."""
        basis = _basis(by_class(shares), self.floor)
        likelihoods = _likelihoods(transition, labels)
        gains = []
        for strength in STRENGTHS:
            evidence = (class_chances(self.fitted.weakened(strength).logits(basis)) * likelihoods).sum(0)
            gains.append(np.log(evidence + 1e-4).sum(dtype=float))
        self.gains = self.gains * 0.5 ** (len(labels) / GAIN_HALF_LIFE) + np.subtract(gains, gains[0])
        self.strength = float(softmax(self.gains / GAIN_TEMPERATURE) @ STRENGTHS)

"""Probabilities that are calibrated for the clean labels, fitted on noisy ones."""

from typing import TYPE_CHECKING

import numpy as np
import scipy

from driftsieve.core.arrays import Array, by_class, class_chances

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

UNCALIBRATED = (1.0, 0.0)
FLOOR = 0.01


def _basis(shares: Array, floor: float) -> Array:
    """Two rising functions of a share. Scores below zero are still ranked, by the second."""
    return np.stack([np.log(np.maximum(shares, 0) + floor), 4 * shares])


def calibrate(shares: Array, sharpness: Array, floor: float = FLOOR) -> Array:
    """softmax(a·log(share + floor) + 4b·share) for sharpness (a, b) ≥ 0, which keeps the order of the classes."""
    return scipy.special.softmax(np.tensordot(sharpness, _basis(shares, floor), 1), axis=1)


def calibrate_in_onnx(shares: "Value", sharpness: Array, floor: float) -> "Value":
    return ((shares("Max", 0.0) + floor)("Log") * sharpness[0] + shares * (4 * sharpness[1]))("Softmax", axis=1)


def fit_sharpness(
    shares: Array, labels: Array, transition: Array, weights: Array, start: Array, floor: float = FLOOR
) -> Array:
    """The sharpness under which the observed labels are likeliest, once `transition` has corrupted the true ones."""
    basis, likelihood = _basis(by_class(shares), floor), (transition + 1e-4).astype(np.float32).take(labels, axis=1)
    total, weights = weights.sum(), weights.astype(np.float32)

    def objective(sharpness: Array) -> tuple[float, Array]:
        prior = class_chances(float(sharpness[0]) * basis[0] + float(sharpness[1]) * basis[1])
        joint = prior * likelihood
        evidence = joint.sum(0)
        offset = sharpness - UNCALIBRATED  # a weak pull, for the first few rows
        loss = offset @ offset - (weights * np.log(evidence)).sum(dtype=float)
        slope = 2 * offset + basis.reshape(2, -1) @ ((prior - joint / evidence) * weights).ravel()
        return loss / total, slope / total

    bounds = [(0, 20), (1e-3, 20)]
    return scipy.optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"gtol": 1e-3, "maxiter": 15}
    ).x

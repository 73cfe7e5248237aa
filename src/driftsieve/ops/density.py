"""Importance weights that turn a loss on noisy labels into one on clean labels."""

import numpy as np

from driftsieve.core.arrays import Array


def density_ratio(posterior: Array, labels: Array, likelihood: Array) -> Array:
    """β = p[ỹ] / (Tᵀp)[ỹ] (CNLDD, Eq. 14).

    `likelihood[i, k]` is T(x_i)[k, ỹ_i], the chance of row i's label if its true class were k.
    """
    posterior = np.maximum(posterior.astype(np.float64), 1e-30)
    return posterior[np.arange(len(labels)), labels] / (posterior * likelihood).sum(1)

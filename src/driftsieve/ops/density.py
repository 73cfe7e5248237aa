"""Importance weights that turn a loss on noisy labels into one on clean labels."""

import numpy as np

from driftsieve.core.arrays import Array

LOCKED_OUT = 0.3
"""A common label whose mean β is below this is taken for one that the network has lost, rather than for noise."""


def density_ratio(posterior: Array, labels: Array, likelihood: Array) -> Array:
    """β = p[ỹ] / (Tᵀp)[ỹ] (CNLDD, Eq. 14).

    `likelihood[i, k]` is T(x_i)[k, ỹ_i], the chance of row i's label if its true class were k.
    """
    posterior = np.maximum(posterior.astype(np.float64), 1e-30)
    return posterior[np.arange(len(labels)), labels] / (posterior * likelihood).sum(1)


def locked_out(ratio: Array, labels: Array, n_classes: int) -> Array:
    """A mask of a batch's rows whose label is common in it, and yet is given next to no weight.

    When a class moves to where the network does not expect it, p[ỹ] ≈ 0 and so β ≈ 0. Its rows then carry no gradient,
    and nothing would ever raise p.
    """
    counts = np.bincount(labels, minlength=n_classes)
    common = counts * n_classes >= len(labels)
    return (common & (np.bincount(labels, ratio, n_classes) < LOCKED_OUT * counts))[labels]

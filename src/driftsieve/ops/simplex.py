"""Optimisation over the probability simplex."""

import numpy as np
import scipy

from driftsieve.core.arrays import Array


def project_to_simplex(vector: Array) -> Array:
    """The nearest point with non-negative entries that sum to one: [v − μ]₊ (CNLDD, Eq. 18)."""
    descending = np.sort(vector)[::-1]
    shifts = (np.cumsum(descending) - 1) / np.arange(1, len(vector) + 1)
    return np.maximum(vector - shifts[descending > shifts][-1], 0)


def step_example_weights(weights: Array, costs: Array, step: float, pull: float, spread: float) -> Array:
    """One projected step on q for ⟨q, costs⟩ + λ1‖q − p0‖₁ + λ2‖q‖₂, with p0 uniform (CNLDD, Eq. 18).

    `pull` is λ1 and `spread` λ2. `step` is in units of 1/N, the size of one weight.
    """
    uniform = 1 / len(weights)
    offset = weights - uniform
    direction = np.where(np.abs(offset) > 1e-9 * uniform, np.sign(offset), 0)
    gradient = costs + pull * direction + spread * weights / np.linalg.norm(weights)
    return project_to_simplex(weights - step * uniform * gradient)


def minimise_quadratic(matrix: Array) -> Array:
    """The point w of the simplex with the least wᵀMw, for a positive definite M.

    It is the minimiser of wᵀMw − 2·Σw over w ≥ 0, rescaled.
    """
    lower = scipy.linalg.cholesky(matrix, lower=True)
    weights = scipy.optimize.nnls(
        lower.T, scipy.linalg.solve_triangular(lower, np.ones(len(matrix)), lower=True), maxiter=50 * len(matrix)
    )[0]
    return weights / weights.sum()

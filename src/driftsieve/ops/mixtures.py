"""Telling clean rows from noisy ones by a two-component mixture."""

import warnings

import numpy as np
from scipy.stats import beta
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from driftsieve.core.arrays import Array


def low_posterior(values: Array) -> Array:
    """Each value's posterior under the lower-mean of two Gaussians. For losses, this is the clean posterior w."""
    if len(values) < 2 or np.ptp(values) < 1e-9:
        return np.ones(len(values))
    scaled = ((values - values.min()) / np.ptp(values)).astype(np.float64)[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0).fit(scaled)
    return mixture.predict_proba(scaled)[:, mixture.means_.argmin()]


def high_beta_posterior(values: Array) -> Array:
    """Each value's posterior under the higher of two Beta distributions, held at its peak beyond it.

    The 5th and 95th percentiles map to 0 and 1, and only the values between them are fitted.
    """
    low, high = np.percentile(values, [5, 95])
    if high - low < 1e-9:
        return np.full(len(values), 0.5)
    scaled = np.clip((values - low) / (high - low), 1e-3, 1 - 1e-3)
    fitted = scaled[(low <= values) & (values <= high)]
    shapes, weights = np.array([[1.0, 2.0], [2.0, 1.0]]), np.array([0.5, 0.5])

    def responsibilities(points: Array) -> Array:
        joint = weights[:, None] * beta.pdf(points, shapes[:, :1], shapes[:, 1:]) + 1e-12
        return joint / joint.sum(0)

    for _ in range(10):
        held = responsibilities(fitted)
        mean = held @ fitted / held.sum(1)
        variance = (held * (fitted - mean[:, None]) ** 2).sum(1) / held.sum(1)
        concentration = np.clip(mean * (1 - mean) / (variance + 1e-9) - 1, 1e-2, 1e4)
        shapes, weights = concentration[:, None] * np.column_stack([mean, 1 - mean]), held.mean(1)
    grid = np.linspace(1e-3, 1 - 1e-3, 100)
    return responsibilities(np.minimum(scaled, grid[responsibilities(grid)[1].argmax()]))[1]

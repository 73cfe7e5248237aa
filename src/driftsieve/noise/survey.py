"""The mean of something that is known only for a sample, drawn with known chances.

A regression on what is known of all rows predicts it, and the weighted mean of its errors on the sample corrects that
prediction. However bad the regression, the estimate is unbiased; the better it is, the narrower the interval. This is
prediction-powered inference (Angelopoulos et al., Science 2023), with each error taken from a fit without its row.
"""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array

NORMAL_95 = 1.96
PENALTY = 2.0
"""On the regression's slopes, in rows."""
SURPRISES = 1.0
"""Errors that are counted on top of the sample's, so that a sample without any still leaves doubt."""


class Share(NamedTuple):
    value: float
    low: float
    high: float


class Clues(NamedTuple):
    """What is known of each row without a review."""

    expected: Array
    """The chance that it has the property."""
    traits: Array


def estimate_share(rows: Clues, sample: Clues, found: Array, weights: Array, freshness: float) -> Share:
    """The share of `rows` with a property, which was `found` or not in a sample of them, with its 95% interval.

    `weights` are inverse chances. A `freshness` below one widens the interval, as if the sample were so much smaller.
    """
    weights = weights / weights.mean()
    centre = np.average(sample.traits, axis=0, weights=weights)
    inputs, excess = np.column_stack([np.ones(len(found)), sample.traits - centre]), found - sample.expected
    penalties = np.diag([1e-6, *[PENALTY] * len(centre)])
    solver = np.linalg.solve((inputs.T * weights) @ inputs + penalties, inputs.T * weights)
    slopes = solver @ excess
    errors = (excess - inputs @ slopes) / (1 - np.einsum("ij,ji->i", inputs, solver))
    value = float(rows.expected.mean() + slopes @ np.r_[1, rows.traits.mean(0) - centre])
    margin = NORMAL_95 * float(np.sqrt((((weights * errors) ** 2).sum() + SURPRISES) / freshness)) / len(found)
    value = min(max(value, 0.0), 1.0)
    return Share(value, max(value - margin, 0.0), min(value + margin, 1.0))

"""The noise between two classes, from where the curve of labels against scores levels off.

Among the rows that have one of two labels, the share of the second is modelled as

    P(second label | s) = low + (1 − low − high) · σ(slope · (s − centre))

where s is the standardised difference of their held-out scores. Overlap is the slope, and fades at both ends. What is
left there is noise: `low` is the share of the first class that is given the second label, and `high` the reverse.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array

EDGES = (1 - np.cos(np.linspace(0, np.pi, 25))) / 2
"""The quantiles that rows are binned at, closest at the two ends."""
SLOPES = np.geomspace(0.7, 12, 20)
"""A flatter curve is taken for noise. The weakest of twelve real streams has a slope of 0.8."""
OFFSETS = np.linspace(-6, 6, 49)
"""The centres that are tried, in units of 1 / √slope."""
MOST_NOISE = 0.7
EXTREME_SHARE = 0.04
"""A plateau must be seen to hold this share of the rows, or else it is only an extrapolation."""


class Plateaus(NamedTuple):
    low: float
    high: float
    log_likelihood: float
    reached: tuple[float, float]
    """How sure the curve is of the first class, and of the second, for the `EXTREME_SHARE` of rows at each end."""


class Curve:
    """Binned labels, and every sigmoid on a grid. The plateaus enter linearly, so they are solved for."""

    def __init__(self, margins: Array, is_second: Array) -> None:
        order = np.argsort(margins, kind="stable")
        starts = np.unique((EDGES[:-1] * len(order)).astype(int))
        self.rows = np.diff(starts, append=len(order))
        self.hits = np.add.reduceat(is_second[order].astype(float), starts)
        spread = margins.std() + 1e-9
        self.slopes = np.repeat(SLOPES, len(OFFSETS)) / spread
        self.centres = margins.mean() + spread * (OFFSETS / np.sqrt(SLOPES)[:, None]).ravel()
        means = np.add.reduceat(margins[order], starts) / self.rows
        self.sigmoids = scipy.special.expit(self.slopes[:, None] * (means - self.centres[:, None]))
        self.extremes = margins[order[[int(EXTREME_SHARE * len(order)), -1 - int(EXTREME_SHARE * len(order))]]]
        shares = (self.hits + 1) / (self.rows + 2)
        self.weights = self.rows / (shares * (1 - shares) + 0.02)
        self.excess = self.hits / self.rows - self.sigmoids

    @cached_property
    def symmetric(self) -> Plateaus:
        """The likeliest curve whose two plateaus are equal."""
        effect = 1 - 2 * self.sigmoids
        level = ((effect * self.excess) @ self.weights / (effect**2 @ self.weights + 1e-9)).clip(0, 0.475)
        return self._best(level, level)

    def free(self) -> Plateaus:
        """The likeliest curve of all."""
        first = 1 - self.sigmoids
        second = -self.sigmoids
        cross = (first * second) @ self.weights
        squares = first**2 @ self.weights + 1e-9, second**2 @ self.weights + 1e-9
        sums = (first * self.excess) @ self.weights, (second * self.excess) @ self.weights
        low = ((sums[0] * squares[1] - sums[1] * cross) / (squares[0] * squares[1] - cross**2 + 1e-9)).clip(
            0, MOST_NOISE
        )
        high = ((sums[1] - cross * low) / squares[1]).clip(0, MOST_NOISE)
        low = ((sums[0] - cross * high) / squares[0]).clip(0, 0.95 - high)
        return self._best(low, high)

    def _best(self, low: Array, high: Array) -> Plateaus:
        shares = (low[:, None] + (1 - low - high)[:, None] * self.sigmoids).clip(1e-3, 1 - 1e-3)
        likelihoods = np.log(shares) @ self.hits + np.log1p(-shares) @ (self.rows - self.hits)
        best = int(likelihoods.argmax())
        ends = scipy.special.expit(self.slopes[best] * (self.extremes - self.centres[best])).tolist()
        return Plateaus(float(low[best]), float(high[best]), float(likelihoods[best]), (1 - ends[0], ends[1]))

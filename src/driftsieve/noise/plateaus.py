"""The noise between two classes, from where the curve of labels against scores levels off.

Among the rows that have one of two labels, the share of the second is modelled as

    P(second label | s) = low + (1 − low − high) · σ(slope · (s − centre))

where s is the standardised difference of their held-out scores. Overlap is the slope, and fades at both ends. What is
left there is noise: `low` is the share of the first class that is given the second label, and `high` the reverse.
"""

from typing import NamedTuple

import numpy as np
import scipy

from driftsieve.core.arrays import Array

EDGES = (1 - np.cos(np.linspace(0, np.pi, 25))) / 2
"""The quantiles that rows are binned at, closest at the two ends."""
_SLOPES = np.geomspace(0.7, 12, 20)  # a flatter curve is taken for noise; the weakest real stream has 0.8
SLOPES = np.repeat(_SLOPES, 49)
CENTRES = (np.linspace(-6, 6, 49) / np.sqrt(_SLOPES)[:, None]).ravel()
PROBIT_SCALE = 1.7
"""Φ(z / 1.7) is close to σ(z), but has lighter tails."""
MOST_NOISE = 0.7
EXTREME_SHARE, LEAST_REACHED = 0.04, 0.88
"""A plateau is seen, and not extrapolated, if the sigmoid is so far up for this share of the rows."""
EVIDENCE, RANK_EVIDENCE, LEAST_GAP = 7.0, 4.5, 0.2
"""Unequal plateaus must gain so many nats, on the scores and on their ranks, and be so far apart. Untouched tables meet
each of these conditions at times, but not all."""


class Fit(NamedTuple):
    low: float
    high: float
    sigmoid: int
    """An index into `SLOPES` and `CENTRES`."""


class Curve:
    """Binned labels, and every sigmoid on a grid. The plateaus enter linearly, so they are solved for.

    `by_rank` takes the scores as normal, with a probit link: the curve of a cause that the inputs lack.
    """

    def __init__(self, margins: Array, is_second: Array, by_rank: bool = False) -> None:
        self.margins = margins
        self.is_second = is_second
        order = np.argsort(margins, kind="stable")
        starts = np.unique((EDGES[:-1] * len(order)).astype(int))
        self.rows = np.diff(starts, append=len(order))
        self.hits = np.add.reduceat(is_second[order].astype(float), starts)
        if by_rank:
            self.scores = scipy.special.ndtri((np.arange(len(order)) + 0.5) / len(order))
        else:
            self.scores = (margins[order] - margins.mean()) / (margins.std() + 1e-9)
        logits = SLOPES[:, None] * (np.add.reduceat(self.scores, starts) / self.rows - CENTRES[:, None])
        self.sigmoids = scipy.special.ndtr(logits / PROBIT_SCALE) if by_rank else 0.5 + np.tanh(logits / 2) / 2
        shares = (self.hits + 1) / (self.rows + 2)
        self.weights = self.rows / (shares * (1 - shares) + 0.02)
        self.excess = self.hits / self.rows - self.sigmoids

    def _log_likelihoods(self, low: Array, high: Array) -> Array:
        shares = (low[:, None] + (1 - low - high)[:, None] * self.sigmoids).clip(1e-3, 1 - 1e-3)
        return np.log(shares) @ self.hits + np.log(1 - shares) @ (self.rows - self.hits)

    def _symmetric_log_likelihood(self) -> float:
        """That of the best curve whose two plateaus are equal."""
        effect = 1 - 2 * self.sigmoids
        level = ((effect * self.excess) @ self.weights / (effect**2 @ self.weights + 1e-9)).clip(0, 0.475)
        return float(self._log_likelihoods(level, level).max())

    def _unequal(self, evidence: float) -> Fit | None:
        """The likeliest curve of all, if its plateaus clearly differ."""
        first = 1 - self.sigmoids
        second = -self.sigmoids
        cross = (first * second) @ self.weights
        squares = first**2 @ self.weights + 1e-9, second**2 @ self.weights + 1e-9
        sums = (first * self.excess) @ self.weights, (second * self.excess) @ self.weights
        determinant = np.maximum(squares[0] * squares[1] - cross**2, 1e-9)
        low = ((sums[0] * squares[1] - sums[1] * cross) / determinant).clip(0, MOST_NOISE)
        high = ((sums[1] - cross * low) / squares[1]).clip(0, MOST_NOISE)
        low = ((sums[0] - cross * high) / squares[0]).clip(0, 0.95 - high)
        likelihoods = self._log_likelihoods(low, high)
        best = int(likelihoods.argmax())
        if abs(high[best] - low[best]) <= LEAST_GAP or likelihoods[best] <= self._symmetric_log_likelihood() + evidence:
            return None
        return Fit(float(low[best]), float(high[best]), best)

    def _is_reached(self, fit: Fit) -> bool:
        """Whether rows lie on the higher plateau. Of a rare label, half as many as have it will do."""
        labelled = min(self.hits.sum(), len(self.scores) - self.hits.sum())
        extreme = int(min(EXTREME_SHARE * len(self.scores), labelled / 2))
        distance = self.scores[-1 - extreme] - CENTRES[fit.sigmoid]
        if fit.low > fit.high:
            distance = CENTRES[fit.sigmoid] - self.scores[extreme]
        return bool(scipy.special.expit(SLOPES[fit.sigmoid] * distance) > LEAST_REACHED)

    def one_way(self) -> tuple[float, float] | None:
        """`low` and `high`, if labels clearly go wrong in one direction more than in the other."""
        fit = self._unequal(EVIDENCE)
        if fit is None or not self._is_reached(fit):
            return None
        ranked = Curve(self.margins, self.is_second, by_rank=True)._unequal(RANK_EVIDENCE)
        if ranked is None or (ranked.low > ranked.high) != (fit.low > fit.high):
            return None
        return fit.low, fit.high

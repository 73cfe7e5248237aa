"""Judging measures of a block of rows against how they usually move from block to block."""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.state import Stateful

LATELY = 15
"""The blocks that a new one may resemble: enough days to hold each day of the week twice."""
KEPT_MOVES = 30
USUAL_MOVE = 0.85
"""The quantile of the steps between successive blocks that counts as a measure's usual move."""
MOVES, ERRORS = 2.3, 4.0
"""A change passes if it is within so many usual moves and the least that matters, or so many standard errors."""
CAUTION = 5.0
"""While few moves are known, the least change that counts is raised by this over their number."""


def angle(share: Array) -> Array:
    """A share on the scale where its standard error is 0.5 / √rows, whatever its size."""
    return np.arcsin(np.sqrt(share))


class Reading(NamedTuple):
    """A block's measures. Each is a vector, which is NaN where the block says nothing of it."""

    level: Array
    """Shaped (columns, measures, entries). Two vectors are as far apart as their most different entries."""
    error: Array
    """The standard error of an entry, shaped (columns, measures)."""
    least: Array
    """The smallest change that matters, in the same shape."""
    rows: int


class Verdict(NamedTuple):
    severity: Array
    """For each measure, its change as a multiple of the largest that passes; 0 where it cannot be judged."""
    move: Array
    """Its step from the last block. An alarming one is cut, so that one break does not hide the next."""


class Movement(Stateful):
    """A measure is usual if it is close to what it was in two of the latest blocks.

    So a pattern that recurs, such as a weekend, becomes usual, and a single broken block does not. What is close
    depends on the measure's own steps from block to block, so weather may wander where a price may not.
    """

    saved = shared = ("levels", "moves", "rows")

    def __init__(self, measures: int, entries: int = 1) -> None:
        self.levels: Array = np.zeros((0, 0, measures, entries))
        self.moves: Array = np.zeros((0, 0, measures), np.float32)
        self.rows: Array = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self.levels)

    def widen(self, columns: int) -> None:
        """Nothing is known of a new column's past."""
        self.levels, self.moves = (widen(past, columns, 1, np.nan) for past in (self.levels, self.moves))

    def judge(self, reading: Reading) -> Verdict:
        if not len(self):
            return Verdict(np.zeros(reading.error.shape), np.full(reading.error.shape, np.nan))
        apart = np.abs(self.levels - reading.level)
        apart = apart[..., 0] if apart.shape[3] == 1 else apart.max(3)
        nearest = np.sort(apart, axis=0)[:2]  # NaN sorts last
        known = (self.moves == self.moves).sum(0)
        moves = np.sort(self.moves.reshape(len(self.moves), -1), axis=0)
        usual = moves[(USUAL_MOVE * known).astype(int).ravel(), np.arange(known.size)].reshape(known.shape)
        size = reading.rows * len(self) / self.rows.sum()  # beside the blocks'; a smaller one moves more
        passes = MOVES * max(0.5 + 0.5 / size, 1) ** 0.5 * np.fmax(usual, 0)
        passes = passes + reading.least * (1 + CAUTION / (known + 1))
        passes = np.maximum(passes, ERRORS * (1 + size) ** 0.5 * reading.error)
        severity = np.fmax(np.fmax(nearest[0], nearest[-1]) / (passes + 1e-300), 0)
        return Verdict(severity, np.minimum(apart[-1], passes))

    def add(self, reading: Reading, verdict: Verdict) -> None:
        self.levels = np.concatenate([self.levels[1 - LATELY :], reading.level[None]])
        self.moves = np.concatenate([self.moves[1 - KEPT_MOVES :], verdict.move[None]], dtype=np.float32)
        self.rows = np.concatenate([self.rows[1 - LATELY :], [reading.rows]])

    def keep_latest(self, blocks: int) -> None:
        self.levels, self.rows = self.levels[-blocks:], self.rows[-blocks:]

    def usual(self, column: int, measure: int) -> Array:
        """The median over the latest blocks, of which one at least must have the measure."""
        levels = self.levels[:, column, measure]
        ordered = np.sort(levels[~np.isnan(levels[:, 0])], axis=0)  # np.median takes ten times as long on so few
        return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2 if len(ordered) else levels[0]

"""A test for a change in the means of a stream of vectors, from sums alone."""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.state import Stateful

BLOCK_ROWS = 50
HALF_LIFE_BLOCKS = 15


class Change(NamedTuple):
    """Each array has a row for each comparison: of the last block with those before it, then of the last two."""

    before: Array
    after: Array
    z: Array
    """The difference in standard errors."""


class Tracker(Stateful):
    """Compares each run of up to `reach` latest blocks of rows with the blocks before them.

    Sums are stacked as (rows, Σv, Σv²). Rows of a real stream resemble their neighbours, so blocks differ more than
    chance says. `excess` measures by how much, from successive blocks, and widens the standard error to match.
    """

    saved = ("past", "recent", "pending", "excess")

    def __init__(self, reach: int) -> None:
        self.reach = reach
        self.past: Array = np.zeros((3, 0))
        self.recent: Array = np.zeros((0, 3, 0))
        self.pending: Array = np.zeros((3, 0))
        self.excess: Array = np.zeros((2, 0))  # the number of comparisons, and the sum of their z²

    def add(self, values: Array) -> Change | None:
        """Take a timestep's rows. Returns the comparisons, or None while a block is still filling."""
        self._widen(values.shape[1])
        self.pending[0] += len(values)
        self.pending[1:] += np.einsum("ij->j", values), np.einsum("ij,ij->j", values, values)
        if self.pending[0, 0] < BLOCK_ROWS:
            return None
        block, self.pending = self.pending, np.zeros_like(self.pending)
        fade = 0.5 ** (1 / HALF_LIFE_BLOCKS)
        if len(self.recent) == self.reach:
            surprise = np.minimum(_compare(self.recent[0], self.recent[1], 1.0).z ** 2, 9 * self._spread)
            self.excess = fade * self.excess + [np.ones_like(surprise), surprise]
            self.past, self.recent = fade * self.past + self.recent[0], self.recent[1:]
        self.recent = np.concatenate([self.recent, block[None]])
        earlier = self.past + np.cumsum([np.zeros_like(block), *self.recent[:-1]], axis=0)
        later = np.cumsum(self.recent[::-1], axis=0)
        count = len(later) - (not self.past[0, 0])  # all blocks together can only be compared with a past
        return _compare(earlier[::-1][:count].swapaxes(0, 1), later[:count].swapaxes(0, 1), self._spread)

    @property
    def _spread(self) -> Array:
        return np.maximum((self.excess[1] + 3) / (self.excess[0] + 3), 1)

    def restart(self) -> None:
        """After a change. The block that held it is dropped too, since it may mix both sides."""
        self.past, self.recent = np.zeros_like(self.past), self.recent[:0]

    def _widen(self, width: int) -> None:
        """A new entry was zero for all earlier rows."""
        if (known := self.pending.shape[1]) < width:
            self.past, self.recent, self.pending, self.excess = (
                widen(sums, width) for sums in (self.past, self.recent, self.pending, self.excess)
            )
            for sums in (self.past, self.pending, *self.recent):
                sums[0, known:] = sums[0, 0]


def _compare(earlier: Array, later: Array, spread: Array | float) -> Change:
    """The larger of the two variances serves for both, so that a few rows of a rare category are no surprise."""
    before, after = earlier[1] / earlier[0], later[1] / later[0]
    variance = np.maximum(earlier[2] / earlier[0] - before**2, later[2] / later[0] - after**2).clip(1e-6)
    effect = (after - before) / np.sqrt(variance)
    return Change(before, after, effect / np.sqrt(spread * (1 / earlier[0] + 1 / later[0])))

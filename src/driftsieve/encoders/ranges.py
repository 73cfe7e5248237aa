"""The work on columns of numbers that every timestep needs, done for many columns in each call of NumPy."""

from collections.abc import Iterator, Sequence

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.number import FAR, FOLLOWED_ROWS, LIMIT, Number, word_hashes
from driftsieve.encoders.parsed import Cells

CODE_SAMPLE, LEAST_CODES = 300, 20
"""Whole numbers may be codes if so many rows hold more than so many values."""


def write_ranges(columns: Sequence[Number], cells: Cells, x: Array, layout: Layout) -> None:
    """Fill the features that hold scaled numbers. A gap is zero, and so is a value outside the feature's range."""
    ranges = [(column.name, *own) for column in columns for own in column.ranges if layout.scale[own[0]]]
    if not ranges:
        return
    names, slots, lows, highs = zip(*ranges, strict=True)
    centre, scale = _scaling(slots, layout)
    low, high = np.array([lows, highs], float)[:, :, None]  # NaN where there is no bound
    for block, values in cells.stacked(names):
        is_zero = np.isnan(values) | (values <= low[block]) | (values >= high[block])
        values -= centre[block]
        values /= scale[block]
        values[is_zero] = 0
        x.T[list(slots[block])] = np.arcsinh(values, out=values).clip(-LIMIT, LIMIT, out=values)


def settled(columns: Sequence[Number], cells: Cells, layout: Layout) -> Iterator[str]:
    """The names of those that `Number.adapt` would surely leave as they are, given these cells."""
    columns = [column for column in columns if column.ranges and (column.flag_marks_gap or column.flag is not None)]
    centre, scale = _scaling([column.ranges[0][0] for column in columns], layout)
    has_flag = np.array([column.flag is not None for column in columns])
    names = [column.name for column in columns]
    for block, values in cells.stacked(names):
        gaps = np.isnan(values)
        n_gaps = gaps.sum(1)
        has_words = (gaps & (word_hashes(values) > 0)).any(1)
        with np.errstate(over="ignore"):
            n_far = ((np.abs(values - centre[block]) >= FAR * scale[block]) & (values != centre[block])).sum(1)
        # For the median of every k-th value to be far out, one in 2k of all values must be.
        may_move = n_far * 2 * -(-len(cells) // FOLLOWED_ROWS) >= len(cells) - n_gaps
        gains_scale = (n_far > 0) & (scale[block, 0] == 0)
        gains_flag = (n_gaps > 0) & ~has_flag[block]
        is_settled = ~(has_words | gains_flag | gains_scale | (may_move & (n_far > 0)))
        yield from (names[block.start + at] for at in np.flatnonzero(is_settled).tolist())


def holding_codes(names: Sequence[str], cells: Cells) -> Iterator[str]:
    """Those of these columns whose values may be names of things, each with an effect of its own."""
    for block, values in cells[:CODE_SAMPLE].stacked(names):
        values[np.isnan(values)] = 0
        whole = np.flatnonzero((values == np.floor(values)).all(1))
        ordered = np.sort(values[whole])
        distinct = (ordered[:, 1:] != ordered[:, :-1]).sum(1) + 1
        yield from (names[block.start + at] for at in whole[distinct > LEAST_CODES].tolist())


def _scaling(slots: Sequence[int], layout: Layout) -> Array:
    """The centres and the scales of these features, each as a column."""
    return np.array([[layout.centre[slot] for slot in slots], [layout.scale[slot] for slot in slots]])[:, :, None]

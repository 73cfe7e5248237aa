"""The ways in which a batch can look broken. Each test is a plain function."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote
from driftsieve.monitor.alerts import figures
from driftsieve.monitor.readings import Readings, even_sample
from driftsieve.monitor.twins import near_twins
from driftsieve.noise.skill import Skill, reversed_pair

BROKEN_SKILL, SOUND_SKILL = 0.3, 0.6
"""As shares of the usual skill. On twelve real streams, shuffled batches stay under the first, and all but one
untouched batch in 400 above it."""
STILL_BROKEN_SKILL = 0.45
"""In place of the first while batches are held, so that a change close to it is not held and learnt by turns."""
FALL_ERRORS, PAIR_ERRORS, SOUND_ERRORS = 5.0, 4.0, 3.0
"""The standard errors that it takes to call a fall in skill, a swap, or a sound batch. Rows of a stream resemble their
neighbours, so the usual two would not do."""
ONE_LABEL, ONE_GUESS = 0.98, 2 / 3
"""The share of one label from which a batch is a run of one class. Where some labels are wrong, the share of one
guess tells, and a model may well miss a quarter of a class."""
UNEVEN, EVEN_ERRORS = 0.15, 3.5
"""Classes are uneven if that share of the labels would have to change to even them out, and even within such errors."""
UNIT_FACTOR, TAIL_FACTOR = 30.0, 5.0
"""Cents and grams are 100 and 1,000 times their units. A sensor's median may jump as far, but its tails stay behind."""
SUDDEN_FACTOR, SUDDEN_ROWS = 10.0, 100
"""A unit changes at once, so by at least this factor against the very last rows. A column that fades does not."""
PERCENTILES = np.array([5, 25, 50, 75, 95])
MEDIAN = 2
LEAST_CELLS, SIZE_SAMPLE = 8, 64
"""The fewest cells that show a column's size, and the most that are looked at."""


class Fault(NamedTuple):
    kind: Literal["unrelated", "swapped", "misspelt", "unit", "inputs"]
    reason: str


def is_sound(skill: Skill, usual: float) -> bool:
    """Whether labels clearly follow the scores, about as well as usual."""
    return skill.ratio > SOUND_SKILL * usual and skill.errors_above(0) > SOUND_ERRORS


def sides_with_scores(scores: Array, labels: Array, usual: float, shares: Array) -> bool:
    """Whether labels follow the scores at face value. Unlike `Skill`, it has a meaning for a run of one class."""
    centred = scores - shares
    return bool(centred[np.arange(len(labels)), labels].sum() > SOUND_SKILL * usual * (centred * scores).sum())


def label_fault(
    scores: Array, labels: Array, skill: Skill, usual: float, least: float, shares: Array, names: Sequence[Any]
) -> Fault | None:
    """Whether labels go against held-out scores, or have nothing to do with them.

    `skill` is theirs, `usual` is that of earlier batches, and `shares` holds each label's part of them. A skill
    under the share `least` of the usual is a fault.
    """
    pair = reversed_pair(scores, labels)
    if pair and pair[2] > PAIR_ERRORS:
        return Fault("swapped", f"its labels {quote(names[pair[0]])} and {quote(names[pair[1]])} look swapped")
    if skill.ratio >= least * usual or skill.errors_above(usual) > -FALL_ERRORS:
        return None
    if skill.errors_above(0) < -PAIR_ERRORS:
        return Fault("swapped", "its labels go against the model's predictions, as if classes were swapped")
    commonest = int(np.bincount(labels).argmax())
    share = (labels == commonest).mean()
    claimed = scores[:, commonest].mean()
    has_one_label = share >= ONE_LABEL
    has_one_guess = (scores.argmax(1) == commonest).mean() >= ONE_GUESS and share >= claimed
    if (has_one_label or has_one_guess) and claimed - shares[commonest] > BROKEN_SKILL * (1 - shares[commonest]):
        return None  # the rows do look like that class
    if has_one_label:
        return Fault("unrelated", f"nearly all its labels are {quote(names[commonest])}, though its rows look as usual")
    strength = max(skill.ratio / usual, 0)
    return Fault("unrelated", f"its labels follow the model's predictions only {strength:.0%} as well as usual")


def evenly_drawn(scores: Array, labels: Array, shares: Array) -> Fault | None:
    """Whether uneven classes are suddenly equally common, and unrelated to the scores. Even a weak model sees that."""
    even = 1 / len(shares)
    error = np.sqrt(even * (1 - even) / max(len(labels), 1))
    now = np.bincount(labels, minlength=len(shares)) / max(len(labels), 1)
    if abs(now - even).max() >= EVEN_ERRORS * error or abs(shares - even).sum() / 2 <= UNEVEN:
        return None
    expected = scores.mean(0) if len(labels) else shares
    was_uneven = abs(expected - even).sum() / 2 > UNEVEN
    has_moved = abs(now - expected).max() > 2 * EVEN_ERRORS * error
    if was_uneven and has_moved and Skill.of(scores, labels).errors_above(0) < SOUND_ERRORS:
        return Fault("unrelated", "its labels look drawn at random: all classes are equally common, whatever the row")
    return None


def misspelling(labels: Array, past_labels: Array, names: Sequence[Any]) -> Fault | None:
    """Whether a label that was rare or unknown has taken the place of its near twin."""
    now = np.bincount(labels, minlength=len(names))
    expected = np.bincount(past_labels, minlength=len(names)) * len(labels) / max(len(past_labels), 1)
    risen = np.flatnonzero(now > 10 * expected)
    fallen = np.flatnonzero(now < expected / 2)
    for new, old in near_twins(names, risen.tolist(), fallen.tolist()).items():
        if now[new] > now[old] and now[new] > expected[old] / 4:
            return Fault("misspelt", f"the new label {quote(names[new])} has taken the place of {quote(names[old])}")
    return None


def magnitudes(readings: Readings) -> tuple[list[str], Array]:
    """The columns of numbers, and for each the absolute values of a sample of its cells."""
    columns = [column for column, role in enumerate(readings.roles) if role == "number"]
    sample = readings.numbers[:, even_sample(len(readings), SIZE_SAMPLE)]
    return [readings.number_names[column] for column in columns], np.abs(sample[columns])


def percentiles(magnitudes: Array) -> Array:
    """For each row of the array, the `PERCENTILES` of its entries above zero, or NaN if those are too few."""
    ordered = np.sort(np.where(magnitudes > 0, magnitudes, np.nan), axis=1)
    counts = (~np.isnan(ordered)).sum(1, keepdims=True)
    found = ordered[np.arange(len(ordered))[:, None], counts * PERCENTILES // 100]
    return np.where(counts >= LEAST_CELLS, found, np.nan)


def have_other_units(now: Array, before: Array) -> Array:
    """From `percentiles`: whether each column has grown or shrunk as a whole, and the middle halves no longer meet."""

    def grew(high: Array, low: Array) -> Array:
        jumped = high[:, MEDIAN] / UNIT_FACTOR > low[:, MEDIAN]
        return jumped & (high / TAIL_FACTOR > low).all(1) & (high[:, MEDIAN - 1] > low[:, MEDIAN + 1])

    return grew(now, before) | grew(before, now)


def is_gradual(now: Array, just_before: Array) -> Array:
    """From `percentiles`: whether each column is known to have had nearly this size in the last `SUDDEN_ROWS`."""
    return np.abs(np.log(now[:, MEDIAN]) - np.log(just_before[:, MEDIAN])) < np.log(SUDDEN_FACTOR)


def unit_fault(name: str, now: float, before: float) -> Fault:
    sizes = figures(now, before)
    return Fault("unit", f"the column {quote(name)} seems to have another unit: its size is {sizes[0]}, was {sizes[1]}")

"""What is watched in a column of any type: its gaps, and whether its cells still differ."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.monitor.alerts import Alert, alert
from driftsieve.monitor.movement import Movement, Reading

GAPS, VARIETY = 0, 1
"""The first two measures: the share of empty cells, and the share of the others that differ from the typical one."""
LEAST_SHARE = 0.17
"""The least change in a share that counts, as an angle: from 0 to 3%, or from 50% to 67%."""
LEAST_EXPECTED = 8
"""A column is called empty or constant if so many cells were expected to be otherwise, and none is."""
LONG_RUNS = 0.5
"""Values come in runs if they change from row to row less than this share as often as in a random order."""
FULL = np.pi / 2


def share(angle: float | Array) -> float:
    return float(np.sin(angle) ** 2)


def independence(values: Array) -> float:
    """What a row is worth as evidence on a column of categories: 1, unless its values come in runs, as months do."""
    if len(values) < 2:
        return 1.0
    counts = np.array(list(Counter(values.tolist()).values()))
    changes, by_chance = (values[1:] != values[:-1]).sum() + 1, len(values) - counts @ counts / len(values) + 1
    return float(min(changes / by_chance / LONG_RUNS, 1))


def empty_or_constant(past: Movement, reading: Reading, worth: Array | float = 1.0) -> Iterator[tuple[int, int, float]]:
    """Each column that is all empty (`GAPS`) or all the same (`VARIETY`) though it hardly ever is, with a severity.

    That is a sign of a break however much the column usually moves. `worth` is each column's `independence`.
    """
    gaps, variety = reading.level[:, GAPS, 0], reading.level[:, VARIETY, 0]
    if not len(past) or not len(columns := np.flatnonzero((gaps == FULL) | (variety == 0))):
        return
    is_empty, levels = gaps[columns] == FULL, past.levels[..., :2, 0][:, columns]
    otherwise = np.sort(np.where(is_empty, np.cos(levels[..., GAPS]), np.sin(levels[..., VARIETY])) ** 2, axis=0)
    low = np.fmax(otherwise[0], otherwise[min(len(past) // 3, 1)])  # one earlier break does not make it usual
    cells = reading.rows * np.where(is_empty, 1, np.cos(gaps[columns]) ** 2)
    # Where a share is far from steady, its lowest so far says little of the next.
    steadiness = np.minimum(3 * low / (np.fmax.reduce(otherwise, axis=0) + 1e-9), 1)
    expected = np.minimum(cells, past.rows.mean()) * low * steadiness
    expected *= np.where(is_empty, 1, np.broadcast_to(worth, gaps.shape)[columns])
    for at in np.flatnonzero(expected >= LEAST_EXPECTED).tolist():
        yield int(columns[at]), GAPS if is_empty[at] else VARIETY, float(expected[at] / LEAST_EXPECTED)


def gaps_alert(name: str, past: Movement, reading: Reading, column: int, severity: float) -> Alert:
    now, before = share(reading.level[column, GAPS, 0]), share(past.usual(column, GAPS)[0])
    return alert(name, "gaps", f"{now:.0%} empty, was {before:.0%}", severity)

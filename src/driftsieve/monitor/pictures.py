"""A column's distribution before and after, small enough to keep and to draw."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.monitor.alerts import figures
from driftsieve.monitor.readings import Readings

BINS, VALUES = 20, 6


class Picture(TypedDict):
    step: int | None
    """Of the rows after, if they raised an alert."""
    alerts: list[str]
    is_number: bool
    labels: list[str]
    """The two ends of a histogram, or the categories; the last of those stands for all others."""
    before: list[float]
    after: list[float]
    """Shares of the rows."""
    gaps: list[float]
    """The share of empty cells, before and after."""


def picture(
    name: str, before: Readings, after: Readings, step: int | None = None, alerts: Sequence[str] = ()
) -> Picture | None:
    """None for a column of dates, images or texts, or without rows on both sides."""
    is_number = name not in after.category_names
    if not (len(before) and len(after)) or (is_number and after.roles[after.number_names.index(name)] != "number"):
        return None
    sides = [side.column(name) for side in (before, after)]
    filled = [side[~np.isnan(side) if is_number else side != ""] for side in sides]
    labels, counts = _histograms(filled) if is_number else _commonest(filled)
    shares = [(count / len(side)).round(4).tolist() for count, side in zip(counts, sides, strict=True)]
    gaps = [1 - len(cells) / len(side) for cells, side in zip(filled, sides, strict=True)]
    return Picture(
        step=step, alerts=list(alerts), is_number=is_number, labels=labels, before=shares[0], after=shares[1], gaps=gaps
    )


def _histograms(sides: list[Array]) -> tuple[list[str], list[Array]]:
    """Between the outer percentiles, with what lies beyond in the end bins."""
    ordered = (np.sort(side) for side in sides if len(side))
    ends = [side[round(share * (len(side) - 1))] for side in ordered for share in (0.01, 0.99)] or [0.0]
    low, high = float(min(ends)), float(max(ends))
    width = (high / BINS - low / BINS) or 1.0
    bins = [(side.clip(low, high) / width - low / width).clip(0, BINS - 1).astype(int) for side in sides]
    return list(figures(low, high)), [np.bincount(own, minlength=BINS) for own in bins]


def _commonest(sides: list[Array]) -> tuple[list[str], list[Array]]:
    counts = [Counter(side.tolist()) for side in sides]
    shares = [Counter({value: n / count.total() for value, n in count.items()}) for count in counts]
    values = [value for value, _ in (shares[0] | shares[1]).most_common(VALUES)]
    shown = [[count[value] for value in values] for count in counts]
    rows = [np.array([*own, count.total() - sum(own)]) for own, count in zip(shown, counts, strict=True)]
    return [*values, "others"], rows

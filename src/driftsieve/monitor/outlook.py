"""What a model's predictions say of rows whose labels are not known yet."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array, row_max
from driftsieve.core.errors import quote
from driftsieve.monitor.alerts import Alert, alert
from driftsieve.monitor.columns import share
from driftsieve.monitor.movement import KEPT_MOVES, Movement, Reading, angle
from driftsieve.monitor.tracker import BLOCK_ROWS

PARTS = 10
LEAST_MIX = 0.25
"""The least change in a class's share of the predictions that counts, as an angle: from 50% to 74%."""


def expected_accuracy(confidence: float, scores: Array, labels: Array, accuracy: float) -> float:
    """The new rows' mean `confidence`, less what the model has lately overrated itself by.

    It had that `accuracy` on the rows with these `scores` and `labels`. The correction is shrunk as far as it has
    varied over those rows, since a bad week says little of the next.
    """
    sureness = row_max(scores)
    bias = accuracy - float(sureness.mean())
    parts = np.array_split((scores.argmax(1) == labels) - sureness, min(PARTS, len(labels)))
    doubt = 4 * np.var([part.mean() for part in parts]) / len(parts)  # two standard errors, squared
    return float(np.clip(confidence + bias**3 / (bias**2 + doubt + 1e-12), 0, 1))


def prediction_alert(guesses: Array, steps: Array, counts: Array, names: Sequence[Any]) -> Alert | None:
    """Whether the `counts` of each predicted class are unlike the `guesses` in the latest `steps`."""

    def reading(counts: Array) -> Reading:
        rows = int(counts.sum())
        return Reading(
            angle(counts / rows)[None, None], np.full((1, 1), 0.5 * rows**-0.5), np.full((1, 1), LEAST_MIX), rows
        )

    guesses, steps, starts = guesses[guesses >= 0], steps[guesses >= 0], list[int]()
    end = len(steps)
    while end >= BLOCK_ROWS and len(starts) <= KEPT_MOVES:
        starts.append(end := int(np.searchsorted(steps, steps[end - BLOCK_ROWS])))
    past = Movement(1, len(names))
    past.widen(1)
    for block in np.split(guesses, starts[::-1])[1:]:
        past.add(earlier := reading(np.bincount(block, minlength=len(names))), past.judge(earlier))
    if (severity := past.judge(now := reading(counts)).severity[0, 0]) <= 1:
        return None
    shares, usual = now.level[0, 0], past.usual(0, 0)
    index = int(np.argmax(shares - usual))
    text = f"{share(shares[index]):.0%} of the predictions are {quote(names[index])}, was {share(usual[index]):.0%}"
    return alert(None, "predictions", text, severity)

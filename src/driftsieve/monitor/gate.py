"""Holding back a batch that looks broken."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote
from driftsieve.monitor.twins import near_twins

LEAST_ROWS = 20
CHANCE = 1e-4


def objection(
    guesses: Array, labels: Array, past_guesses: Array, past_labels: Array, names: Sequence[Any]
) -> str | None:
    """Why the batch looks broken: it, or one of its labels, agrees with the model under half as often as lately.

    Labels that the model has rarely been tested on are not judged, so a new class passes.
    """
    tested, past_agreed = past_guesses >= 0, past_guesses == past_labels
    rows = np.bincount(past_labels[tested], minlength=len(names))
    usual = np.bincount(past_labels[past_agreed], minlength=len(names)) / np.maximum(rows, 1)
    judged = rows[labels] >= LEAST_ROWS
    groups = {"its labels": judged} | {
        f"its labels {quote(names[label])}": labels == label for label in np.unique(labels[judged])
    }
    for name, members in groups.items():
        count, agreed = int(members.sum()), int((guesses == labels)[members].sum())
        expected = float(usual[labels[members]].mean()) if count else 0.0
        if agreed < count * expected / 2 and scipy.special.bdtr(int(agreed), int(count), 0.9 * expected) < CHANCE:
            return f"only {agreed / count:.0%} of {name} agree with the model, against {expected:.0%} lately"
    return None


def replacement(labels: Array, past_labels: Array, names: Sequence[Any]) -> str | None:
    """Why the batch looks broken: a label that was rare or unknown has taken the place of its near twin."""
    now, past = (np.bincount(own, minlength=len(names)) for own in (labels, past_labels))
    expected = past * len(labels) / max(len(past_labels), 1)
    risen, fallen = np.flatnonzero(now > 10 * expected), np.flatnonzero(now < expected / 2)
    for new, old in near_twins(names, risen.tolist(), fallen.tolist()).items():
        if now[new] > now[old] and now[new] > expected[old] / 4:
            return f"the new label {quote(names[new])} has taken the place of {quote(names[old])}"
    return None

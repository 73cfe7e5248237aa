"""The report's table of classes."""

from typing import Any, NamedTuple

import numpy as np

from driftsieve.model.status import Status

MOSTLY = 0.6
"""The share of a class's wrong labels from which one label is named. Even noise on three classes gives 0.5."""


class ClassRow(NamedTuple):
    label: Any
    labels: int
    recall: float | None
    mislabelled: float
    """The share of its rows that are given a wrong label."""
    mistake: Any
    """The label that most of those are given, or None."""


def class_rows(summary: Status) -> list[ClassRow]:
    classes = summary["classes"]
    wrong = np.array(summary["noise_matrix"])
    np.fill_diagonal(wrong, 0)
    rows = []
    for index, shares in enumerate(wrong):
        mistake = classes[shares.argmax()] if shares.max() > MOSTLY * shares.sum() else None
        labels = summary["class_counts"][index]
        rows.append(ClassRow(classes[index], labels, summary["recall"][index], float(shares.sum()), mistake))
    return rows

"""A saved model against labels that the user trusts."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, TypedDict

import numpy as np

from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data.table import Table
from driftsieve.data.values import are_labelled
from driftsieve.model.model import Model
from driftsieve.noise.estimate import margin_of_error


class ClassScore(TypedDict):
    label: Any
    rows: int
    recall: float | None
    precision: float | None


class Score(TypedDict):
    rows: int
    accuracy: float
    accuracy_interval: list[float]
    balanced_accuracy: float
    log_loss: float
    majority_baseline: float
    learnt_rows: int
    """Those that the model has learnt, and so cannot fairly be scored on."""
    passed_over: int
    """Those without a label, of a retired class, or with a broken image."""
    classes: list[ClassScore]


def score(model: Model, parts: Iterable[tuple[Table, Sequence[Any]]]) -> Score:
    """On tables and their labels. A class that the model lacks is always predicted wrongly."""
    size, strange = len(model.classes), dict[Any, None]()
    true, guessed, right = np.zeros((3, size + 1), np.int64)  # the last is for unknown classes
    loss, learnt, passed_over = 0.0, 0, 0
    for table, labels in parts:
        cells, y = model.parse(table), model.classes.find(labels)
        kept = are_labelled(labels) & ~model.classes.are_retired(labels)
        kept &= ~cells.broken
        strange |= dict.fromkeys(compress(labels, kept & (y < 0)))
        passed_over += int((~kept).sum())
        cells, y = cells[np.flatnonzero(kept)], y[kept] % (size + 1)
        chances = np.pad(model.probabilities(cells), ((0, 0), (0, 1)))
        guesses = chances.argmax(1)
        for counts, classes in ((true, y), (guessed, guesses), (right, y[y == guesses])):
            counts += np.bincount(classes, minlength=size + 1)
        loss -= float(np.log(chances[np.arange(len(y)), y].clip(1e-15)).sum())
        learnt += int(np.isin(cells.hashes(), model.ledger.entries.content).sum())
    if not (rows := int(true.sum())):
        raise InputError("There are no labelled rows to score the model on.")
    if strange:
        warn(f"The model has no class {listing(strange)}, so it gets those rows wrong.")
    if learnt:
        warn(f"{learnt:,} of the {rows:,} rows equal rows that the model has learnt, so the score may flatter it.")
    margin = margin_of_error(accuracy := float(right.sum() / rows), rows)
    return Score(
        rows=rows,
        accuracy=accuracy,
        accuracy_interval=[max(accuracy - margin, 0.0), min(accuracy + margin, 1.0)],
        balanced_accuracy=float((right[true > 0] / true[true > 0]).mean()),
        log_loss=loss / rows,
        majority_baseline=float(true.max() / rows),
        learnt_rows=learnt,
        passed_over=passed_over,
        classes=[
            ClassScore(
                label=model.classes.labels[index],
                rows=int(true[index]),
                recall=float(right[index] / true[index]) if true[index] else None,
                precision=float(right[index] / guessed[index]) if guessed[index] else None,
            )
            for index in model.classes.sorted_order()
        ],
    )

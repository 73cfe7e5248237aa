"""What was predicted for rows before their labels came."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, widen
from driftsieve.core.labels import Vocabulary
from driftsieve.data.table import Table
from driftsieve.history.segments import with_extra
from driftsieve.store.tracked import Tracked

PREDICTION = "prediction"
"""Among a table's `extras`. Classes go by name there, since a replay may number them otherwise."""


def with_predictions(table: Table, tracked: Sequence[Tracked | None]) -> Table:
    cells = [row and json.dumps([row.content, row.guess, row.scores]) for row in tracked]
    return with_extra(table, PREDICTION, pl.Series(cells, dtype=pl.String))


@dataclass(frozen=True)
class Predicted:
    """The guess is -1 for a row that was not tracked, whose cells have changed since, or whose class is gone."""

    guesses: Array
    scores: Array

    @classmethod
    def of(cls, table: Table, classes: Vocabulary, content: Array) -> "Predicted | None":
        """`content` holds a hash of each row's cells. What the likeliest classes leave is shared by the others."""
        if PREDICTION not in table.extras:
            return None
        made = {row: json.loads(cell) for row, cell in enumerate(table.extras[PREDICTION].to_list()) if cell}
        labels = list({label for _, guess, shares in made.values() for label in (guess, *shares)})
        index = dict(zip(labels, classes.find(labels).tolist(), strict=True))
        guesses = np.full(len(table), -1)
        scores = np.zeros((len(table), len(classes) + 1), np.float32)  # the last takes the classes that are gone
        for row, (content_then, guess, shares) in made.items():
            if content_then == content[row]:
                guesses[row] = index[guess]
            for label, share in shares.items():
                scores[row, index[label]] += share
        scores = scores[:, :-1]
        return cls(guesses, scores + (1 - scores.sum(1, keepdims=True)).clip(0) / len(classes))

    def __getitem__(self, rows: slice | Array) -> "Predicted":
        return Predicted(self.guesses[rows], self.scores[rows])

    def replacing(self, scores: Array, guesses: Array) -> tuple[Array, Array]:
        """The present model's scores and guesses, except where one was made at the time."""
        known = self.guesses >= 0
        width = scores.shape[1]
        then = widen(self.scores[:, :width], width)
        return np.where(known[:, None], then, scores), np.where(known, self.guesses, guesses)

"""What was predicted for rows before their labels came."""

from dataclasses import dataclass, replace

import numpy as np

from driftsieve.core.arrays import Array, widen


@dataclass(frozen=True)
class Predicted:
    """The guess is -1 for a row that was not tracked."""

    content: Array
    """A hash of each row's cells at the time."""
    guesses: Array
    scores: Array

    def __getitem__(self, rows: slice | Array) -> "Predicted":
        return Predicted(self.content[rows], self.guesses[rows], self.scores[rows])

    def of(self, content: Array) -> "Predicted":
        """Without the rows whose cells have changed since."""
        return replace(self, guesses=np.where(content == self.content, self.guesses, -1))

    def replacing(self, scores: Array, guesses: Array) -> tuple[Array, Array]:
        """The present model's scores and guesses, except where one was made at the time."""
        known, width = self.guesses >= 0, scores.shape[1]
        then = widen(self.scores[:, :width], width)
        return np.where(known[:, None], then, scores), np.where(known, self.guesses, guesses)

"""What a method is allowed to see."""

from dataclasses import dataclass

import numpy as np

from driftsieve.core.arrays import Array


@dataclass(frozen=True, slots=True)
class Batch:
    """Inputs `x`, observed class indices `y`, and `ids`. There is no field for true labels.

    An id is the row's position in the stream. It tells a row's age and nothing else, unlike a user's id or a
    file's path, which often holds the class.
    """

    x: Array
    y: Array
    ids: Array

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) == len(self.ids):
            raise ValueError(f"x, y and ids differ in length: {len(self.x)}, {len(self.y)}, {len(self.ids)}")

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        return Batch(self.x[rows], self.y[rows], self.ids[rows])

    def __add__(self, other: "Batch") -> "Batch":
        if not len(self):
            return other
        if not len(other):
            return self
        return Batch(
            np.concatenate([self.x, other.x]), np.concatenate([self.y, other.y]), np.concatenate([self.ids, other.ids])
        )


@dataclass(frozen=True, slots=True)
class Revision:
    """Rows with reviewed labels, and what was learnt for them before.

    `previous` is the label that each row was learnt with, or -1 for a row that is added. `was_trusted` marks rows
    whose previous label was itself a reviewed one.
    """

    rows: Batch
    previous: Array
    was_trusted: Array

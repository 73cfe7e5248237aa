"""Cells that their column cannot read, when the user has asked for them to be read as gaps."""

from dataclasses import dataclass, field

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote, warn

GAP_ADVICE = 'To read such cells as gaps, add --bad-cells gap (bad_cells="gap" in Python).'


class BadCellError(InputError):
    """A cell that is at fault by itself, unlike one whose file leaves its decimal mark or date order open."""

    rows: Array
    """A mask of all such cells of the column."""


@dataclass
class BadCells:
    """A cell counts once, however often it is read."""

    places: dict[str, dict[str, Array]] = field(default_factory=dict)
    """By column and file."""
    firsts: dict[str, str] = field(default_factory=dict)
    """Each column's first one, with its place."""

    @classmethod
    def asked(cls, choice: str) -> "BadCells | None":
        """None if such cells are to be refused."""
        if choice not in ("gap", "refuse"):
            raise InputError(f"Bad cells are read as a gap or refused: choose gap or refuse, not {quote(choice)}.")
        return cls() if choice == "gap" else None

    def add(self, column: str, source: str, places: Array, first: str) -> None:
        known = self.places.setdefault(column, {})
        known[source] = np.union1d(known.get(source, places), places)
        self.firsts.setdefault(column, first)

    def absorb(self, later: "BadCells") -> None:
        for column, files in later.places.items():
            for source, places in files.items():
                self.add(column, source, places, later.firsts[column])

    @property
    def counts(self) -> dict[str, int]:
        return {column: sum(map(len, files.values())) for column, files in self.places.items()}

    def describe(self) -> dict[str, str]:
        def cells(count: int) -> str:
            return "1 cell that cannot be read," if count == 1 else f"{count:,} cells that cannot be read, the first"

        return {column: f"{cells(count)} {self.firsts[column]}" for column, count in self.counts.items()}

    def warn(self) -> None:
        for column, text in self.describe().items():
            warn(f"Column {quote(column)} has {text}. Such cells are read as gaps.")

"""Answering from the long memory for classes that recent rows lack."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, row_max, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

ODDS = (1.0, 0.5, 0.25)
RECENT_ROWS = 1000
HALF_LIFE, ROWS_PER_CLASS = 150, 4
"""Of the rows that show a class to be present. Among many classes it is longer, or some would be absent by chance."""
FAMILIAR = 0.5
"""Halfway between a typical recent row, and one from a part of the stream that has ended."""


class Recall(Stateful):
    """Lets the long memory score some rows, within a budget of lost accuracy on recent ones.

    Recent rows never reward an expert for knowing a class or a domain that they lack, so the mixture alone would
    forget it. The long memory answers wherever its best absent class, times `odds`, beats its best present one, or,
    with `prefer_long`, everywhere, or also for rows unlike recent ones. The broadest such rule is taken whose loss of
    agreement with recent labels fits a budget. The budget grows with the absent classes' part of the stream and the
    length of their absence, so a passing run of one class leaves the mixture in charge.

    A class counts as present when labels and model agree on it, since noise keeps giving out every label.
    """

    saved = ("total", "recent", "last_present", "rows", "odds", "everywhere", "unfamiliar")

    def __init__(self, strength: float, prefer_long: bool) -> None:
        self.strength, self.prefer_long = strength, prefer_long
        self.total: Array = np.zeros(0)
        self.recent: Array = np.zeros(0)
        self.last_present: Array = np.zeros(0)
        self.rows = 0
        self.odds = 0.0
        self.everywhere, self.unfamiliar = prefer_long, False

    @property
    def absent(self) -> Array:
        return self.last_present < self.rows

    @property
    def is_used(self) -> bool:
        """Whether the long memory may answer for any row."""
        return self.everywhere or self.unfamiliar or bool(self.odds and self.absent.any())

    def grow(self, n_classes: int, space: Space) -> None:
        self.total, self.recent = widen(self.total, n_classes), widen(self.recent, n_classes)
        self.last_present = widen(self.last_present, n_classes, fill=self.rows)

    def remap_classes(self, mapping: ClassMap) -> None:
        self.total, self.recent = mapping.summed(self.total), mapping.summed(self.recent)
        self.last_present = self.last_present[replace(mapping, counts=self.last_present).largest]

    def count(self, labels: Array, guesses: Array) -> None:
        agreed = np.bincount(labels[labels == guesses], minlength=len(self.total))
        self.rows += len(labels)
        self.total += agreed
        half_life = max(min(HALF_LIFE, self.rows / 20), min(ROWS_PER_CLASS * len(agreed), self.rows / 4))
        self.recent = self.recent * 0.5 ** (len(labels) / half_life) + agreed
        self.last_present[self.recent * self.total.sum() >= 0.2 * self.total * self.recent.sum()] = self.rows

    def decide(self, mixed: Array, long: Array, familiarity: Array, labels: Array, noise_rate: float) -> None:
        """Choose the rule, from the scores that recent rows had on arrival.

        Where rows come grouped by their given label, the mixture agrees with the wrong labels too, and the long memory
        rightly does not. So with `prefer_long` the budget grows with the noise.
        """
        away = self.rows - self.last_present
        since = slice(-int(np.clip(away[self.absent].min(initial=RECENT_ROWS), 100, RECENT_ROWS)), None)
        mixed, long, familiarity, labels = mixed[since], long[since], familiarity[since], labels[since]
        forgotten = (away / self.rows) @ self.total / max(self.total.sum(), 1)
        budget = self.strength * (forgotten + (0.16 + 2 * forgotten * noise_rate if self.prefer_long else 0.02))
        needed = (1 - budget) * (mixed.argmax(1) == labels).sum()
        rules = [(True, False, 0.0), (False, True, ODDS[0]), (False, True, 0.0)] * self.prefer_long
        for rule in rules + [(False, False, odds) for odds in ODDS] if self.strength else []:
            self.everywhere, self.unfamiliar, self.odds = rule
            if (self.apply(mixed, long, familiarity).argmax(1) == labels).sum() >= needed:
                return
        self.everywhere, self.unfamiliar, self.odds = False, False, 0.0

    def apply(self, mixed: Array, long: Array, familiarity: Array) -> Array:
        if self.everywhere:
            return long
        if self.unfamiliar:
            mixed = np.where(familiarity[:, None] < FAMILIAR, long, mixed)
        if not self.absent.any():
            return mixed
        recalled = self.odds * row_max(long * self.absent) > row_max(long * ~self.absent)
        return np.where(recalled[:, None], long, mixed)

    def onnx(self, mixed: "Value", long: "Value", familiarity: "Value") -> "Value":
        if self.everywhere:
            return long
        if self.unfamiliar:
            mixed = long.graph("Where", familiarity > FAMILIAR, mixed, long)
        absent = self.absent.astype(np.float64)
        return long.graph("Where", (long * absent).max(1) * self.odds > (long * (1 - absent)).max(1), long, mixed)

"""The model's probabilities for recent rows, from before it learnt them."""

import numpy as np

from driftsieve.core.arrays import Array, appended, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.monitor.observer import Labelled, Observer

RECENT_ROWS = 5000
MOST_CELLS = 2_500_000
"""Rows times classes: 10 MB."""


class Arrivals(Observer):
    """Their labels are in the ledger."""

    saved = shared = ("scores", "positions")

    def __init__(self) -> None:
        self.scores: Array = np.zeros((0, 0), np.float32)
        self.positions: Array = np.zeros(0, np.int64)

    def grow(self, n_classes: int, space: Space) -> None:
        self.scores = widen(self.scores, n_classes)

    def remap_classes(self, mapping: ClassMap) -> None:
        self.scores = mapping.shares(self.scores)

    def see_labelled(self, rows: Labelled) -> None:
        if rows.arrival is not None:
            kept = min(RECENT_ROWS, MOST_CELLS // rows.arrival.shape[1])
            self.scores = appended(self.scores, rows.arrival, kept)
            self.positions = appended(self.positions, rows.batch.ids[rows.tested], kept)

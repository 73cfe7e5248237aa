"""The model's probabilities for recent rows, from before it learnt them."""

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.monitor.observer import Labelled, Observer
from driftsieve.ops.ranking import pr_auc

RECENT_ROWS = 5000


class Arrivals(Observer):
    saved = shared = ("scores", "labels")

    def __init__(self) -> None:
        self.scores: Array = np.zeros((0, 0), np.float32)
        self.labels: Array = np.zeros(0, np.int64)

    def grow(self, n_classes: int, space: Space) -> None:
        self.scores = widen(self.scores, n_classes)

    def remap_classes(self, mapping: ClassMap) -> None:
        kept = (labels := mapping.labels(self.labels)) >= 0
        self.scores, self.labels = mapping.shares(self.scores[kept]), labels[kept]

    def see_labelled(self, rows: Labelled) -> None:
        if rows.arrival is not None:
            self.scores = np.concatenate([self.scores, rows.arrival], dtype=np.float32)[-RECENT_ROWS:]
            self.labels = np.concatenate([self.labels, rows.batch.y[rows.tested]])[-RECENT_ROWS:]

    @property
    def pr_auc(self) -> float | None:
        return pr_auc(self.scores, self.labels) if len(self.labels) else None

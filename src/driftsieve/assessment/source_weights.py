"""Less weight for the labels of a source that is often wrong."""

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.state import Stateful
from driftsieve.monitor.ledger import Ledger
from driftsieve.noise.skill import Skill

KEPT_ROWS, SOURCE_ROWS, LEAST_ROWS = 10_000, 1000, 30
"""A source is judged on its latest rows among those that are kept, so it regains its weight as it improves."""
REFIT_ROWS = 100
LEAST_WEIGHT = 0.05
"""Above zero, so that the model still learns a little of what only that source labels."""
DOUBT_ERRORS = 3.0
"""A source keeps its full weight unless it is worse than the others by so many standard errors."""


class SourceWeights(Stateful):
    """A label's weight is the skill of its source, as a share of that of the good sources.

    Skill falls in proportion to the share of labels that are not random, which is what a label has to teach.
    """

    saved = shared = ("positions", "sources", "weights", "unfitted")

    def __init__(self) -> None:
        self.positions: Array = np.zeros(0, np.int64)
        self.sources: Array = np.zeros(0, np.int64)
        self.weights: Array = np.zeros(0)
        self.unfitted = 0

    @property
    def are_uneven(self) -> bool:
        return bool((self.weights < 1).any())

    def of(self, sources: Array) -> Array:
        """-1 stands for several sources, or none."""
        return np.append(widen(self.weights, int(sources.max()) + 1, fill=1), 1)[sources]

    def see(self, positions: Array, sources: Array) -> None:
        self.positions = np.concatenate([self.positions, positions])[-KEPT_ROWS:]
        self.sources = np.concatenate([self.sources, sources])[-KEPT_ROWS:]
        self.unfitted += len(positions)

    def refit(self, ledger: Ledger) -> None:
        """Once the ledger has the rows that were seen."""
        if self.unfitted < REFIT_ROWS:
            return
        self.unfitted = 0
        self.weights = np.zeros(0)
        entries = ledger.at(self.positions)
        usable = (entries >= 0) & (self.sources >= 0) & ~np.isnan(ledger.entries.scores[entries, 0])
        judged = {}
        for source in np.flatnonzero(np.bincount(self.sources[usable]) >= LEAST_ROWS).tolist():
            own = entries[usable & (self.sources == source)][-SOURCE_ROWS:]
            labels = ledger.entries.given[own]
            spread = len(labels) - (np.bincount(labels) ** 2).sum() / len(labels)
            if spread >= LEAST_ROWS / 4:  # a source that gives one label shows no skill, and no lack of it
                judged[source] = (*Skill.of(ledger.entries.scores[own].astype(float), labels), spread)
        if len(judged) < 2:
            return
        found, expected, variance, spread = np.transpose(list(judged.values()))
        # The first scale is fair to a source with hard rows, and the second to one with another mix of classes.
        weights = np.maximum(*(_relative(found, scale + 1e-9, np.sqrt(variance)) for scale in (expected, spread)))
        self.weights = np.ones(max(judged) + 1)
        self.weights[list(judged)] = weights


def _relative(found: Array, scale: Array, error: Array) -> Array:
    """Each source's `found` over its `scale`, against that of the better half, or 1 if it is not clearly less."""
    skill = found / scale
    better = skill >= found.sum() / scale.sum() - 1e-12
    good = found[better].sum() / scale[better].sum()
    doubt = np.sqrt((error / scale) ** 2 + (error[better] ** 2).sum() / scale[better].sum() ** 2)
    is_worse = (good > 0) & (skill < good - DOUBT_ERRORS * doubt)
    return np.where(is_worse, np.maximum(skill / max(good, 1e-9), LEAST_WEIGHT), 1)

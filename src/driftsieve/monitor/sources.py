"""Who gave each label, and how well each of them labels."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import quote, warn
from driftsieve.core.state import Stateful
from driftsieve.noise.estimate import margin_of_error
from driftsieve.noise.votes import Combined, Votes

MOST_SOURCES, NAME_LENGTH = 1000, 200
MOST_VOTES, MOST_CELLS = 100_000, 2_000_000
OTHERS, UNNAMED = "(all later sources)", "(no source)"
USUAL_ACCURACY = 0.7
LEAST_VOTES, SIGNIFICANCE, LEAST_FALL = 30, 4.5, 0.08
"""A fall needs so many votes on each side, standard errors (every cut is tried at every step) and points."""
POOR_GAP = 0.15
"""A source is reported once it is surely so far below the better ones: a rule of thumb."""


class Rated(TypedDict):
    source: str
    labels: int
    accuracy: float
    accuracy_interval: list[float]


class Sources(Stateful):
    """The latest votes, oldest first. A source has one vote on a row: a later one replaces it."""

    saved = shared = ("names", "counts", "since", "rated", "is_reported", "position", "source", "label")

    def __init__(self) -> None:
        self.names: list[str] = []
        self.counts: Array = np.zeros(0, np.int64)  # of all labels so far
        self.since: Array = np.zeros(0, np.int64)  # the position in the stream at which each last got worse
        self.rated: Array = np.zeros((0, 2))  # accuracy, and its margin of error
        self.is_reported: Array = np.zeros(0, bool)  # as poor, and it has not recovered since
        self.position: Array = np.zeros(0, np.int64)
        self.source: Array = np.zeros(0, np.int64)
        self.label: Array = np.zeros(0, np.int64)

    def remap_classes(self, mapping: ClassMap) -> None:
        self.label = mapping.labels(self.label)
        self._keep(self.label >= 0)

    def _keep(self, votes: Array | slice) -> None:
        self.position, self.source, self.label = self.position[votes], self.source[votes], self.label[votes]

    def admit(self, names: Sequence[str | None]) -> Array:
        """The index of each source."""
        known, spelt = {name: index for index, name in enumerate(self.names)}, dict[str | None, int]()
        for name in dict.fromkeys(names):
            own = (name or UNNAMED)[:NAME_LENGTH]
            if own not in known and len(known) >= MOST_SOURCES:
                if OTHERS not in known:
                    warn(f"There are over {MOST_SOURCES:,} sources, so {quote(own)} and all later ones count as one.")
                own = OTHERS
            spelt[name] = known.setdefault(own, len(known))
        self.names = list(known)
        size = len(known)
        self.counts = widen(self.counts, size)
        self.since = widen(self.since, size)
        self.is_reported = widen(self.is_reported, size)
        self.rated = np.concatenate([self.rated, np.tile([USUAL_ACCURACY, 1], (size - len(self.rated), 1))])
        return np.array([spelt[name] for name in names], np.int64)

    def majority(self, votes: Votes, n_classes: int) -> Array:
        """Each row's label by a vote in which a source counts by the log odds of its being right."""
        accuracy = self.rated[votes.source, 0].clip(0.01, 0.99)
        weight = np.log(accuracy / (1 - accuracy) * max(n_classes - 1, 1)).clip(0.01)
        pairs, place = np.unique(votes.row * n_classes + votes.label, return_inverse=True)
        rows, order = pairs // n_classes, np.lexsort((np.bincount(place, weight), pairs // n_classes))
        return (pairs % n_classes)[order[np.r_[rows[1:] != rows[:-1], True]]]

    def add(self, position: Array, source: Array, label: Array, n_classes: int) -> tuple[int, int]:
        """Returns how many of these votes repeat an earlier one, and how many restate one."""
        old = len(self.label)
        self.position, self.source = np.r_[self.position, position], np.r_[self.source, source]
        self.label = np.r_[self.label, label]
        pair = np.unique(self.position * (MOST_SOURCES + 1) + self.source, return_inverse=True)[1]
        first, last = np.unique(pair, return_index=True)[1], np.zeros(pair.max() + 1, np.int64)
        last[pair] = np.arange(len(pair))
        restated, fresh = int((self.label[first] != self.label[last]).sum()), first[first >= old]
        self.counts = self.counts + np.bincount(self.source[fresh], minlength=len(self.names))
        self._keep(np.sort(last)[-min(MOST_VOTES, MOST_CELLS // n_classes) :])
        return len(label) - len(fresh) - restated, restated

    @property
    def contested(self) -> Array:
        """The positions with more than one vote."""
        positions, counts = np.unique(self.position, return_counts=True)
        return positions[counts > 1]

    def votes(self, positions: Array) -> tuple[Array, Votes]:
        """Which of these sorted positions have votes, and the votes on them, whose rows count among those."""
        held = np.isin(self.position, positions)
        voted, row = np.unique(self.position[held], return_inverse=True)
        return np.searchsorted(positions, voted), Votes(row, self.source[held], self.label[held])

    def rate(self, votes: Votes, combined: Combined, positions: Array, steps: Array) -> list[str]:
        """From the `positions` and `steps` of the votes' rows. Describes each source that is newly found to be poor."""
        self.rated = self.rated.copy()
        self.since = self.since.copy()
        self.is_reported = self.is_reported.copy()
        positions = positions[votes.row]
        steps = np.unique(steps[votes.row], return_inverse=True)[1]
        found = []
        for source in np.unique(votes.source).tolist():
            is_own = votes.source == source
            own = np.flatnonzero(is_own & (positions >= self.since[source]))
            own = own[np.argsort(positions[own], kind="stable")]
            cut = _fall(combined.support[own], _usual_support(combined.support, steps, ~is_own)[steps[own]])
            right = combined.right[own]
            if cut and right[:cut].mean() > right[cut:].mean() + LEAST_FALL:
                fall = f"was right {right[:cut].mean():.0%} of the time, and now {right[cut:].mean():.0%}"
                found.append(f"{quote(self.names[source])} {fall}")
                self.since[source] = positions[own[cut]]
                self.is_reported[source] = True
                own = own[cut:]
            if len(own):
                self.rated[source] = _rating(combined, own)
        return found + self._newly_poor(np.bincount(votes.source, minlength=len(self.names)))

    def _newly_poor(self, votes: Array) -> list[str]:
        """The sources that are far below the better ones, even if they always were. `votes` holds their counts."""
        accuracy, margin = self.rated.T
        is_better = (votes > 0) & (accuracy >= np.average(accuracy, weights=votes) - 1e-9)
        better = np.average(accuracy[is_better], weights=votes[is_better])
        is_poor = (votes >= LEAST_VOTES) & (accuracy + margin < better - POOR_GAP)
        new = np.flatnonzero(is_poor & ~self.is_reported).tolist()
        self.is_reported = (self.is_reported | is_poor) & (accuracy < better - LEAST_FALL)
        return [
            f"{quote(self.names[source])} is right {accuracy[source]:.0%} of the time, and the better ones {better:.0%}"
            for source in new
        ]

    def ranking(self) -> list[Rated]:
        """The best first."""
        return [
            Rated(
                source=self.names[index],
                labels=int(self.counts[index]),
                accuracy=float(accuracy := self.rated[index, 0]),
                accuracy_interval=(accuracy + self.rated[index, 1] * np.array([-1, 1])).clip(0, 1).tolist(),
            )
            for index in np.argsort(-self.rated[:, 0], kind="stable")
            if self.counts[index]
        ]


def _rating(combined: Combined, own: Array) -> tuple[float, float]:
    """The accuracy of these votes, and its margin of error, which is the wider the less else is known of their rows."""
    accuracy = float(combined.right[own].mean())
    error = np.sqrt((combined.support[own].var() + 1 / (len(own) + 1)) / len(own))
    margin = 2 * error / max(combined.due[own].mean(), 1e-9)
    return accuracy, float(np.clip(margin, margin_of_error(accuracy, len(own)), 1))


def _usual_support(support: Array, steps: Array, is_other: Array) -> Array:
    """For each step, that of the other sources' votes, or that of all steps where those are few."""
    totals = np.bincount(steps, support * is_other) + LEAST_VOTES * support.mean()
    return totals / (np.bincount(steps, is_other) + LEAST_VOTES)


def _fall(support: Array, usual: Array) -> int:
    """Where a source's votes clearly begin to have less support, also beside the `usual` of their time; or 0.

    A spell in which the model knows less takes the same share of every source's support, so the most from the best.
    """
    size = len(support)
    if size < 2 * LEAST_VOTES:
        return 0
    expected = usual * max(support @ usual, 0) / (usual @ usual + 1e-9)
    cuts = np.arange(LEAST_VOTES, size - LEAST_VOTES + 1)
    worth = cuts * (size - cuts) / size
    falls = np.minimum(*((own - own.mean()).cumsum()[cuts - 1] / worth for own in (support, support - expected)))
    best = int((falls * worth**0.5).argmax())
    before, after = np.split(support, [cuts[best]])
    error = np.sqrt(max(support.var(), (before.var() * len(after) + after.var() * len(before)) / size) / worth[best])
    return int(cuts[best]) if falls[best] > SIGNIFICANCE * error else 0

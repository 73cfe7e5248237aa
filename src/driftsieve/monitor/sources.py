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


class Rated(TypedDict):
    source: str
    labels: int
    accuracy: float
    accuracy_interval: list[float]


class Sources(Stateful):
    """The latest votes, oldest first. A source has one vote on a row: a later one replaces it."""

    saved = shared = ("names", "counts", "since", "rated", "position", "source", "label")

    def __init__(self) -> None:
        self.names: list[str] = []
        self.counts: Array = np.zeros(0, np.int64)  # of all labels so far
        self.since: Array = np.zeros(0, np.int64)  # the position in the stream at which each last got worse
        self.rated: Array = np.zeros((0, 2))  # accuracy, and its margin of error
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
        self.names, size = list(known), len(known)
        self.counts, self.since = widen(self.counts, size), widen(self.since, size)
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
        """From the `positions` and `steps` of the votes' rows. Returns a description of each source that got worse."""
        rated, since, falls = self.rated.copy(), self.since.copy(), []
        positions, steps, confirmed = positions[votes.row], steps[votes.row], combined.confirmed
        step = np.unique(steps, return_inverse=True)[1]
        totals, sizes = np.bincount(step, confirmed), np.bincount(step)
        sureness = max(float(combined.chances.max(1).mean()), 0.5)
        for source in np.unique(votes.source).tolist():
            own = np.flatnonzero(votes.source == source)
            rest = (totals - np.bincount(step[own], confirmed[own], len(sizes)) + LEAST_VOTES * confirmed.mean()) / (
                sizes - np.bincount(step[own], minlength=len(sizes)) + LEAST_VOTES
            )
            own = own[positions[own] >= since[source]]
            own = own[np.argsort(positions[own], kind="stable")]
            if cut := _fall(confirmed[own], rest[step[own]]):
                before, after = combined.right[own[:cut]].mean(), combined.right[own[cut:]].mean()
                falls.append(f"{quote(self.names[source])} was right {before:.0%} of the time, and now {after:.0%}")
                since[source], own = positions[own[cut]], own[cut:]
            if len(own):
                accuracy = float(combined.right[own].mean())
                rated[source] = accuracy, margin_of_error(accuracy, len(own)) / sureness
        self.rated, self.since = rated, since
        return falls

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


def _fall(confirmed: Array, others: Array) -> int:
    """Where a source's votes clearly begin to be confirmed less, also beside the `others` of their time; or 0."""
    if (size := len(confirmed)) < 2 * LEAST_VOTES:
        return 0
    cuts = np.arange(LEAST_VOTES, size - LEAST_VOTES + 1)
    worth = cuts * (size - cuts) / size
    falls = np.minimum(*((own - own.mean()).cumsum()[cuts - 1] / worth for own in (confirmed, confirmed - others)))
    best = int((falls * worth**0.5).argmax())
    return int(cuts[best]) if falls[best] > max(SIGNIFICANCE * confirmed.std() / worth[best] ** 0.5, LEAST_FALL) else 0

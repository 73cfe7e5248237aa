"""A model's observers, together."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import State
from driftsieve.monitor.arrivals import RECENT_ROWS, Arrivals
from driftsieve.monitor.drift import DriftDetector
from driftsieve.monitor.ledger import Ledger, places_of
from driftsieve.monitor.observer import Labelled, Observer
from driftsieve.monitor.origins import Origins
from driftsieve.monitor.profile import Profile
from driftsieve.monitor.reviews import Reviews
from driftsieve.monitor.sources import Sources
from driftsieve.monitor.suspects import Suspects
from driftsieve.monitor.timeline import Timeline

LEAST_RECENT_ROWS = 300
CLEAR_ALERT = 1.5
"""One day differs more from blocks of several days than those do from each other, so a mild alert on it is no cause."""


class Monitor(Observer):
    saved = ("ledger", "drift", "suspects", "arrivals", "profile", "timeline", "origins", "reviews", "sources")

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.drift = DriftDetector()
        self.suspects = Suspects()
        self.arrivals = Arrivals()
        self.profile = Profile()
        self.timeline = Timeline()
        self.origins = Origins()
        self.reviews = Reviews()
        self.sources = Sources()
        self.is_table = True  # from the space, so it is not saved

    def grow(self, n_classes: int, space: Space) -> None:
        super().grow(n_classes, space)
        self.is_table = space.kind == "table"

    def restore(self, state: State) -> None:
        """A part that is None starts afresh."""
        super().restore(state | {name: part.state() for name, part in self._parts().items() if state[name] is None})

    def remap_classes(self, mapping: ClassMap) -> None:
        entries, before = self.ledger.entries, self.disagreement
        super().remap_classes(mapping)
        self.suspects.remove(entries.position[mapping.labels(entries.label) < 0])
        asked = self.reviews.asked  # a merger hides disagreements, which must not pass for a change in the labels
        self.reviews.asked = asked._replace(disagreement=asked.disagreement + self.disagreement - before)

    @property
    def disagreement(self) -> float:
        return self.ledger.entries.take(self.recent).disagreement

    def tested(self) -> tuple[Array, Array]:
        """The probabilities that recent rows had before they were learnt, and the labels that they were given."""
        entries = self.ledger.at(self.arrivals.positions)
        is_test = (entries >= 0) & (self.ledger.entries.guess[entries] >= 0)
        return self.arrivals.scores[is_test], self.ledger.entries.given[entries[is_test]].astype(np.int64)

    def positions(self, serials: Array) -> Array:
        """The place in the stream of each of these rows that is in the ledger or was reviewed, or -1."""
        entries = self.ledger.entries
        asked = self.reviews.asked
        places = places_of(serials, np.concatenate([entries.serial, asked.serial]))
        return np.concatenate([entries.position, asked.position, [-1]])[places]

    def see_labelled(self, rows: Labelled) -> None:
        self.timeline.add(rows.step, rows.times)
        unusual = self.profile.add(rows.step, rows.readings)
        if unusual is not None:
            self.drift.see_alerts(rows.step, unusual)
        for part in self._parts().values():
            if isinstance(part, Observer):
                part.see_labelled(rows)
        periods = self.timeline.periods(rows.times)
        affected = self.drift.see_agreement(rows, None if periods is None else periods[rows.tested])
        if affected is not None:
            readings = rows.readings[rows.tested][np.flatnonzero(affected)]
            alerts = self.profile.judge(readings, with_links=False)
            self.drift.explain([alert for alert in alerts if alert["severity"] >= CLEAR_ALERT])

    @property
    def recent(self) -> slice:
        """The ledger's latest rows, from no earlier than the last rise in noise if that leaves enough."""
        settled = int((self.ledger.entries.step >= self.drift.settled_since).sum())
        return slice(-int(np.clip(settled, LEAST_RECENT_ROWS, RECENT_ROWS)), None)

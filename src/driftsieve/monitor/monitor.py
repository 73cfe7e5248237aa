"""A model's observers, together."""

import numpy as np

from driftsieve.monitor.arrivals import RECENT_ROWS, Arrivals
from driftsieve.monitor.drift import DriftDetector
from driftsieve.monitor.ledger import Ledger
from driftsieve.monitor.observer import Inputs, Labelled, Observer
from driftsieve.monitor.suspects import Suspects

LEAST_RECENT_ROWS = 300


class Monitor(Observer):
    saved = ("ledger", "drift", "suspects", "arrivals")

    def __init__(self) -> None:
        self.ledger, self.drift, self.suspects, self.arrivals = Ledger(), DriftDetector(), Suspects(), Arrivals()

    def see_inputs(self, inputs: Inputs) -> None:
        for observer in self._parts().values():
            observer.see_inputs(inputs)

    def see_labelled(self, rows: Labelled) -> None:
        for observer in self._parts().values():
            observer.see_labelled(rows)

    @property
    def recent(self) -> slice:
        """The ledger's latest rows, from no earlier than the last rise in noise if that leaves enough."""
        settled = int((self.ledger.entries.step >= self.drift.settled_since).sum())
        return slice(-int(np.clip(settled, LEAST_RECENT_ROWS, RECENT_ROWS)), None)

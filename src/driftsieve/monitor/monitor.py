"""A model's observers, together."""

import numpy as np

from driftsieve.core.state import State
from driftsieve.monitor.arrivals import RECENT_ROWS, Arrivals
from driftsieve.monitor.drift import DriftDetector
from driftsieve.monitor.ledger import Ledger
from driftsieve.monitor.observer import Inputs, Labelled, Observer
from driftsieve.monitor.profile import Profile
from driftsieve.monitor.suspects import Suspects
from driftsieve.monitor.timeline import Timeline

LEAST_RECENT_ROWS = 300


class Monitor(Observer):
    saved = ("ledger", "drift", "suspects", "arrivals", "profile", "timeline")

    def __init__(self) -> None:
        self.ledger, self.drift, self.suspects, self.arrivals = Ledger(), DriftDetector(), Suspects(), Arrivals()
        self.profile, self.timeline = Profile(), Timeline()

    def restore(self, state: State) -> None:
        """A part that is None was not kept by the model's format, and starts afresh."""
        super().restore(state | {name: part.state() for name, part in self._parts().items() if state[name] is None})

    def see_inputs(self, inputs: Inputs) -> None:
        self.timeline.add(inputs.step, inputs.times)
        if (alerts := self.profile.add(inputs.step, inputs.readings)) is not None:
            self.drift.see_alerts(inputs.step, alerts)

    def see_labelled(self, rows: Labelled) -> None:
        for part in self._parts().values():
            if isinstance(part, Observer):
                part.see_labelled(rows)

    @property
    def recent(self) -> slice:
        """The ledger's latest rows, from no earlier than the last rise in noise if that leaves enough."""
        settled = int((self.ledger.entries.step >= self.drift.settled_since).sum())
        return slice(-int(np.clip(settled, LEAST_RECENT_ROWS, RECENT_ROWS)), None)

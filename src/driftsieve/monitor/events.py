"""A change that was noticed in the stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from driftsieve.monitor.alerts import Alert
from driftsieve.monitor.timeline import Timeline

Kind = Literal["inputs", "relation", "noise", "class", "source", "held", "released"]
MEANINGS: dict[Kind, str] = {
    "inputs": "the inputs moved",
    "relation": "the relation to the label changed",
    "noise": "the labels got noisier",
    "class": "a new class looks like a known one",
    "source": "a source got worse",
    "held": "a batch was held",
    "released": "held batches were learnt after all",
}
DESCRIBED_ALERTS = 3


class ListedEvent(TypedDict):
    """An event as users get it."""

    step: int
    until: int
    time: str | None
    inputs: list[str]
    """The files that it lies in."""
    kind: Kind
    columns: list[str]
    alerts: list[Alert]
    agreement: list[float] | None
    message: str


@dataclass(frozen=True)
class Event:
    step: int
    until: int
    kind: Kind = "relation"
    columns: Sequence[str] = ()
    agreement: tuple[float, float] | None = None
    """With the labels, before and after, if it fell."""
    alerts: Sequence[Alert] = ()
    detail: str = ""
    sure: Sequence[float] = ()
    """While the cause of a fall is open: agreement among the surest rows before it, and in each block since."""

    @property
    def message(self) -> str:
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        details = " | ".join([alert["message"] for alert in self.alerts[:DESCRIBED_ALERTS]]) or self.detail
        fall = "; agreement fell from {:.0%} to {:.0%}".format(*self.agreement) if self.agreement else ""
        return MEANINGS[self.kind] + columns + fall + (f": {details}" if details else "")

    def listed(self, timeline: Timeline | None = None, inputs: Sequence[str] = ()) -> ListedEvent:
        return ListedEvent(
            step=self.step,
            until=self.until,
            time=timeline.start(self.step) if timeline else None,
            inputs=list(inputs),
            kind=self.kind,
            columns=list(self.columns),
            alerts=[alert.copy() for alert in self.alerts],
            agreement=list(self.agreement) if self.agreement else None,
            message=self.message,
        )

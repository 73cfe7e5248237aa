"""A change that was noticed in the stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from driftsieve.monitor.alerts import Alert
from driftsieve.monitor.origins import Origins
from driftsieve.monitor.timeline import Timeline

Kind = Literal["inputs", "relation", "noise", "class", "source", "held", "released"]
MEANINGS: dict[Kind, str] = {
    "inputs": "the inputs moved",
    "relation": "the relation to the label changed",
    "noise": "the labels got noisier",
    "class": "a new class looks like a known one",
    "source": "a source makes more mistakes",
    "held": "a batch was held",
    "released": "held batches were learnt after all",
}
DESCRIBED_ALERTS = 3


class ListedEvent(TypedDict):
    """An event as users get it."""

    step: int
    until: int
    time: str | None
    until_time: str | None
    inputs: list[str]
    """The files that it lies in."""
    kind: Kind
    columns: list[str]
    alerts: list[Alert]
    agreement: list[float] | None
    has_recovered: bool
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
    has_recovered: bool = False
    """Whether agreement is back to about what it was."""
    start: float | None = None
    end: float | None = None
    """By the time column, where they are not those of its timesteps."""
    held_input: str = ""

    @property
    def message(self) -> str:
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        details = " | ".join([alert["message"] for alert in self.alerts[:DESCRIBED_ALERTS]]) or self.detail
        fall = "; agreement fell from {:.0%} to {:.0%}".format(*self.agreement) if self.agreement else ""
        recovery = " (since recovered)" if self.has_recovered else ""
        return MEANINGS[self.kind] + columns + fall + recovery + (f": {details}" if details else "")

    def listed(self, timeline: Timeline, origins: Origins) -> ListedEvent:
        is_held = self.kind == "held"  # its step went to the next batch that was learnt
        return ListedEvent(
            step=self.step,
            until=self.until,
            time=timeline.spelt(self.start) if is_held or self.start is not None else timeline.start(self.step),
            until_time=timeline.spelt(self.end) if is_held or self.end is not None else timeline.end(self.until),
            inputs=[self.held_input] if is_held else origins.names(self.step, self.until),
            kind=self.kind,
            columns=list(self.columns),
            alerts=[alert.copy() for alert in self.alerts],
            agreement=list(self.agreement) if self.agreement else None,
            has_recovered=self.has_recovered,
            message=self.message,
        )

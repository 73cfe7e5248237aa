"""A change that was noticed in the stream."""

from dataclasses import dataclass
from typing import Literal, TypedDict

Kind = Literal["inputs", "relation", "noise"]
MEANINGS: dict[Kind, str] = {
    "inputs": "the inputs moved",
    "relation": "the relation to the label changed",
    "noise": "the labels got noisier",
}


class ListedEvent(TypedDict):
    """An event as users get it."""

    step: int
    until: int
    kind: Kind
    columns: list[str]
    agreement: list[float] | None
    message: str


@dataclass(frozen=True)
class Event:
    step: int
    until: int
    kind: Kind = "noise"
    columns: tuple[str, ...] | list[str] = ()
    agreement: tuple[float, float] | None = None
    """With the labels, before and after, if it fell."""

    @property
    def message(self) -> str:
        columns = f" ({', '.join(self.columns)})" if self.columns else ""
        fall = "; agreement fell from {:.0%} to {:.0%}".format(*self.agreement) if self.agreement else ""
        return MEANINGS[self.kind] + columns + fall

    def listed(self) -> ListedEvent:
        return ListedEvent(
            step=self.step,
            until=self.until,
            kind=self.kind,
            columns=list(self.columns),
            agreement=list(self.agreement) if self.agreement else None,
            message=self.message,
        )

"""What a history lists."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from driftsieve.core.state import State
from driftsieve.store.packing import Blob


class Input(NamedTuple):
    """A file, a request or a call with rows, and how it was to be learnt."""

    number: int
    name: str
    time: str
    """When it was given: ISO 8601, in UTC."""
    batch_size: int | None = None
    force: bool = False
    continues: int | None = None
    """The number of the first input of a file that has grown, if this one holds only its new rows."""
    files: tuple[str, ...] = ()
    """The names of several files whose rows were learnt together, since each held one class."""


@dataclass(frozen=True)
class Part:
    """Consecutive rows of one input. A row's *serial* is its number among all rows that the model was given."""

    kind: ClassVar[str] = "rows"
    input: Input
    rows: int
    state: Literal["learnt", "held", "forgotten"] = "learnt"
    blob: Blob | None = None
    """The rows as a segment, unless they are forgotten."""
    cells: int = 0
    serials: tuple[int, int] = (0, -1)
    """The lowest and the highest."""
    following: int = 0
    """At least so many more rows of the input came after it."""
    steps: tuple[int, int] | None = None
    """The first and the last timestep."""
    times: tuple[str | None, str | None] = (None, None)
    """The earliest and the latest in the time column."""
    tested: int = 0
    agreed: int = 0
    """Of the rows that were predicted before they were learnt, those whose label was the prediction."""
    reason: str = ""
    """Why it is held."""
    is_waiting: bool = False
    """Whether later batches may yet confirm it, so that it is learnt after all."""


@dataclass(frozen=True)
class Change:
    """Anything else that changed the model."""

    kind: ClassVar[str] = "change"
    action: Literal["settings", "classes", "draw", "correction", "release"]
    details: dict[str, Any] = field(default_factory=dict)
    blob: Blob | None = None
    """A correction's rows as a segment, or a draw's arrays."""
    rows: int = 0
    cells: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """The model's state at this point, from which the later entries can be replayed."""

    kind: ClassVar[str] = "checkpoint"
    rows: ClassVar[int] = 0
    cells: ClassVar[int] = 0
    blob: Blob
    format: int
    learnt: int
    """The rows that the model had learnt."""


Entry: TypeAlias = Part | Change | Checkpoint


def entry_state(entry: Entry) -> State:
    return {"kind": entry.kind, **vars(entry)}


def restored_entry(state: State) -> Entry:
    fields: State = {name: tuple(value) if isinstance(value, list) else value for name, value in state.items()}
    kind = fields.pop("kind")
    if kind == Part.kind:
        source = Input(*fields.pop("input"))
        return Part(source._replace(files=tuple(source.files)), **fields)
    return Change(**fields) if kind == Change.kind else Checkpoint(**fields)

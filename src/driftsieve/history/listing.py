"""What a history holds, as users get it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from driftsieve.data.cells import spelt
from driftsieve.data.table import Table, fold
from driftsieve.history.entries import Part
from driftsieve.history.hashes import has_values
from driftsieve.history.history import History, rows_of
from driftsieve.history.segments import SERIAL, STEP

OWN_COLUMNS = ("input", "name", "state", "row", "step", "id", "label")
"""What `rows` writes before each row's own cells."""


class Listed(TypedDict):
    input: int
    name: str
    rows: int
    state: str
    held_rows: int
    forgotten_rows: int
    time: str
    from_time: str | None
    to_time: str | None
    from_step: int | None
    to_step: int | None
    agreement: float | None


def parts_by_input(history: History) -> dict[int, list[Part]]:
    """From the base on, in the order in which the inputs came."""
    inputs = defaultdict(list)
    for entry in history.entries[history.base :]:
        if isinstance(entry, Part):
            inputs[entry.input.number].append(entry)
    return dict(sorted(inputs.items()))


def inputs(history: History) -> list[Listed]:
    return list(map(_listed, parts_by_input(history).values()))


def _listed(parts: Sequence[Part]) -> Listed:
    """An input counts as held while any of it is. Its `rows` leave out forgotten ones, unless all are."""
    rows = {state: sum(part.rows for part in parts if part.state == state) for state in ("held", "learnt", "forgotten")}
    steps = [step for part in parts for step in part.steps or ()]
    times = [time for part in parts for time in part.times if time is not None]
    tested = sum(part.tested for part in parts)
    return Listed(
        input=parts[0].input.number,
        name=parts[0].input.name,
        rows=rows["learnt"] + rows["held"] or rows["forgotten"],
        state=next(state for state, count in rows.items() if count),
        held_rows=rows["held"],
        forgotten_rows=rows["forgotten"],
        time=parts[0].input.time,
        from_time=times[0] if times else None,
        to_time=times[-1] if times else None,
        from_step=min(steps, default=None),
        to_step=max(steps, default=None),
        agreement=sum(part.agreed for part in parts) / tested if tested else None,
    )


def rows(history: History) -> tuple[list[str], Iterator[Sequence[Any]]]:
    """A header, and the rows of all inputs as they were read. A column named `id` or `label` stands for ours."""
    parts = [part for own in parts_by_input(history).values() for part in own if part.blob]
    names = list(dict.fromkeys(name for part in parts for name in rows_of(part).columns))
    taken = set(map(fold, names))
    own_names = {name: f"history.{name}" if name in taken else name for name in OWN_COLUMNS}
    own_names = {name: shown for name, shown in own_names.items() if name == shown or name not in ("id", "label")}

    def lines(part: Part) -> Iterator[Sequence[Any]]:
        table = rows_of(part)
        own: dict[str, list[Any]] = {
            "input": [part.input.number] * len(table),
            "name": [part.input.name] * len(table),
            "state": [part.state] * len(table),
            "row": table.extras[SERIAL].to_list(),
            "step": [step or None for step in table.extras[STEP].to_list()],
            "id": table.own_ids or [None] * len(table),
            "label": table.own_labels or [None] * len(table),
        }
        return zip(*(own[name] for name in own_names), *(_shown(table, name) for name in names), strict=True)

    return [*own_names.values(), *names], (line for part in parts for line in lines(part))


def _shown(table: Table, name: str) -> list[Any]:
    cells = table.columns.get(name)
    if cells is None:
        return [None] * len(table)
    if has_values(cells) or cells.dtype.is_nested():
        return spelt(cells).to_list()
    return [None if cell is None else _described(cell) for cell in cells.to_list()]


def _described(cell: Any) -> str:
    return "(a picture without a file)" if isinstance(cell, bytes) or hasattr(cell, "shape") else str(cell)

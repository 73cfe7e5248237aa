"""The report's timeline: each input of the history, what became of it, and the events that lie in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftsieve.history.listing import Listed, inputs
from driftsieve.model.model import Model
from driftsieve.model.verdict import RECENT_INPUTS, command, is_far_below
from driftsieve.monitor.events import MEANINGS, ListedEvent

LATEST_INPUTS, DRAWN_INPUTS = 7, 60
"""A week of daily files is listed at once, and as many are drawn as a phone has room for."""


class InputRow(NamedTuple):
    listed: Listed
    when: str
    mark: str
    """Its state, or `low` if it was learnt although it agreed far less than the inputs before it."""
    notes: list[str]
    forget: str | None

    @property
    def is_notable(self) -> bool:
        return self.mark != "learnt" or bool(self.notes)


def period(first: str | None, last: str | None = None) -> str:
    """Two times in words. Where they lie on different days, or fill most of one, the days are enough."""
    if first is None:
        return ""
    last = last or first
    days = [time.partition("T")[0] for time in (first, last)]
    if days[0] != days[1]:
        return " to ".join(days)
    is_brief = "T" in first and np.datetime64(last) - np.datetime64(first) < np.timedelta64(12, "h")
    return f"{days[0]} {first[11:16]}" if is_brief else days[0]


def is_over(event: ListedEvent, steps: int) -> bool:
    """Whether its end is known. Otherwise `until` only says when it stopped being news.

    Inputs that move for good raise an alert in two blocks, so an alert in just one marks a passing break.
    """
    if event["kind"] == "inputs":
        return event["step"] == event["until"] < steps
    return event["kind"] == "held" or (event["kind"] == "noise" and event["has_recovered"])


def input_rows(model: Model, events: Sequence[ListedEvent], folder: str) -> list[InputRow]:
    """The oldest first."""
    reasons = {part.input.number: part.reason for part in model.history.held}
    agreements: list[float] = []
    rows = []
    for own in inputs(model.history):
        number = own["input"]
        mark = own["state"]
        notes = [f"Held, because {reasons[number]}."] if number in reasons else []
        if mark == "learnt" and own["agreement"] is not None:
            usual = float(np.median(agreements[-RECENT_INPUTS:] or [0]))
            agreements.append(own["agreement"])
            if is_far_below(own["agreement"], own["rows"], usual):
                mark = "low"
                notes.append(f"The inputs before it agreed {usual:.0%}.")
        notes += [_note(event) for event in events if _begins_in(event, own)]
        forget = None if mark == "forgotten" else command(folder, "forget", "--input", str(number))
        rows.append(InputRow(own, period(own["from_time"], own["to_time"]), mark, list(dict.fromkeys(notes)), forget))
    return rows


def _begins_in(event: ListedEvent, own: Listed) -> bool:
    return event["kind"] != "held" and (own["from_step"] or 0) <= event["step"] <= (own["to_step"] or 0)


def _note(event: ListedEvent) -> str:
    columns = f" ({', '.join(event['columns'])})" if event["columns"] else ""
    return f"{MEANINGS[event['kind']].capitalize()}{columns}."

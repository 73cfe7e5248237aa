"""Drift events: the inputs moved, their relation to the label changed, or the labels got noisier."""

from dataclasses import asdict, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import State, Stateful
from driftsieve.monitor import falls
from driftsieve.monitor.alerts import Alert
from driftsieve.monitor.events import Event, Kind
from driftsieve.monitor.observer import Labelled
from driftsieve.monitor.readings import sketch
from driftsieve.monitor.tracker import Change, Tracker

MAX_EVENTS = 200
FALSE_ALARMS = 2e-5
"""The chance of a false alarm in one comparison."""
LEAST_DROP = 0.04
REACH, OPEN_BLOCKS = 8, 3
"""A fall is sought in so many latest blocks, and its cause in so many after it."""
SHOWN_COLUMNS, KEPT_ALERTS = 10, 30
WORSE = 2.0
"""An alert that follows its like is a new event if it is so many times as severe."""
RUINS = ("gaps", "constant")
"""The alerts on a column that no longer holds anything to learn from."""
LEARNABLE, RECOVERED = 0.4, 0.75
"""The share of a fall that learning must win back to show a new relation, and that ends the fall. Rules of thumb."""


def _repeats(alert: Alert, event: Event) -> bool:
    def topic(alert: Alert) -> tuple[str | None, bool, bool]:
        return alert["column"], alert["kind"] == "gaps", alert["kind"] == "constant"

    return any(topic(old) == topic(alert) and alert["severity"] <= WORSE * old["severity"] for old in event.alerts)


def _is_won_back(gain: float, share: float, fall: tuple[float, float], rows: int) -> bool:
    """Whether a gain in agreement on so many rows is that share of the fall, and is no matter of chance."""
    before, low = fall
    error = np.sqrt(2 * max(low * (1 - low), 0.05) / rows)
    return bool(gain > max(share * (before - low), 3 * error))


class DriftDetector(Stateful):
    """Turns alerts on the inputs into events, and tracks the model's agreement with labels that it has not yet learnt.

    When agreement falls and the inputs stay, either cause is possible. A new relation can be learnt and noise
    cannot, so the event is noise only if the surest rows have suffered too, a refitted model does not win back a clear
    part of the fall, and the model itself does not do so little by little. Agreement that is back at once shows that
    the labels were mended, so the cause then stands. Further falls within three blocks belong to the event.
    """

    saved = ("agreement", "open_for", "block_ends")

    def __init__(self) -> None:
        self.agreement = Tracker(REACH)
        self.events: tuple[Event, ...] = ()
        self.open_for = {"inputs": 0, "labels": 0}
        self.block_ends: list[int] = []  # the steps that completed the latest blocks of tested rows

    def state(self) -> State:
        return super().state() | {"events": [asdict(event) for event in self.events]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.events = tuple(Event(**event) for event in state["events"])

    def note(self, step: int, kind: Kind, detail: str, **more: Any) -> None:
        self._open(Event(step, step, kind, detail=detail, **more))

    # The inputs

    def see_alerts(self, step: int, alerts: list[Alert]) -> None:
        """What was unusual about the inputs of a block. What only goes on from the last block is no new event."""
        goes_on = self.open_for["inputs"] == OPEN_BLOCKS
        self.open_for["inputs"] = OPEN_BLOCKS if alerts else max(self.open_for["inputs"] - 1, 0)
        last = max((event.until for event in self.events if event.alerts), default=0)
        for at, event in enumerate(self.events if goes_on else ()):
            news = [alert for alert in alerts if not _repeats(alert, event)]
            if event.until == last and len(news) < len(alerts):
                alerts = news
                self._amend(at, until=step, end=None)
        if alerts:
            self._blame(self._open(Event(step, step)), alerts)

    def explain(self, alerts: list[Alert]) -> None:
        """Alerts on just the rows in which agreement fell. Among the other rows of their block they went unnoticed.

        One day often differs a little by itself. So a fall that cannot be learnt is blamed only on a ruined column.
        """
        at = self._last_fall
        if at is None or self.events[at].alerts:
            return
        if self.events[at].kind == "noise":
            alerts = [alert for alert in alerts if alert["kind"] in RUINS]
        if alerts:
            self._blame(at, alerts)

    def _blame(self, at: int, alerts: list[Alert]) -> None:
        columns = list(dict.fromkeys(str(alert["column"]) for alert in alerts))[:SHOWN_COLUMNS]
        self._amend(at, kind="inputs", columns=columns, alerts=alerts[:KEPT_ALERTS], sure=())

    # Agreement

    def see_agreement(self, rows: Labelled, periods: Array | None) -> Array | None:
        """`periods` holds each tested row's day. If a new fall lies in only some of them, this marks their rows."""
        if rows.arrival is None:
            return None
        agreed = rows.arrival.argmax(1) == rows.batch.y[rows.tested]
        changes = self.agreement.add(np.column_stack([agreed, falls.sure_misses(rows.arrival, agreed)]))
        if changes is None:
            return None
        self.block_ends = [*self.block_ends, rows.step][-REACH:]
        size, sums = self.agreement.recent[-1][:2]
        block = sums / size
        was_open = self.open_for["labels"]
        self.open_for["labels"] = max(was_open - 1, 0)
        is_new = self._note_fall(rows.step, changes, was_open > 0)
        at = self._last_fall
        if at is None or self.events[at].has_recovered:
            return None
        is_falling = self.open_for["labels"] == OPEN_BLOCKS
        affected = np.ones(len(agreed), bool)
        if periods is not None and (is_falling or was_open):
            affected = falls.worst_periods(periods, agreed)
            if not affected.all():
                block = np.array([agreed[affected].mean(), falls.sure_misses(rows.arrival, agreed)[affected].mean()])
        if not is_falling and self._is_back(at, block[0], size[0]):
            self._note_recovery(at)
            return None
        is_narrowed = not affected.all()
        if periods is not None and is_narrowed and is_new:
            self._narrow_start(at, rows.step, periods[affected], block[0])
        if is_falling or was_open:
            self._judge_cause(at, rows, affected, block[1])
        if periods is not None and is_narrowed:
            self._narrow_end(at, rows.step, periods[affected].max(), agreed[periods > periods[affected].max()])
        if was_open == OPEN_BLOCKS and not is_new:
            self._join_later_move(at, rows.step)
        return affected if is_new and is_narrowed else None

    def _note_fall(self, step: int, changes: Change, was_open: bool) -> bool:
        """Whether a fall begins. Each change compares one block more than the last with those before them."""
        is_clear = changes.z.min(1) < NormalDist().inv_cdf(FALSE_ALARMS)
        is_fall = is_clear & (changes.before[:, 0] - changes.after[:, 0] > LEAST_DROP)
        if not is_fall.any():
            return False
        shortest = int(is_fall.argmax())
        fall = Change._make(part[shortest] for part in changes)
        first = self.block_ends[-1 - shortest :][0]
        at = self._last_fall
        is_new = at is None or not was_open or self.events[at].has_recovered
        if at is None or is_new:
            at = self._recent_move(first)
        if at is None:
            at = self._open(Event(first, step, sure=(falls.sure_agreement(fall.before[1]),)))
        before, low = self.events[at].agreement or (float(fall.before[0]), 1.0)
        self._amend(at, until=step, end=None, agreement=(before, min(low, float(fall.after[0]))))
        self.open_for["labels"] = OPEN_BLOCKS
        self.agreement.restart()
        return is_new

    def _recent_move(self, first: int) -> int | None:
        """The event of the inputs that would explain a fall which began in this step."""
        moves = (at for at, event in enumerate(self.events) if event.kind == "inputs" and not event.has_recovered)
        at = max(moves, default=None)
        if at is None:
            return None
        move = self.events[at]
        is_going_on = self.open_for["inputs"] == OPEN_BLOCKS or first <= move.until
        return at if is_going_on and first - move.step < OPEN_BLOCKS else None

    def _join_later_move(self, at: int, step: int) -> None:
        """A fall that lasts may have been noticed a block before the move that caused it."""
        move = self.events[-1]
        event = self.events[at]
        if move.kind == "inputs" and move.step == step and not (event.alerts or event.has_recovered):
            self.events = self.events[:-1]
            self._amend(at, until=step, end=None)
            self._blame(at, list(move.alerts))

    def _is_back(self, at: int, agreement: float, rows: int) -> bool:
        fall = self.events[at].agreement
        return fall is not None and _is_won_back(agreement - fall[1], RECOVERED, fall, rows)

    def _note_recovery(self, at: int) -> None:
        """Noise lasted until the block before. After any other cause, the model itself may have needed that long."""
        event = self.events[at]
        last_low = self.block_ends[-2:][0]
        if event.kind == "noise" and last_low > event.until:
            self._amend(at, until=last_low, end=None)
        self._amend(at, has_recovered=True, sure=())

    def _judge_cause(self, at: int, rows: Labelled, affected: Array, mean_miss: float) -> None:
        event = self.events[at]
        if not (event.sure and event.agreement and rows.arrival is not None):
            return
        scores = rows.arrival[affected]
        labels = rows.batch.y[rows.tested][affected]
        agreement = (scores.argmax(1) == labels).mean()
        refitted = falls.refitted_guesses(sketch(rows.batch.x[rows.tested][affected]), scores, labels) == labels
        gain = max(refitted.mean() - falls.baseline(scores.argmax(1), labels), agreement - event.agreement[1])
        if _is_won_back(gain, LEARNABLE, event.agreement, len(labels)):
            self._amend(at, kind="relation", sure=())
        else:
            sure = (*event.sure, falls.sure_agreement(mean_miss))
            self._amend(at, kind="noise" if falls.shows_noise(sure) else "relation", sure=sure[:KEPT_ALERTS])

    def _narrow_start(self, at: int, step: int, periods: Array, agreement: float) -> None:
        """Give the event the first day and the agreement of the affected rows, in place of their whole timestep's."""
        event = self.events[at]
        if event.step == step and event.agreement:
            self._amend(at, start=float(periods.min()), agreement=(event.agreement[0], float(agreement)))

    def _narrow_end(self, at: int, step: int, last: float, later: Array) -> None:
        """`later` says whether each row after the `last` affected day agreed.

        The model learnt nothing in between, so any clear gain shows that the break itself has ended.
        """
        event = self.events[at]
        fall = event.agreement
        if fall and len(later) and _is_won_back(later.mean() - fall[1], LEARNABLE, fall, len(later)):
            if event.until == step or event.kind == "noise":
                self._amend(at, until=step, end=float(last))
            self._amend(at, has_recovered=True, sure=())

    # The list of events

    @property
    def _last_fall(self) -> int | None:
        return max((at for at, event in enumerate(self.events) if event.agreement), default=None)

    def _open(self, event: Event) -> int:
        self.events = (*self.events, event)[-MAX_EVENTS:]
        return len(self.events) - 1

    def _amend(self, at: int, **changes: Any) -> None:
        events = list(self.events)
        events[at] = replace(events[at], **changes)
        self.events = tuple(events)

    @property
    def settled_since(self) -> int:
        """The step at which the labels last got noisier, and stayed so."""
        return max((own.step for own in self.events if own.kind == "noise" and not own.has_recovered), default=0)

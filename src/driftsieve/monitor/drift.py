"""Drift events: the inputs moved, their relation to the label changed, or the labels got noisier."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import scipy

from driftsieve.core.arrays import Array, one_hot, row_max
from driftsieve.core.random import random_stream
from driftsieve.core.state import State
from driftsieve.memory.sums import RidgeSums
from driftsieve.monitor.alerts import Alert
from driftsieve.monitor.events import Event, Kind
from driftsieve.monitor.observer import Labelled, Observer
from driftsieve.monitor.readings import sketch
from driftsieve.monitor.tracker import Change, Tracker

MAX_EVENTS = 200
FALSE_ALARMS = 2e-5
"""The chance of a false alarm in one comparison."""
LEAST_DROP = 0.04
OPEN_BLOCKS = 3
SHOWN_COLUMNS, KEPT_ALERTS = 10, 30
NOISY_LOSS, LASTING_LOSS = 0.25, 0.18
"""The share of their agreement that the surest rows must lose to show noise: in one block, or over several."""
WORSE = 2.0
"""An alert that follows its like is a new event if it is so many times as severe."""


def refitted_guesses(x: Array, scores: Array, labels: Array) -> Array:
    """Leave-one-out guesses of a small model of these rows alone, which may build on the old model's scores."""
    inputs = (x - x.mean(0)) / (np.sqrt(x.var(0).sum()) + 1e-9)
    rng = random_stream(0, "refit")
    hidden = np.maximum(inputs @ rng.normal(size=(x.shape[1], 128)) + rng.normal(0, 0.5, 128), 0) / 6
    features = np.hstack([np.ones((len(x), 1)), inputs[:, :512], hidden, one_hot(scores.argmax(1), scores.shape[1])])
    sums, ids = RidgeSums(np.inf), np.zeros(len(x))
    sums.resize(scores.shape[1], features.shape[1], 0)
    sums.add(features, labels, ids)
    factor = sums.factor(1.0)
    return sums.leave_one_out(factor, features @ factor.solve(sums.noisy), features, labels, ids).argmax(1)


def _sure_agreement(means: Array) -> float:
    """Agreement with each row weighted by its sureness, whose mean is a third."""
    return float(1 + 3 * means[1])


def _shows_noise(sure: Sequence[float]) -> bool:
    """A hard spell, or a shift in the mix of classes, spares the surest rows or soon passes. Noise does neither."""
    losses = 1 - np.array(sure[1:]) / max(sure[0], 1e-9)
    return bool(losses.mean() > (NOISY_LOSS if len(losses) == 1 else LASTING_LOSS))


def _repeats(alert: Alert, event: Event) -> bool:
    def topic(alert: Alert) -> tuple[str | None, bool, bool]:
        return alert["column"], alert["kind"] == "gaps", alert["kind"] == "constant"

    return any(topic(old) == topic(alert) and alert["severity"] <= WORSE * old["severity"] for old in event.alerts)


class DriftDetector(Observer):
    """Turns alerts on the inputs into events, and tracks the model's agreement with labels that it has not yet learnt.

    When agreement falls and the inputs stay, either cause is possible. A new relation can be learnt and noise
    cannot, so the event is noise only if the surest rows have suffered too, and neither a refitted model nor the model
    itself a little later wins back a clear part of the fall. Further falls within three blocks belong to it.
    """

    saved = ("agreement", "open_for")

    def __init__(self) -> None:
        self.agreement = Tracker(reach=8)
        self.events: tuple[Event, ...] = ()
        self.open_for = {"inputs": 0, "labels": 0}

    def state(self) -> State:
        return super().state() | {"events": [asdict(event) for event in self.events]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.events = tuple(Event(**event) for event in state["events"])

    def see_alerts(self, step: int, alerts: list[Alert]) -> None:
        """What was unusual about the inputs of a block. What only goes on from the last block is no new event."""
        goes_on, self.open_for["inputs"] = self.open_for["inputs"] == OPEN_BLOCKS, max(self.open_for["inputs"] - 1, 0)
        if not alerts:
            return
        self.open_for["inputs"] = OPEN_BLOCKS
        last = max((event.until for event in self.events if event.alerts), default=0)
        for at, event in enumerate(self.events if goes_on else ()):
            if event.until == last and len(news := [a for a in alerts if not _repeats(a, event)]) < len(alerts):
                alerts = news
                self._amend(at, until=step)
        if not alerts:
            return
        # A fall in agreement may be noticed a block before the move that caused it.
        fall = self._last_fall if self.open_for["labels"] == OPEN_BLOCKS else None
        at = fall if fall is not None and self._is_unexplained(fall, step) else self._open(step)
        columns = list(dict.fromkeys(str(alert["column"]) for alert in alerts))[:SHOWN_COLUMNS]
        self._amend(at, kind="inputs", until=step, columns=columns, alerts=alerts[:KEPT_ALERTS], sure=())

    def note(self, step: int, kind: Kind, detail: str) -> None:
        self._amend(self._open(step), kind=kind, detail=detail)

    def see_labelled(self, rows: Labelled) -> None:
        if rows.arrival is None:
            return
        scores, labels = rows.arrival, rows.batch.y[rows.tested]
        agreed = scores.argmax(1) == labels
        # Noise hits the rows that the model is sure of as much as any, and among them it stands out sooner.
        sureness = ((row_max(scores).argsort(kind="stable").argsort() + 0.5) / len(labels)) ** 2
        changes = self.agreement.add(np.column_stack([agreed, sureness * (agreed - 1.0)]))
        if changes is None:
            return
        was_open, self.open_for["labels"] = self.open_for["labels"], max(self.open_for["labels"] - 1, 0)
        block = self.agreement.recent[-1]
        falls = (change for change in changes if change.z.min() < scipy.special.ndtri(FALSE_ALARMS))
        fall = next((change for change in falls if change.before[0] - change.after[0] > LEAST_DROP), None)
        if fall:
            self._note_fall(rows.step, fall, was_open > 0)
        at = self._last_fall
        if (fall or was_open) and at is not None and (event := self.events[at]).sure and event.agreement:
            refitted = refitted_guesses(sketch(rows.batch.x[rows.tested]), scores, labels) == labels
            before, low = event.agreement
            regained = max(refitted.mean() - agreed.mean(), agreed.mean() - low)
            error = np.sqrt(2 * max(low * (1 - low), 0.05) / len(labels))
            if regained > max(0.4 * (before - low), 3 * error):
                self._amend(at, kind="relation", sure=())
            else:
                sure = (*event.sure, _sure_agreement(block[1] / block[0]))
                self._amend(at, kind="noise" if _shows_noise(sure) else "relation", sure=sure[:KEPT_ALERTS])

    def _note_fall(self, step: int, fall: Change, was_open: bool) -> None:
        at = self._last_fall if was_open else None
        if at is None:
            moves = [at for at, event in enumerate(self.events) if event.kind == "inputs"]
            if self.open_for["inputs"] and moves and step - self.events[moves[-1]].step < OPEN_BLOCKS:
                at = moves[-1]
            else:
                self._amend(at := self._open(step), sure=(_sure_agreement(fall.before),))
        before, after = self.events[at].agreement or (float(fall.before[0]), 1.0)
        self._amend(at, until=step, agreement=(before, min(after, float(fall.after[0]))))
        self.open_for["labels"] = OPEN_BLOCKS
        self.agreement.restart()

    @property
    def _last_fall(self) -> int | None:
        return max((at for at, event in enumerate(self.events) if event.agreement), default=None)

    def _is_unexplained(self, at: int, step: int) -> bool:
        return self.events[at].kind != "inputs" and step - self.events[at].step < OPEN_BLOCKS

    def _open(self, step: int) -> int:
        self.events = (*self.events, Event(step, step))[-MAX_EVENTS:]
        return len(self.events) - 1

    def _amend(self, at: int, **changes: Any) -> None:
        events = list(self.events)
        events[at] = replace(events[at], **changes)
        self.events = tuple(events)

    @property
    def settled_since(self) -> int:
        """The step at which the labels last got noisier."""
        return max((event.step for event in self.events if event.kind == "noise"), default=0)

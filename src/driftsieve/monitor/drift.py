"""Drift events: the inputs moved, their relation to the label changed, or the labels got noisier."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from driftsieve.core.arrays import Array, one_hot, row_max
from driftsieve.core.random import random_stream
from driftsieve.core.state import State
from driftsieve.memory.sums import RidgeSums
from driftsieve.monitor.events import Event
from driftsieve.monitor.observer import Inputs, Labelled, Observer
from driftsieve.monitor.tracker import Change, Tracker

MAX_EVENTS = 200
FALSE_ALARMS = 2e-5
"""The chance of a false alarm in one comparison."""
LEAST_MOVE, LEAST_DROP = 0.2, 0.04
OPEN_BLOCKS = 3
SHOWN_COLUMNS = 10


def sketch(x: Array) -> Array:
    """Vectors as they are, tokens as hashed counts, and pixels as the mean and contrast of each channel."""
    if x.dtype.kind == "f":
        return x.reshape(len(x), -1)
    if x.ndim == 2:
        cells = (np.arange(len(x))[:, None] * 64 + x % 64).ravel()
        return np.bincount(cells, x.ravel() > 0, len(x) * 64).reshape(len(x), 64)
    pixels = x[..., ::4, ::4].reshape(len(x), x.shape[1], -1) / 64 - 2
    return np.hstack([pixels.mean(2), pixels.std(2)])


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


class DriftDetector(Observer):
    """Tracks the features, and the model's agreement with labels that it has not yet learnt.

    When agreement falls and the inputs stay, either cause is possible. A new relation can be learnt and noise
    cannot, so the event is a change of relation if a refitted model, or the model itself a little later, wins back
    a clear part of the fall. An event stays open for three blocks: further alarms in that time belong to it.
    """

    saved = ("inputs", "agreement", "open_for")

    def __init__(self) -> None:
        self.inputs, self.agreement = Tracker(reach=3), Tracker(reach=8)
        self.events: tuple[Event, ...] = ()
        self.open_for = {"inputs": 0, "labels": 0}

    def state(self) -> State:
        return super().state() | {"events": [asdict(event) for event in self.events]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.events = tuple(Event(**event) for event in state["events"])

    def see_inputs(self, inputs: Inputs) -> None:
        features, owners, step = sketch(inputs.x), inputs.owners, inputs.step
        changes = self.inputs.add(np.stack([features, np.abs(features)], axis=2).reshape(len(features), -1))
        if changes is None:
            return
        names = np.repeat(np.array(owners if len(owners) == features.shape[1] else owners[:1] * features.shape[1]), 2)
        limit, watched = -ndtri(FALSE_ALARMS / 2 / len(names)), np.not_equal(names, None)  # type: ignore[call-overload]
        moves = [np.abs(change.effect) * (np.abs(change.z) > limit) * watched for change in changes]
        size = np.max(moves, axis=0) if moves else np.zeros(0)
        was_open, self.open_for["inputs"] = self.open_for["inputs"], max(self.open_for["inputs"] - 1, 0)
        if moved := names[np.argsort(-size)[: (size > LEAST_MOVE).sum()]].tolist():
            # A fall in agreement may be noticed a block before the move that caused it.
            if not (was_open or (self.open_for["labels"] and self._is_fresh(step))):
                self._open(step)
            at = max(at for at, event in enumerate(self.events) if event.kind == "inputs" or not was_open)
            columns = tuple(dict.fromkeys([*self.events[at].columns, *moved]))[:SHOWN_COLUMNS]
            self._amend(at, kind="inputs", until=step, columns=columns)
            self.open_for["inputs"] = OPEN_BLOCKS
            self.inputs.restart()

    def see_labelled(self, rows: Labelled) -> None:
        if rows.arrival is None:
            return
        scores, labels = rows.arrival, rows.batch.y[rows.tested]
        agreed = scores.argmax(1) == labels
        # Noise hits the rows that the model is sure of as much as any, and among them it stands out sooner.
        sureness = ((row_max(scores).argsort().argsort() + 0.5) / len(labels)) ** 2
        changes = self.agreement.add(np.column_stack([agreed, sureness * (agreed - 1.0)]))
        if changes is None:
            return
        was_open, self.open_for["labels"] = self.open_for["labels"], max(self.open_for["labels"] - 1, 0)
        falls = (change for change in changes if change.z.min() < ndtri(FALSE_ALARMS))
        fall = next((change for change in falls if change.before[0] - change.after[0] > LEAST_DROP), None)
        if fall:
            self._note_fall(rows.step, fall, was_open > 0)
        if (fall or was_open) and (event := self.events[-1]).kind == "noise" and event.agreement:
            refitted = refitted_guesses(sketch(rows.batch.x[rows.tested]), scores, labels) == labels
            before, low = event.agreement
            regained = max(refitted.mean() - agreed.mean(), agreed.mean() - low)
            error = np.sqrt(2 * max(low * (1 - low), 0.05) / len(labels))
            if regained > max(0.4 * (before - low), 3 * error):
                self._amend(-1, kind="relation")

    def _note_fall(self, step: int, fall: Change, was_open: bool) -> None:
        if not (was_open or (self.open_for["inputs"] and self._is_fresh(step))):
            self._open(step)
        before, after = self.events[-1].agreement or (float(fall.before[0]), 1.0)
        self._amend(-1, until=step, agreement=(before, min(after, float(fall.after[0]))))
        self.open_for["labels"] = OPEN_BLOCKS
        self.agreement.restart()

    def _is_fresh(self, step: int) -> bool:
        return step - self.events[-1].step < OPEN_BLOCKS

    def _open(self, step: int) -> None:
        self.events = (*self.events, Event(step, step))[-MAX_EVENTS:]

    def _amend(self, at: int, **changes: Any) -> None:
        events = list(self.events)
        events[at] = replace(events[at], **changes)
        self.events = tuple(events)

    @property
    def settled_since(self) -> int:
        """The step at which the labels last got noisier."""
        return max((event.step for event in self.events if event.kind == "noise"), default=0)

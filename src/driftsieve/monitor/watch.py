"""Everything that is recorded about a stream as it is learnt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.memory.buffer import Window
from driftsieve.methods.base import tested_rows
from driftsieve.methods.driver import Driver
from driftsieve.monitor.drift import DriftWatch
from driftsieve.monitor.labels import LabelNoise, Suspicion, assess_noise
from driftsieve.monitor.ledger import Ledger
from driftsieve.monitor.suspects import Suspects
from driftsieve.monitor.witness import Witness

RECENT_ROWS, LEAST_RECENT_ROWS = 5000, 300
KEPT_MEASURES = 200


class Watch(Stateful):
    """Tests the model on each batch, has it learn the batch, and keeps the evidence."""

    saved = ("ledger", "witness", "drift", "suspects", "tests", "counts", "measures")

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.ledger, self.witness, self.drift, self.suspects = (
            Ledger(),
            Witness(driver.method),
            DriftWatch(),
            Suspects(),
        )
        self.tests = Window(RECENT_ROWS)  # the model's probabilities for rows that it had not yet learnt
        self.counts: Array = np.zeros(0, np.int64)  # of each label
        self.measures: list[dict[str, Any]] = []

    def grow(self, n_classes: int, space: Space) -> None:
        for part in (self.ledger, self.witness):
            part.grow(n_classes, space)
        self.tests.notes = {name: widen(scores, n_classes) for name, scores in self.tests.notes.items()}
        self.counts = widen(self.counts, n_classes)

    def step(self, x: Array, y: Array, owners: Sequence[str | None], weights: Array, **identity: Any) -> None:
        """`identity` holds the ledger's `names`, `content` and `key`; `weights` scale each class's probability."""
        driver, n = self.driver, len(y)
        batch, tested = Batch(x, y, driver.next_ids(n)), tested_rows(n)
        guesses, scores, step = np.full(n, -1), np.full((n, len(self.counts)), np.nan), driver.steps + 1
        self.drift.watch_inputs(step, x, owners)
        if driver.steps:
            tested = tested if driver.context.space.is_vector else slice(None)
            scores[tested] = arrival = driver.method.scores(x[tested])
            guesses[tested] = (arrival * weights).argmax(1)
            scores[self.counts[y] == 0] = np.nan  # it could not have guessed a new class
            self.tests.push(
                Batch(x[tested, :0].reshape(len(arrival), 0), y[tested], batch.ids[tested]),
                scores=arrival.astype(np.float32),
            )
            self.drift.watch_labels(step, x[tested], arrival, y[tested])
        for left_out in (driver.learn(x, y), self.witness.learn(batch)):
            scores = scores if left_out is None else left_out
        self.record(batch, guess=guesses, scores=scores, trusted=np.zeros(n, bool), given=y, **identity)
        self.suspects.offer(batch.ids, scores, y, oldest=int(self.ledger["position"][0]))
        if driver.context.measures:
            self.measures = [*self.measures, {"step": step} | driver.context.measures][-KEPT_MEASURES:]

    def record(self, batch: Batch, names: list[str], **columns: Array) -> None:
        self.counts += np.bincount(batch.y, minlength=len(self.counts))
        step, width = (np.full(len(batch), value) for value in (self.driver.steps, batch.x.shape[1]))
        self.ledger.record(names, position=batch.ids, step=step, width=width, label=batch.y, **columns)

    @property
    def recent(self) -> slice:
        """The ledger's latest rows, from no earlier than the last rise in noise if that leaves enough."""
        settled = int((self.ledger["step"] >= self.drift.settled_since).sum())
        return slice(-int(np.clip(settled, LEAST_RECENT_ROWS, RECENT_ROWS)), None)

    def noise(self, rows: slice | None = None) -> LabelNoise:
        """Of the labels as they were first given."""
        return assess_noise(self.ledger["scores"][rows or self.recent], self.ledger["given"][rows or self.recent])

    def suspicion(self) -> Suspicion:
        return Suspicion(self.ledger["scores"][self.recent], self.ledger["given"][self.recent])

"""What `sieve` keeps for all its experts."""

import numpy as np

from driftsieve.core.arrays import Array, one_hot, widen
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.memory.buffer import Buffer, Window
from driftsieve.memory.reservoir import Reservoir
from driftsieve.methods.base import Context

NOISE_ROWS = 5000


class Memory(Stateful):
    """The stored rows and the noise matrix. Experts read it, and only `Sieve` changes it."""

    saved = ("buffer", "hindsight", "transition")

    def __init__(self, buffer: Window | Reservoir, context: Context) -> None:
        self.buffer: Buffer = buffer
        self.context = context
        self.hindsight = Window(NOISE_ROWS)
        self.transition: Array = np.eye(0)
        self.floor = 0
        """The rows of each class that are kept however rare it is."""
        self.stayed: Array = np.zeros(0, bool)
        """Which of a window's rows stayed when the last batch came."""

    def grow(self, n_classes: int, space: Space) -> None:
        self.buffer.grow(n_classes, space)
        self.hindsight.notes = {name: widen(scores, n_classes) for name, scores in self.hindsight.notes.items()}
        known, grown = len(self.transition), np.eye(n_classes)
        grown[:known, :known] = self.transition
        self.transition = grown

    def store(self, batch: Batch, floor: int) -> None:
        self.floor, untrusted = floor, np.zeros(len(batch), bool)
        if isinstance(self.buffer, Reservoir):
            self.buffer.offer(batch, self.context.rng("buffer"), None, floor, trusted=untrusted)
        elif isinstance(self.buffer, Window):
            self.stayed = self.buffer.push(batch, floor, trusted=untrusted)[: -len(batch)]

    def trust(self, rows: Batch) -> None:
        """Give the stored copies of these rows their reviewed labels."""
        slots, trusted = self.buffer.relabel(rows), self.trusted.copy()
        trusted[slots] = True
        self.buffer.notes = self.buffer.notes | {"trusted": trusted}

    @property
    def trusted(self) -> Array:
        return self.buffer.notes["trusted"]

    @property
    def ages(self) -> Array:
        """Of the stored rows, in rows of the stream."""
        return self.buffer.ids.max() - self.buffer.ids

    def targets(self) -> Array:
        """The stored labels as shares of observed labels: one-hot, but a reviewed label is passed through T."""
        targets = one_hot(self.buffer.y, len(self.transition), np.float32)
        targets[self.trusted] = self.transition[self.buffer.y[self.trusted]]
        return targets

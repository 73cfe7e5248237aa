"""What `sieve` keeps for all its experts."""

import numpy as np

from driftsieve.core.arrays import Array, one_hot
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.state import Stateful
from driftsieve.memory.buffer import Buffer, Window
from driftsieve.memory.reservoir import Reservoir
from driftsieve.memory.sums import RidgeSums
from driftsieve.methods.base import Context
from driftsieve.noise.tracker import NoiseTracker

FULL_SAY, LEAST_EFFORT = 0.45, 0.25
"""With less weight an expert grows fewer trees, in proportion, but enough to earn its weight back."""


def relabel(buffer: Buffer, revision: Revision) -> None:
    """Give the stored copies of these rows their new labels, and note whether those are trusted."""
    slots, trusted = buffer.relabel(revision.rows), buffer.notes["trusted"].copy()
    trusted[slots] = revision.trusted
    buffer.notes = buffer.notes | {"trusted": trusted}


class Memory(Stateful):
    """The stored rows and the noise matrix. Experts read it, and only `Sieve` changes it."""

    saved = ("buffer", "noise", "has_copies")

    def __init__(self, buffer: Window | Reservoir, context: Context) -> None:
        self.buffer: Buffer = buffer
        self.context = context
        self.noise = NoiseTracker()
        self.has_copies = False
        """Whether any row so far was a copy of another."""
        self.first_id = 0
        """That of this timestep's first row."""
        self.floor = 0
        """The rows of each class that are kept however rare it is."""
        self.say = 1.0
        """The mixture's weight for the expert that is learning the pending rows, or 1 while that says too little."""
        self.long = RidgeSums(np.inf)
        """The sums of all rows, which `Ridge` offers to the experts that learn after it."""

    @property
    def transition(self) -> Array:
        return self.noise.transition

    @property
    def effort(self) -> float:
        """The share of its usual trees that this expert should grow."""
        return min(max(self.say / FULL_SAY, LEAST_EFFORT), 1.0)

    def store(self, batch: Batch, floor: int) -> None:
        self.floor, notes = floor, {"trusted": np.zeros(len(batch), bool), "mass": batch.mass}
        self.has_copies |= self.context.originals is not None
        if isinstance(self.buffer, Reservoir):
            self.buffer.offer(batch, self.context.rng("buffer"), floor=floor, **notes)
        elif isinstance(self.buffer, Window):
            self.buffer.push(batch, floor, **notes)

    def originals(self, rows: Batch) -> Array:
        """For some of this timestep's rows, the id of the row that each is a copy of, or its own."""
        originals = self.context.originals
        return rows.ids if originals is None else originals[rows.ids - self.first_id]

    @property
    def mass(self) -> Array:
        """The weights that the user gave the stored rows."""
        return self.buffer.notes["mass"]

    @property
    def trusted(self) -> Array:
        return self.buffer.notes["trusted"]

    @property
    def ages(self) -> Array:
        """Of the stored rows, in rows of the stream."""
        return self.buffer.ids.max() - self.buffer.ids

    def targets(self, buffer: Buffer | None = None) -> Array:
        """The stored labels, or those of an expert's own buffer, as shares of observed labels."""
        buffer = self.buffer if buffer is None else buffer
        return self._as_observed(buffer.y, buffer.notes["trusted"])

    def changes(self, revision: Revision) -> Array:
        """What a revision adds to each row's target."""
        before = self._as_observed(revision.previous, revision.was_trusted) * (revision.previous >= 0)[:, None]
        rows = revision.rows
        return (self._as_observed(rows.y, np.full(len(rows), revision.trusted)) - before) * rows.mass[:, None]

    def arrivals(self, batch: Batch) -> Array:
        """The targets of new rows, times their weights."""
        return one_hot(batch.y, len(self.transition), np.float32) * batch.mass[:, None]

    def _as_observed(self, labels: Array, trusted: Array) -> Array:
        """One-hot, but a reviewed label is passed through T."""
        targets = one_hot(labels, len(self.transition), np.float32)
        targets[trusted] = self.transition[labels[trusted]]
        return targets

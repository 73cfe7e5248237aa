"""A bounded set of stored rows."""

from typing import ClassVar

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful


class Buffer(Stateful):
    """Up to `capacity` un-augmented rows, and any `notes` that a method keeps on each.

    A note with two dimensions has a column per class, and is padded with NaN when a class is added.
    """

    saved: ClassVar[tuple[str, ...]] = ("x", "y", "ids", "notes")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.x: Array = np.zeros((0, 0), np.float32)
        self.y: Array = np.zeros(0, np.int64)
        self.ids: Array = np.zeros(0, np.int64)
        self.notes: dict[str, Array] = {}

    def __len__(self) -> int:
        return len(self.y)

    @property
    def rows(self) -> Batch:
        return Batch(self.x, self.y, self.ids)

    @property
    def room(self) -> int:
        return self.capacity - len(self)

    def hold(self, rows: Batch, **notes: Array) -> None:
        """Replace the contents."""
        if len(rows) > self.capacity:
            raise ValueError(f"{len(rows)} rows exceed the capacity of {self.capacity}")
        self.x, self.y, self.ids = rows.x.copy(), rows.y.copy(), rows.ids.copy()
        self.notes = {name: note.copy() for name, note in notes.items()}

    def append(self, rows: Batch, **notes: Array) -> None:
        if len(self):
            notes = {name: np.concatenate([self.notes[name], note]) for name, note in notes.items()}
        self.hold(self.rows + rows, **notes)

    def keep(self, slots: Array | slice) -> None:
        self.hold(self.rows[slots], **{name: note[slots] for name, note in self.notes.items()})

    def overwrite(self, slot: int, rows: Batch, row: int, **notes: Array) -> None:
        """Put one of `rows`, with its notes, in `slot`."""
        self.x[slot], self.y[slot], self.ids[slot] = rows.x[row], rows.y[row], rows.ids[row]
        for name, note in notes.items():
            self.notes[name][slot] = note[row]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` distinct slots."""
        return rng.choice(len(self), min(count, len(self)), replace=False)

    def relabel(self, rows: Batch) -> Array:
        """Give stored copies of `rows` their new labels, and return those slots."""
        slots = np.flatnonzero(np.isin(self.ids, rows.ids))
        order = np.argsort(rows.ids)
        self.y = self.y.copy()
        self.y[slots] = rows.y[order[np.searchsorted(rows.ids, self.ids[slots], sorter=order)]]
        return slots

    def remap_classes(self, mapping: ClassMap) -> None:
        """A retired class's rows leave."""
        self.y = mapping.labels(self.y)
        self.keep(self.y >= 0)

    def grow(self, n_classes: int, space: Space) -> None:
        if space.is_vector:
            self.x = widen(self.x, space.width)
        self.notes = {
            name: widen(note, n_classes, fill=np.nan) if note.ndim == 2 else note for name, note in self.notes.items()
        }


class Window(Buffer):
    """The most recent rows, oldest first."""

    shared = ("x", "y", "ids", "notes")

    def push(self, rows: Batch, floor: int = 0, **notes: Array) -> None:
        """The latest `floor` rows of each class leave last."""
        if len(self):
            notes = {name: np.concatenate([self.notes[name], note]) for name, note in notes.items()}
        pool = self.rows + rows
        leaving = max(len(pool) - self.capacity, 0)
        kept: Array | slice = slice(leaving, None)
        if floor and (np.bincount(pool.y[kept], minlength=pool.y.max() + 1)[pool.y[:leaving]] < floor).any():
            stay = np.ones(len(pool), bool)
            stay[np.flatnonzero(~latest_of_each(pool.y, floor))[:leaving]] = False
            kept = np.flatnonzero(stay)
        self.x, self.y, self.ids = (values[kept].copy("K") for values in (pool.x, pool.y, pool.ids))
        self.notes = {name: note[kept].copy("K") for name, note in notes.items()}


def latest_of_each(labels: Array, count: int) -> Array:
    """A mask of the last `count` rows of each class."""
    order, mask = np.argsort(labels.astype(np.int16), kind="stable"), np.zeros(len(labels), bool)
    mask[order] = np.cumsum(np.bincount(labels))[labels[order]] - np.arange(len(labels)) <= count
    return mask

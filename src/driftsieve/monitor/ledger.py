"""A bounded record of the most recent rows, as the model learnt them."""

from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, appended, widen
from driftsieve.core.batch import Batch, Encoded
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import State
from driftsieve.monitor.observer import Identities, Labelled, Observer

MAX_ROWS = 50_000
MAX_SCORES = 5_000_000
FILTER_BITS = 23


def capacity(n_classes: int) -> int:
    return min(MAX_ROWS, MAX_SCORES // n_classes)


class Entries(NamedTuple):
    """The ledger's columns, oldest row first."""

    content: Array = np.zeros(0, np.int64)
    key: Array = np.zeros(0, np.int64)
    """The two hashes of `Identities`."""
    position: Array = np.zeros(0, np.int64)
    """The row's place in the stream."""
    serial: Array = np.zeros(0, np.int64)
    """Its number in the history."""
    step: Array = np.zeros(0, np.int64)
    width: Array = np.zeros(0, np.int32)
    """The number of features that the row was encoded with."""
    given: Array = np.zeros(0, np.int32)
    """The label that it came with."""
    label: Array = np.zeros(0, np.int32)
    """The label that stands."""
    guess: Array = np.zeros(0, np.int32)
    """The model's prediction before it learnt the row, or -1 if it made none."""
    trusted: Array = np.zeros(0, bool)
    """Whether the label was reviewed."""
    weight: Array = np.zeros(0, np.float32)
    exposure: Array = np.zeros(0)
    """To the draws for review so far: see `review.sheet.draw`."""
    scores: Array = np.zeros((0, 0), np.float32)
    """Scores that the row's own label had no part in, or NaN if there were none."""

    def take(self, rows: Array | slice) -> "Entries":
        return Entries(*(column[rows] for column in self))

    @property
    def disagreement(self) -> float:
        """How often the scores favour another class than the given one."""
        scored = ~np.isnan(self.scores[:, 0])
        return float(((self.scores.argmax(1) != self.given) & scored).sum() / max(scored.sum(), 1))


class Ledger(Observer):
    """Which rows were learnt, with what labels and scores, for the last `MAX_ROWS` rows (fewer beyond 100 classes).

    Of older rows only the hash is kept, in a Bloom filter, `departed`.
    """

    saved = shared = ("ids", "departed")

    def __init__(self) -> None:
        self.entries = Entries()  # only ever replaced
        self.ids: list[str] = []
        self.departed: Array = np.zeros(0, np.uint8)

    def __len__(self) -> int:
        return len(self.ids)

    def state(self) -> State:
        return super().state() | {"entries": self.entries._asdict()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.entries = Entries(**{name: column.copy() for name, column in state["entries"].items()})

    def grow(self, n_classes: int, space: Space) -> None:
        self.entries = self.entries._replace(scores=widen(self.entries.scores, n_classes))

    def remap_classes(self, mapping: ClassMap) -> None:
        """A retired class's rows leave. A reviewed row that was only given that class counts as rightly labelled."""
        given, label, guess = map(mapping.labels, (self.entries.given, self.entries.label, self.entries.guess))
        changed = {"given": np.where(given < 0, label, given), "label": label, "guess": guess}
        entries = self.entries._replace(scores=mapping.shares(self.entries.scores), **changed)
        self.entries, self.ids = entries.take(label >= 0), list(compress(self.ids, label >= 0))

    def see_labelled(self, rows: Labelled) -> None:
        new = _entries(rows.step, rows.batch, rows.identities, rows.serials)
        self._append(rows.identities.ids, new._replace(guess=rows.guesses, scores=rows.held_out))

    def add_reviewed(self, step: int, batch: Batch, identities: Identities, serials: Array, given: Array) -> None:
        """Rows that were first met with a reviewed label."""
        unscored = np.full((len(batch), self.entries.scores.shape[1]), np.nan)
        new = _entries(step, batch, identities, serials)
        self._append(identities.ids, new._replace(given=given, trusted=np.ones(len(batch), bool), scores=unscored))

    def amend(self, entries: Array, **values: Array | bool) -> None:
        """Give these entries other values in the named columns."""
        columns = {name: getattr(self.entries, name).copy() for name in values}
        for name, column in columns.items():
            column[entries] = values[name]
        self.entries = self.entries._replace(**columns)

    def _append(self, ids: list[str], new: Entries) -> None:
        excess = max(len(self) + len(ids) - capacity(self.entries.scores.shape[1]), 0)
        if excess:
            self.departed = widen(self.departed, 2**FILTER_BITS // 8).copy()
            np.bitwise_or.at(self.departed, *_bits(np.concatenate([self.entries.content, new.content])[:excess]))
        kept = len(self) + len(ids) - excess
        self.entries = Entries(*(appended(old, more, kept) for old, more in zip(self.entries, new, strict=True)))
        self.ids = self.ids + ids
        del self.ids[:excess]

    def find(self, keys: Array) -> Array:
        """The latest entry with each key, or -1."""
        entries = np.flatnonzero(np.isin(self.entries.key, keys))
        latest = dict(zip(self.entries.key[entries].tolist(), entries.tolist(), strict=True))
        return np.array([latest.get(key, -1) for key in keys.tolist()], np.int64)

    def at(self, positions: Array) -> Array:
        """The entry of each place in the stream, or -1."""
        entries = np.searchsorted(self.entries.position, positions)
        return np.where(np.append(self.entries.position, -1)[entries] == positions, entries, -1)

    def with_serials(self, serials: Array) -> Array:
        """The entry of each, or -1."""
        return places_of(serials, self.entries.serial)

    def may_have_left(self, content: Array) -> Array:
        """True for every row that has left the ledger, and by chance for a few others: 4% after a million rows."""
        if not len(self.departed):
            return np.zeros(len(content), bool)
        places, masks = _bits(content)
        return (self.departed[places] & masks).min(0) > 0

    def locate(self, rows: Identities, given: Array) -> Array:
        """Each row's entry, or -1. Among equal rows, the same id counts first, then the same label, then recency.

        A row with an id is never taken for an equal row with another id.
        """
        entries, content, keys = defaultdict(list), rows.content, rows.keys
        for entry in np.flatnonzero(np.isin(self.entries.content, content))[::-1].tolist():
            own = int(self.entries.content[entry]), int(self.entries.key[entry]), int(self.entries.given[entry])
            for trait in (own, own[:2], (own[0], None, own[2]), (own[0], None)):
                entries[trait].append(entry)
        found, used = np.full(len(content), -1), defaultdict[tuple[int | None, ...], int](int)
        for row, (digest, key, label) in enumerate(zip(content.tolist(), keys.tolist(), given.tolist(), strict=True)):
            other = None if key == digest else digest  # any entry for a row without an id, or else an entry without
            for trait in ((digest, key, label), (digest, key), (digest, other, label), (digest, other)):
                if twins := entries.get(trait):
                    found[row] = twins[used[trait] % len(twins)]
                    used[trait] += 1
                    break
        return found


def places_of(wanted: Array, known: Array) -> Array:
    """Where each wanted number is among the known ones, or -1."""
    order = np.argsort(known)
    places = np.append(order, -1)[np.searchsorted(known, wanted, sorter=order)]
    return np.where(np.append(known, -1)[places] == wanted, places, -1)


def _entries(step: int, batch: Batch, rows: Identities, serials: Array) -> Entries:
    """For rows that were neither tested nor reviewed, and without their scores."""
    count = len(batch)
    return Entries(
        content=rows.content,
        key=rows.keys,
        position=batch.ids,
        serial=serials,
        step=np.full(count, step),
        width=np.full(count, batch.x.shape[1]),
        given=batch.y,
        label=batch.y,
        guess=np.full(count, -1),
        trusted=np.zeros(count, bool),
        weight=batch.mass,
        exposure=np.zeros(count),
    )


def as_learnt(rows: Encoded, widths: Array) -> Encoded:
    """Without the features that were added after each row was learnt."""
    x = rows.x
    return Encoded(x * (np.arange(x.shape[1]) < widths[:, None]), rows.sparse) if x.dtype.kind == "f" else rows


def _bits(content: Array) -> tuple[Array, Array]:
    """The bytes and masks of each hash's two bits in the filter."""
    bits = np.stack([content, content >> 32]) & (2**FILTER_BITS - 1)
    return bits >> 3, (1 << (bits & 7)).astype(np.uint8)

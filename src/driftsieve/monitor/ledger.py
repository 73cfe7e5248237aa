"""A bounded record of the most recent rows and files."""

from collections import defaultdict

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

MAX_ROWS = 50_000
MAX_SCORES = 5_000_000
MAX_FILES = 1000
FILTER_BITS = 23


class Ledger(Stateful):
    """Sums cannot say what was learnt; this can, for the last `MAX_ROWS` rows (fewer beyond 100 classes).

    Each row has a hash of its `content`, its user's id (`names`, "" if it had none) and a `key` that hashes both,
    its `position` in the stream, its `step`, the number of features (`width`) it was encoded with, the label first
    `given`, the `label` that stands, whether that is `trusted`, the model's `guess` before it learnt the row (-1 if
    it made none), and `scores` that its own label had no part in (NaN if there were none).

    Older rows leave only a trace in a Bloom filter, `departed`.
    """

    saved = ("columns", "names", "files", "departed")

    def __init__(self) -> None:
        whole = ("content", "key", "position", "step")
        self.columns: dict[str, Array] = {name: np.zeros(0, np.int64) for name in whole}
        self.columns |= {name: np.zeros(0, np.int32) for name in ("width", "given", "label", "guess")}
        self.columns |= {"trusted": np.zeros(0, bool), "scores": np.zeros((0, 0), np.float32)}
        self.names: list[str] = []
        self.files: list[str] = []
        self.departed: Array = np.zeros(0, np.uint8)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def grow(self, n_classes: int, space: Space) -> None:
        self.columns["scores"] = widen(self["scores"], n_classes)

    def record(self, names: list[str], **columns: Array) -> None:
        excess = max(len(self) + len(names) - min(MAX_ROWS, MAX_SCORES // self["scores"].shape[1]), 0)
        if excess:
            self.departed = widen(self.departed, 2**FILTER_BITS // 8)
            np.bitwise_or.at(self.departed, *_bits(np.concatenate([self["content"], columns["content"]])[:excess]))
        self.names += names
        del self.names[:excess]
        for name, old in self.columns.items():
            self.columns[name] = np.concatenate([old, columns[name].astype(old.dtype)])[excess:]

    def record_file(self, digest: str) -> None:
        self.files = [*self.files, digest][-MAX_FILES:]

    def is_new(self, keys: Array) -> Array:
        """Which keys are neither in the ledger nor earlier among `keys`."""
        first = np.zeros(len(keys), bool)
        first[np.unique(keys, return_index=True)[1]] = True
        return first & ~np.isin(keys, self["key"]) if len(keys) else first

    def may_have_left(self, content: Array) -> Array:
        """True for every row that has left the ledger, and by chance for a few others: 4% after a million rows."""
        if not len(self.departed):
            return np.zeros(len(content), bool)
        places, masks = _bits(content)
        return (self.departed[places] & masks).min(0) > 0

    def locate(self, content: Array, keys: Array, given: Array) -> Array:
        """Each row's entry, or -1. Among equal rows, the same id counts first, then the same label, then recency.

        A row with an id is never taken for an equal row with another id.
        """
        entries = defaultdict(list)
        for entry in np.flatnonzero(np.isin(self["content"], content))[::-1].tolist():
            own = int(self["content"][entry]), int(self["key"][entry]), int(self["given"][entry])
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


def as_learnt(x: Array, widths: Array) -> Array:
    """Without the features that were added after each row was learnt."""
    return x * (np.arange(x.shape[1]) < widths[:, None]) if x.dtype.kind == "f" else x


def _bits(content: Array) -> tuple[Array, Array]:
    """The bytes and masks of each hash's two bits in the filter."""
    bits = np.stack([content, content >> 32]) & (2**FILTER_BITS - 1)
    return bits >> 3, (1 << (bits & 7)).astype(np.uint8)

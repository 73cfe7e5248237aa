"""A bounded record of the most recent rows and files."""

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful

MAX_ROWS = 50_000
MAX_SCORES = 5_000_000
MAX_FILES = 1000


class Ledger(Stateful):
    """Sums cannot say what was learnt; this can, for the last `MAX_ROWS` rows (fewer beyond 100 classes).

    Each row has a hash of its `content`, its user's id (`names`, "" if it had none) and a `key` that hashes both,
    its `position` in the stream, its `step`, the number of features (`width`) it was encoded with, the `label`
    learnt, whether that is `trusted`, and `scores` that its own label had no part in (NaN if there were none).
    """

    saved = ("columns", "names", "files")

    def __init__(self) -> None:
        whole = ("content", "key", "position", "step", "width", "label")
        self.columns: dict[str, Array] = {name: np.zeros(0, np.int64) for name in whole}
        self.columns |= {"trusted": np.zeros(0, bool), "scores": np.zeros((0, 0), np.float32)}
        self.names: list[str] = []
        self.files: list[str] = []

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def grow(self, n_classes: int, space: Space) -> None:
        self.columns["scores"] = widen(self["scores"], n_classes)

    def record(self, names: list[str], **columns: Array) -> None:
        kept = slice(-min(MAX_ROWS, MAX_SCORES // self["scores"].shape[1]), None)
        self.names = (self.names + names)[kept]
        for name, old in self.columns.items():
            self.columns[name] = np.concatenate([old, columns[name].astype(old.dtype)])[kept]

    def record_file(self, digest: str) -> None:
        self.files = [*self.files, digest][-MAX_FILES:]

    def is_new(self, keys: Array) -> Array:
        """Which keys are neither in the ledger nor earlier among `keys`."""
        first = np.zeros(len(keys), bool)
        first[np.unique(keys, return_index=True)[1]] = True
        return first & ~np.isin(keys, self["key"])

"""A regression on how often each class has come with a row's codes, and with their pairs."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.methods.base import tested_rows
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.methods.sieve.tokens import Numbers, scattered
from driftsieve.noise.transition import signal

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

CELLS = 2**19
"""Of the table of counts: 2 MB."""
PAIRED = 12
"""The first so many codes are paired, which makes 66 pairs."""
MOST_CLASSES = 64
"""Beyond these, the table has too few lines to tell the tokens apart."""
PRIOR_ROWS = 8.0
"""A token's rate starts as if from so many average rows. From 1 to 15 did alike on the business tables."""
SPREAD, COMMON_PENALTY = 2.2, 5.0
"""The prior: the weights differ by so many times their expected size, and this holds their sum near 1."""
HALF_LIFE = 8000.0
"""Of the rows that the weights are fitted to."""
MOST_ROWS = 60_000
"""Then all counts are halved, so that they follow drift and a token that has gone makes room."""


class Rates(Expert):
    """A token is a code or a pair of codes. With nⱼₖ rows of token j in class k, and the classes' shares π,

        qₖ = πₖ + Σⱼ wⱼ (nⱼₖ − πₖ nⱼ) / (nⱼ + PRIOR_ROWS)

    One row is enough to move a rate, where gradient steps need many. The weights are fitted to each row's rates from
    before it was counted, like CatBoost's ordered target statistics (Prokhorenkova et al., NeurIPS 2018).
    """

    name = "rates"
    saved = shared = ("table", "totals", "gram", "sums", "weights")

    def __init__(self) -> None:
        self.table: Array = np.zeros((0, 0), np.float32)  # by a token's hash and class
        self.totals: Array = np.zeros(0)
        self.gram: Array = np.zeros((0, 0))
        self.sums: Array = np.zeros(0)
        self.weights: Array = np.zeros(0)

    @property
    def is_active(self) -> bool:
        return len(self.table) > 0

    @property
    def shares(self) -> Array:
        return (self.totals + 0.5) / (self.totals + 0.5).sum()

    def grow(self, n_classes: int, space: Space) -> None:
        """The table's halves are added up to make room for classes."""
        self.totals = widen(self.totals, n_classes)
        if n_classes > MOST_CLASSES:
            self.table = np.zeros((0, 0), np.float32)
        while len(self.table) > _lines(n_classes):
            self.table = np.add(*np.split(self.table, 2))
        self.table = widen(self.table, n_classes)

    def learn(self, batch: Batch, memory: Memory) -> None:
        if not batch.codes.size or len(self.totals) > MOST_CLASSES:
            return
        self.table = widen(self.table, _lines(len(self.totals)), axis=0)
        tested = batch[tested_rows(len(batch), len(self.totals))]
        fade = 0.5 ** (len(batch) / HALF_LIFE)
        self._fit(self._rates(self._counts(tested.codes)), tested, fade, signal(memory.transition))
        self._count(batch.codes, memory.arrivals(batch))
        if self.totals.sum() > MOST_ROWS:
            self.table = self.table / 2
            self.totals = self.totals / 2

    def revise(self, revision: Revision, memory: Memory) -> None:
        self._count(revision.rows.codes, memory.changes(revision))

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.table = mapping.summed(self.table).astype(np.float32)
        self.totals = mapping.summed(self.totals)
        return True

    def _slots(self, codes: Array) -> Array:
        first, second = _token_parts(codes.shape[1])
        return _tokens(codes[:, first], codes[:, second], len(first)) & (len(self.table) - 1)

    def _counts(self, codes: Array) -> Array:
        """Shaped (rows, tokens, classes)."""
        return self.table.take(self._slots(codes), axis=0)

    def _rates(self, counts: Array) -> Array:
        rows = np.einsum("...i->...", counts)[..., None]
        return (counts - rows * self.shares.astype(np.float32)) / (rows + np.float32(PRIOR_ROWS))

    def _count(self, codes: Array, targets: Array) -> None:
        rows, labels = np.nonzero(targets)
        cells = self._slots(codes)[rows] * targets.shape[1] + labels[:, None]
        table = self.table.flatten()
        np.add.at(table, cells.ravel(), np.repeat(targets[rows, labels].astype(np.float32), cells.shape[1]))
        table[cells] = table[cells].clip(0)  # a correction takes back a whole row, whose count may have been halved
        self.table = table.reshape(self.table.shape)
        self.totals = np.maximum(self.totals + targets.sum(0), 0)

    def _fit(self, rates: Array, rows: Batch, fade: float, kept: float) -> None:
        """Ridge regression, towards weights that average the rates."""
        size, shares = rates.shape[1], self.shares
        scale = np.sqrt(rows.mass)
        inputs = (rates.transpose(1, 0, 2) * scale[:, None]).reshape(size, -1)
        errors = ((np.arange(len(shares)) == rows.y[:, None]) - shares) * scale[:, None]
        self.gram = fade * widen(widen(self.gram, size), size, axis=0) + inputs @ inputs.T
        self.sums = fade * widen(self.sums, size) + inputs @ errors.ravel().astype(np.float32)
        variance = max(1 - shares @ shares, 1e-3) / kept**2
        each = (size / SPREAD) ** 2
        penalty = variance * (each * np.eye(size) + (COMMON_PENALTY - each) / size)
        self.weights = np.linalg.solve(self.gram + penalty, self.sums + penalty.mean(1))

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        rates = self._rates(self._counts(rows.codes)[:, : len(self.weights)])
        return (self.shares + self.weights @ rates)[None]

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        assert rows.codes is not None
        first, second = (places[: len(self.weights)] for places in _token_parts(rows.n_codes))
        slots = _tokens(rows.codes.columns(first), rows.codes.columns(second), len(first)) % len(self.table)
        rates = rows.x.graph("Gather", self._rates(self.table), slots).cast(np.float64)
        return rows.x.graph("MatMul", self.weights[None], rates) + self.shares


def _lines(n_classes: int) -> int:
    return CELLS >> max(n_classes - 1, 1).bit_length()


def _token_parts(n_codes: int) -> tuple[Array, Array]:
    """The two codes of each token. A single code is paired with itself, and a further one only appends tokens."""
    first, second = np.tril_indices(min(n_codes, PAIRED))
    unpaired = np.arange(PAIRED, n_codes)
    return np.concatenate([first, unpaired]), np.concatenate([second, unpaired])


def _tokens(first: Numbers, second: Numbers, count: int) -> Numbers:
    return scattered(first + second * 1_000_003, np.arange(count))

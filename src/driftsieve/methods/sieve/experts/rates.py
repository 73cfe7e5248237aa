"""A regression on how often each class has come with a row's codes, and with their pairs."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, class_chances, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.methods.base import tested_rows
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.methods.sieve.tokens import scattered
from driftsieve.noise.transition import signal

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

CELLS, LEAST_LINES, MOST_CELLS = 2**19, 2**14, 2**22
"""The table of counts takes 2 MB, or up to 16 MB if it would have too few lines to tell the tokens apart."""
PAIRED = 12
"""The first so many codes are paired, which makes 66 pairs."""
MANY_CLASSES = 64
"""Beyond these, only single codes are counted: every token costs a logarithm for each class."""
PRIOR_ROWS = 8.0
"""A token's rate starts as if from so many average rows. From 4 to 16 did alike on the business tables."""
SPREAD, COMMON_PENALTY = 5.0, 20.0
"""The prior: the weights differ by so many times their expected size, and this holds their sum near 1."""
DOUBT = 0.05
"""The curvature is taken this far towards the classes' shares, which bounds the step after sure mistakes."""
HALF_LIFE = 8000.0
"""Of the rows that the weights are fitted to."""
MOST_ROWS = 60_000
"""Then all counts are halved, so that they follow drift and a token that has gone makes room."""


class Rates(Expert):
    """A token is a code or a pair of codes. With nⱼₖ rows of token j in class k, and the classes' shares π,

        qₖ ∝ πₖ Πⱼ (1 + nⱼₖ / (PRIOR_ROWS πₖ)) ^ wⱼ

    This is naive Bayes with a weight for each column or pair. One row is enough to move a rate, where gradient steps
    need many. The weights are fitted to each row's rates from before it was counted, like CatBoost's ordered target
    statistics (Prokhorenkova et al., NeurIPS 2018). It is inactive on a table without codes.
    """

    name = "rates"
    may_wait = True
    saved = shared = ("table", "totals", "gram", "sums", "weights")

    def __init__(self) -> None:
        self.table: Array = np.zeros((0, 0), np.float32)  # by class and a token's hash
        self.totals: Array = np.zeros(0)
        self.gram: Array = np.zeros((0, 0))
        self.sums: Array = np.zeros(0)
        self.weights: Array = np.zeros(0)

    @property
    def is_active(self) -> bool:
        return self.table.size > 0

    @property
    def shares(self) -> Array:
        return (self.totals + 0.5) / (self.totals + 0.5).sum()

    def grow(self, n_classes: int, space: Space) -> None:
        """The table's halves are added up to make room for classes."""
        self.totals = widen(self.totals, n_classes)
        while self.table.shape[1] > _lines(n_classes):
            self.table = np.add(*np.hsplit(self.table, 2))
        self.table = widen(self.table, n_classes, axis=0)

    def learn(self, batch: Batch, memory: Memory) -> None:
        if not batch.codes.size:
            return
        if not self.is_active:
            self.table = widen(self.table, _lines(len(self.totals)))
        slots = self._slots(batch.codes)
        tested = tested_rows(len(batch), len(self.totals))
        fade = 0.5 ** (len(batch) / HALF_LIFE)
        self._fit(self._evidence(self.table.take(slots[:, tested], 1)), batch[tested], fade, signal(memory.transition))
        self._count(slots, memory.arrivals(batch))
        if self.totals.sum() > MOST_ROWS:
            self.table = self.table / 2
            self.totals = self.totals / 2

    def revise(self, revision: Revision, memory: Memory) -> None:
        self._count(self._slots(revision.rows.codes), memory.changes(revision))
        self.table = self.table.clip(0)  # a correction takes back a whole row, whose count may have been halved

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.table = np.ascontiguousarray(mapping.summed(self.table.T).T, np.float32)
        self.totals = mapping.summed(self.totals)
        return True

    def _slots(self, codes: Array) -> Array:
        """Shaped (tokens, rows)."""
        first, second = _token_parts(codes.shape[1], len(self.totals))
        hashes = scattered(codes, np.arange(codes.shape[1])).T.copy()
        return (hashes[first] + 2 * hashes[second]) & (self.table.shape[1] - 1)

    def _evidence(self, counts: Array) -> Array:
        """The logarithm of each factor, from counts shaped (classes, tokens, rows)."""
        factors = counts * (1 / (PRIOR_ROWS * self.shares)).astype(np.float32)[:, None, None]
        factors += 1
        return np.log(factors, out=factors)

    def _weights(self, size: int) -> Array:
        """Equal ones if the tokens have changed, as when a column is added."""
        return self.weights if len(self.weights) == size else np.full(size, 1 / size)

    def _chances(self, evidence: Array) -> Array:
        """Shaped (classes, rows)."""
        logits = np.einsum("t,ctr->cr", self._weights(evidence.shape[1]), evidence)
        return class_chances(logits + np.log(self.shares)[:, None])

    def _count(self, slots: Array, targets: Array) -> None:
        rows, labels = np.nonzero(targets)
        cells = labels * self.table.shape[1] + slots[:, rows]
        self.table = self.table.copy()
        np.add.at(self.table.ravel(), cells.ravel(), np.tile(targets[rows, labels].astype(np.float32), len(cells)))
        self.totals = np.maximum(self.totals + targets.sum(0), 0)

    def _fit(self, evidence: Array, rows: Batch, fade: float, kept: float) -> None:
        """A step of Newton's method, in which earlier rows keep their curvature. The prior averages the evidence."""
        n_classes, size, _ = evidence.shape
        if size != len(self.weights):
            self.gram, self.sums = np.zeros((size, size)), np.zeros(size)
        chances = self._chances(evidence)
        errors = ((np.arange(n_classes)[:, None] == rows.y) - chances) * rows.mass
        slope = np.einsum("ctr,cr->t", evidence, errors.astype(np.float32))
        chances = ((1 - DOUBT) * chances + DOUBT * self.shares[:, None]).astype(np.float32)
        spread = evidence - np.einsum("ctr,cr->tr", evidence, chances)
        spread *= np.sqrt(chances * rows.mass)[:, None]
        curvature = (spread @ spread.transpose(0, 2, 1)).sum(0)
        self.gram = fade * self.gram + curvature
        self.sums = fade * self.sums + curvature @ self._weights(size) + slope
        each = (size / SPREAD) ** 2
        penalty = (each * np.eye(size) + (COMMON_PENALTY - each) / size) / kept**4
        self.weights = np.linalg.solve(self.gram + penalty, self.sums + penalty.mean(1))

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        counts = self.table.take(self._slots(rows.codes), 1)
        return self._chances(self._evidence(counts)).T[None]

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        assert rows.codes is not None
        graph = rows.x.graph
        first, second = _token_parts(rows.n_codes, len(self.totals))
        hashes = scattered(rows.codes, np.arange(rows.n_codes))
        slots = (hashes.columns(first) + hashes.columns(second) * 2) % self.table.shape[1]
        evidence = graph("Gather", self._evidence(self.table[:, None])[:, 0].T, slots).cast(np.float64)
        return (graph("MatMul", self._weights(len(first))[None], evidence) + np.log(self.shares))("Softmax", axis=2)


def _lines(n_classes: int) -> int:
    bits = max(n_classes - 1, 1).bit_length()
    return min(max(CELLS >> bits, LEAST_LINES), MOST_CELLS >> bits)


def _token_parts(n_codes: int, n_classes: int) -> tuple[Array, Array]:
    """The two codes of each token. A single code is paired with itself."""
    first, second = np.nonzero(np.tri(min(n_codes, PAIRED) if n_classes <= MANY_CLASSES else 0, k=-1))
    return np.concatenate([np.arange(n_codes), first]), np.concatenate([np.arange(n_codes), second])

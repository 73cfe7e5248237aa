"""Softmax regression on every category that there is, however many."""

from typing import TYPE_CHECKING

import numpy as np
import scipy

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.memory.outputs import Outputs
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.methods.sieve.softmax import HashedSoftmax, Tokens
from driftsieve.methods.sieve.tokens import Numbers, scattered
from driftsieve.noise.transition import signal

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

RATE, PAIR_RATE = 0.045, 0.08
"""Without noise. They fall with it."""
PAIRED = 12
BINNED, BINS_PER_UNIT = 64, 2.0
BIAS_WEIGHT, WEIGHT = 2.0, 0.5
"""Beside a category's weight of 1: the constant's, and that of a bin, a dense feature or a pair."""


class Hashed(Expert):
    """`singles` has a token for each code, each number's bin and each dense feature. `pairs` adds to it a token for
    each two codes, which fits what `singles` leaves over. It is inactive on a table without codes.
    """

    name = "hashed"
    variants = ("singles", "pairs")
    saved = ("singles", "pairs", "outputs")

    def __init__(self) -> None:
        self.outputs = Outputs()
        self.singles, self.pairs = HashedSoftmax(2**15), HashedSoftmax(2**16)

    @property
    def is_active(self) -> bool:
        return self.singles.size > 0

    def learn(self, batch: Batch, memory: Memory) -> None:
        if batch.codes.size:
            self._descend(batch, memory.arrivals(batch), memory)

    def revise(self, revision: Revision, memory: Memory) -> None:
        self._descend(revision.rows, memory.changes(revision), memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.outputs.remap_classes(mapping)
        return True

    def _descend(self, batch: Batch, targets: Array, memory: Memory) -> None:
        singles, pairs = _tokens(batch.inputs, memory.context.space)
        order = memory.context.rng("hashed").permutation(len(batch))
        kept, targets = signal(memory.transition), self.outputs.spread(targets)
        logits = self.singles.learn(singles, targets, order, RATE * kept)
        self.pairs.learn(pairs, targets, order, PAIR_RATE * kept**1.5, logits)

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        singles, pairs = _tokens(rows, memory.context.space)
        logits = self.singles.logits(singles, self.outputs.count(memory.context.n_classes))
        both = np.stack([logits, logits + self.pairs.logits(pairs, logits.shape[1])])
        return self.outputs.chances(scipy.special.softmax(both, axis=2))

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        assert rows.codes is not None
        graph, space, n_classes = rows.x.graph, memory.context.space, self.outputs.count(memory.context.n_classes)
        codes, numbers = scattered(rows.codes, np.arange(rows.n_codes)), _numbers(space)
        bins = scattered((rows.x.columns(numbers) * BINS_PER_UNIT)("Round").cast(np.int64), 1000 + numbers)
        first, second = _paired(rows.n_codes)
        parts = [
            (codes, np.ones((1, rows.n_codes))),
            (bins, np.full((1, len(numbers)), WEIGHT)),
            (_dense(space)[None, :1], np.array([[BIAS_WEIGHT]])),
            (_dense(space)[None, 1:], rows.x * WEIGHT),
        ]
        singles = [self.singles.onnx(graph.constant(own), graph.constant(values), n_classes) for own, values in parts]
        logits, weights = graph("Sum", *singles), graph.constant(np.full((1, len(first)), WEIGHT))
        pairs = self.pairs.onnx(_pairs(codes.columns(first), codes.columns(second), first), weights, n_classes)
        chances = graph("Concat", logits, logits + pairs, axis=1)("Softmax", axis=2)
        return self.outputs.chances_in_onnx(chances, memory.context.n_classes, 2)


def _numbers(space: Space) -> Array:
    return np.flatnonzero(space.scale > 0)[:BINNED]


def _dense(space: Space) -> Array:
    """The hashes of the constant and the dense features."""
    return scattered(np.arange(space.width + 1), 999)


def _paired(n_codes: int) -> tuple[Array, Array]:
    """A lone code is paired with itself, so that there is always a pair."""
    first, second = np.tril_indices(min(n_codes, PAIRED), -(n_codes > 1))
    return first, second


def _pairs(first: Numbers, second: Numbers, salts: Array) -> Numbers:
    return scattered(first + second * 3, salts)


def _tokens(rows: Encoded, space: Space) -> tuple[Tokens, Tokens]:
    codes, numbers = scattered(rows.codes, np.arange(rows.codes.shape[1])), _numbers(space)
    bins = scattered(np.rint(rows.x[:, numbers] * BINS_PER_UNIT).astype(np.int64), 1000 + numbers)
    hashes = np.hstack([codes, bins, np.broadcast_to(_dense(space), (len(rows), space.width + 1))])
    fixed = np.repeat([1, WEIGHT, BIAS_WEIGHT], [codes.shape[1], len(numbers), 1])
    values = np.hstack([np.broadcast_to(fixed, (len(rows), len(fixed))), rows.x * WEIGHT], dtype=np.float32)
    first, second = _paired(codes.shape[1])
    return Tokens.of(hashes, values), Tokens.of(_pairs(codes[:, first], codes[:, second], first), np.array(WEIGHT))

"""Softmax regression on a text's n-grams, or on the entries of a sparse matrix."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, softmax
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.memory.outputs import Outputs
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.methods.sieve.softmax import HashedSoftmax
from driftsieve.methods.sieve.tokens import Tokens, scattered
from driftsieve.noise.transition import signal

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

RATE, WEIGHT = 0.05, 10.0
EVEN_RATE, EVEN_START = 0.4, 200.0
"""On made-up matrices, a greater start gained nothing more."""


class Terms(Expert):
    """It sees what an encoder misses: the end of a long text, a script that it lacks, a product's code."""

    name = "terms"
    is_lasting = forgets_classes = True
    saved = ("regression", "outputs")

    def __init__(self) -> None:
        self.regression, self.outputs = HashedSoftmax(2**17), Outputs()

    @property
    def is_active(self) -> bool:
        return self.regression.size > 0

    def learn(self, batch: Batch, memory: Memory) -> None:
        if batch.inputs.terms is not None:
            self._descend(batch, memory.arrivals(batch), memory)

    def revise(self, revision: Revision, memory: Memory) -> None:
        if revision.rows.inputs.terms is not None:
            self._descend(revision.rows, memory.changes(revision), memory)

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.outputs.remap_classes(mapping)
        return True

    def _descend(self, batch: Batch, targets: Array, memory: Memory) -> None:
        order = memory.context.rng("terms").permutation(len(batch))
        self.regression.learn(_tokens(batch.inputs), self.outputs.spread(targets), order, self._rate(memory))

    def _rate(self, memory: Memory) -> float:
        return RATE * signal(memory.transition)

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        logits = self.regression.logits(_tokens(rows), self.outputs.count(memory.context.n_classes))
        return self.outputs.chances(softmax(logits))[None]

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        assert rows.terms is not None
        slots, values = rows.terms
        logits = self.regression.onnx(
            scattered(slots, 0), values * WEIGHT, self.outputs.count(memory.context.n_classes)
        )
        one_a_row = (rows.x.columns([0]) * 0.0).reshape(0, 1, 1)
        return self.outputs.chances_in_onnx((logits + one_a_row)("Softmax", axis=2), memory.context.n_classes, 2)


class EvenTerms(Terms):
    """The same with steps of nearly equal size. AdaGrad's steps favour rare terms, and where most terms say nothing,
    their noise drowns the few that tell.
    """

    name = "even terms"

    def __init__(self) -> None:
        super().__init__()
        self.regression = HashedSoftmax(2**19, EVEN_START)

    def _rate(self, memory: Memory) -> float:
        """It does not follow the estimate of the noise, which would weight some rows above others."""
        return EVEN_RATE


def _tokens(rows: Encoded) -> Tokens:
    if (terms := rows.terms) is None:
        return Tokens.of(np.zeros((len(rows), 0), np.int64), np.zeros(0))
    values = (terms.data * WEIGHT).astype(np.float32)
    return Tokens(terms.indptr.astype(np.int64), scattered(terms.indices.astype(np.int64), 0), values)

"""An expert that only a model of format 2 has. It learns no more, and leaves once the mixture gives it no weight."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, softmax
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.memory.outputs import Outputs
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory
from driftsieve.methods.sieve.softmax import HashedSoftmax
from driftsieve.methods.sieve.tokens import Tokens, scattered

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value


class Hashed(Expert):
    """Softmax regressions. `singles` has a token for each code, each number's bin, a constant and each dense feature.
    `pairs` adds one for each two codes. The numbers below are those that format 2 learnt with.
    """

    name = "hashed"
    variants = ("singles", "pairs")
    may_wait = True
    saved = ("singles", "pairs", "outputs")

    def __init__(self) -> None:
        self.singles, self.pairs = HashedSoftmax(0), HashedSoftmax(0)
        self.outputs = Outputs()

    @property
    def is_active(self) -> bool:
        return self.singles.size > 0

    def learn(self, batch: Batch, memory: Memory) -> None:
        if self.is_active and not memory.say:
            self.restore(Hashed().state())

    def revise(self, revision: Revision, memory: Memory) -> None:
        pass

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        self.outputs.remap_classes(mapping)
        return True

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        n_outputs = self.outputs.count(memory.context.n_classes)
        numbers, salts, values, first, second = _layout(rows.codes.shape[1], memory.context.space)
        dense = np.tile(np.arange(rows.x.shape[1] + 1), (len(rows), 1))
        hashes = scattered(np.hstack([rows.codes, np.rint(rows.x[:, numbers] * 2).astype(np.int64), dense]), salts)
        singles = Tokens.of(hashes, np.hstack([np.tile(values, (len(rows), 1)), rows.x / 2]))
        pairs = Tokens.of(scattered(hashes[:, first] + hashes[:, second] * 3, first), 0.5)
        logits = self.singles.logits(singles, n_outputs)
        both = np.stack([logits, logits + self.pairs.logits(pairs, n_outputs)])
        return self.outputs.chances(softmax(both))

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        graph, space = rows.x.graph, memory.context.space
        n_outputs = self.outputs.count(memory.context.n_classes)
        numbers, salts, values, first, second = _layout(rows.n_codes, space)
        zeros = rows.x.columns([0]) * 0.0
        bins = (rows.x.columns(numbers) * 2.0)("Round").cast(np.int64)
        dense = zeros.cast(np.int64) + np.arange(space.width + 1)
        hashes = scattered(graph("Concat", rows.codes, bins, dense, axis=1), salts)
        logits = self.singles.onnx(hashes, graph("Concat", zeros + values, rows.x / 2.0, axis=1), n_outputs)
        pairs = scattered(hashes.columns(first) + hashes.columns(second) * 3, first)
        added = self.pairs.onnx(pairs, graph.constant(np.full((1, len(first)), 0.5)), n_outputs)
        chances = graph("Concat", logits, logits + added, axis=1)("Softmax", axis=2)
        return self.outputs.chances_in_onnx(chances, memory.context.n_classes, 2)


def _layout(n_codes: int, space: Space) -> tuple[Array, ...]:
    """The binned features; each single's salt; the values of those before the dense ones; and each pair's codes."""
    numbers = np.flatnonzero(space.scale > 0)[:64]
    salts = np.concatenate([np.arange(n_codes), 1000 + numbers, np.full(space.width + 1, 999)])
    values = np.repeat([1, 0.5, 2], [n_codes, len(numbers), 1])
    return numbers, salts, values, *np.tril_indices(min(n_codes, 12), -(n_codes > 1))

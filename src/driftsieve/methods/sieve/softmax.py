"""Softmax regression on hashed tokens, by AdaGrad."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.compiled import compiled
from driftsieve.core.labels import MAX_CLASSES
from driftsieve.core.state import Stateful

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

MOST_SLOTS = 2**21


class Tokens(NamedTuple):
    """Row r has the entries from `starts[r]` to `starts[r + 1]`."""

    starts: Array
    hashes: Array
    values: Array

    @classmethod
    def of(cls, hashes: Array, values: Array) -> "Tokens":
        """From an equal number in every row."""
        flat = np.broadcast_to(values, hashes.shape).astype(np.float32).ravel()
        return cls(np.arange(len(hashes) + 1) * hashes.shape[1], hashes.ravel(), flat)


class HashedSoftmax(Stateful):
    """A token's weights for the classes lie side by side in one table, from the slot that its hash gives.

    The table doubles as classes are added. Both halves start as copies, which keeps what was learnt.
    """

    saved = shared = ("weights", "squares")

    def __init__(self, slots_per_class: int, start: float = 0.5) -> None:
        self.start = start
        """What each sum of squared slopes starts from. Until a token's sum passes it, its steps are of equal size."""
        self.slots_per_class = slots_per_class
        self.weights: Array = np.zeros(0, np.float32)
        self.squares: Array = np.zeros(0, np.float32)

    @property
    def size(self) -> int:
        """The number of slots. The last ones need room behind them."""
        return max(len(self.weights) - MAX_CLASSES, 0)

    def _slots(self, tokens: Tokens) -> Array:
        return (tokens.hashes & (self.size - 1)).astype(np.uint32)

    def learn(self, tokens: Tokens, targets: Array, order: Array, rate: float, offsets: Array | None = None) -> Array:
        """One step for each row, in that order. Returns the logits that each had just before.

        `offsets` are added to the logits. Targets that sum to zero, as the difference of two labels does, take back
        part of an earlier step.
        """
        size = min(self.slots_per_class << (targets.shape[1] - 1).bit_length(), MOST_SLOTS)
        self.weights, self.squares = (
            table.copy() if size <= self.size else np.resize(table[: self.size], size + MAX_CLASSES)
            for table in (self.weights, self.squares)
        )
        logits = np.zeros(targets.shape, np.float32) if offsets is None else offsets.copy()
        rows = tokens.starts, self._slots(tokens), tokens.values, order, targets.astype(np.float32)
        errors = np.empty(logits.shape[1], np.float32)
        _descend(*rows, np.float32(rate), np.float32(self.start), self.weights, self.squares, logits, errors)
        return logits

    def logits(self, tokens: Tokens, n_classes: int) -> Array:
        logits = np.zeros((len(tokens.starts) - 1, n_classes), np.float32)
        _predict(tokens.starts, self._slots(tokens), tokens.values, self.weights, logits)
        return logits

    def onnx(self, hashes: "Value", values: "Value", n_classes: int) -> "Value":
        """Shaped (rows, 1, classes), from hashes and values shaped (rows or 1, tokens)."""
        places = (hashes % self.size)("Unsqueeze", np.array([2])) + np.arange(n_classes)
        return values("Unsqueeze", np.array([1])) @ hashes.graph("Gather", self.weights, places).cast(np.float64)


@compiled
def _add_tokens(row: int, starts: Array, slots: Array, values: Array, weights: Array, logits: Array) -> None:
    for token in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
        value = values[token]
        if value:
            for label in range(logits.shape[1]):
                place = np.uint32(slots[token] + label)
                logits[np.uintp(row), label] += value * weights[place]


@compiled
def _predict(starts: Array, slots: Array, values: Array, weights: Array, logits: Array) -> None:
    for row in range(len(logits)):
        _add_tokens(row, starts, slots, values, weights, logits)


@compiled
def _descend(
    starts: Array,
    slots: Array,
    values: Array,
    order: Array,
    targets: Array,
    rate: np.float32,
    start: np.float32,
    weights: Array,
    squares: Array,
    logits: Array,
    errors: Array,
) -> None:
    for row in order:
        _add_tokens(row, starts, slots, values, weights, logits)
        top, wanted, total = logits[row, 0], np.float32(0), np.float32(0)
        for label in range(len(errors)):
            top = max(top, logits[row, label])
        for label in range(len(errors)):
            errors[label] = np.exp(max(logits[row, label] - top, np.float32(-20)))
            wanted, total = wanted + targets[row, label], total + errors[label]
        scale = wanted / total
        for label in range(len(errors)):
            errors[label] = scale * errors[label] - targets[row, label]
        for token in range(starts[row], starts[row + 1]):
            value = values[token]
            if value:
                for label in range(len(errors)):
                    place, slope = np.uint32(slots[token] + label), value * errors[label]
                    squares[place] += slope * slope
                    weights[place] -= rate * slope / np.sqrt(start + squares[place])

"""Softmax regression on hashed tokens, by AdaGrad."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.compiled import compiled
from driftsieve.core.labels import MAX_CLASSES
from driftsieve.core.state import Stateful
from driftsieve.methods.sieve.tokens import Tokens, add_up

if TYPE_CHECKING:
    from driftsieve.ops.graph import Value

MOST_SLOTS = 2**21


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

    def _placed(self, tokens: Tokens) -> Tokens:
        return tokens._replace(places=tokens.places & (self.size - 1))

    def learn(self, tokens: Tokens, targets: Array, order: Array, rate: float) -> None:
        """One step for each row, in that order.

        Targets that sum to zero, as the difference of two labels does, take back part of an earlier step.
        """
        size = min(self.slots_per_class << (targets.shape[1] - 1).bit_length(), MOST_SLOTS)
        self.weights, self.squares = (
            table.copy() if size <= self.size else np.resize(table[: self.size], size + MAX_CLASSES)
            for table in (self.weights, self.squares)
        )
        rows = *self._placed(tokens), order, targets.astype(np.float32)
        errors = np.empty(targets.shape[1], np.float32)
        _descend(*rows, np.float32(rate), np.float32(self.start), self.weights, self.squares, errors)

    def logits(self, tokens: Tokens, n_classes: int) -> Array:
        return add_up(self._placed(tokens), self.weights, n_classes)

    def onnx(self, hashes: "Value", values: "Value", n_classes: int) -> "Value":
        """Shaped (rows, 1, classes), from hashes and values shaped (rows or 1, tokens)."""
        places = (hashes % self.size)("Unsqueeze", np.array([2])) + np.arange(n_classes)
        return values("Unsqueeze", np.array([1])) @ hashes.graph("Gather", self.weights, places).cast(np.float64)


@compiled
def _descend(
    starts: Array,
    places: Array,
    values: Array,
    order: Array,
    targets: Array,
    rate: np.float32,
    start: np.float32,
    weights: Array,
    squares: Array,
    errors: Array,
) -> None:
    """`errors` holds each row's logits first."""
    for row in order:
        for label in range(len(errors)):
            errors[label] = 0
        for token in range(starts[row], starts[row + 1]):
            for label in range(len(errors)):
                errors[label] += values[token] * weights[np.uint32(places[token] + label)]
        top, wanted, total = errors[0], np.float32(0), np.float32(0)
        for label in range(len(errors)):
            top = max(top, errors[label])
        for label in range(len(errors)):
            errors[label] = np.exp(max(errors[label] - top, np.float32(-20)))
            wanted, total = wanted + targets[row, label], total + errors[label]
        scale = wanted / total
        for label in range(len(errors)):
            errors[label] = scale * errors[label] - targets[row, label]
        for token in range(starts[row], starts[row + 1]):
            value = values[token]
            if value:
                for label in range(len(errors)):
                    place, slope = np.uint32(places[token] + label), value * errors[label]
                    squares[place] += slope * slope
                    weights[place] -= rate * slope / np.sqrt(start + squares[place])

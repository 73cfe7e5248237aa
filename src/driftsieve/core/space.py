"""A description of the inputs that methods receive."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftsieve.core.arrays import Array

Kind = Literal["table", "embedding", "pixels", "tokens", "skeleton"]


@dataclass(frozen=True)
class Space:
    """The kind and shape of one row of `Batch.x`.

    Vectors (`table`, `embedding`) may gain features over time. A new feature is appended and is zero for every
    earlier row, so sums and stored rows stay valid once padded.

    For vectors, `gain` scales each feature so that a whole row has about unit length. A feature that stands for a
    number holds asinh((value − centre) / scale); for any other, `scale` is 0.
    """

    kind: Kind
    shape: tuple[int, ...]
    gain: Array
    centre: Array
    scale: Array

    @classmethod
    def of(cls, kind: Kind, *shape: int) -> "Space":
        """A space whose features are all alike."""
        width = shape[0] if len(shape) == 1 else 0
        return cls(kind, shape, np.full(width, max(width, 1) ** -0.5), np.zeros(width), np.zeros(width))

    @property
    def is_vector(self) -> bool:
        return self.kind in ("table", "embedding")

    @property
    def width(self) -> int:
        return self.shape[0]

    def raw(self, x: Array) -> Array:
        """Undo the scaling of numbers."""
        raw = np.exp(x, dtype=np.float64)  # `sinh` takes three times as long
        raw -= 1 / raw
        raw *= self.scale / 2
        raw += self.centre
        return raw if self.scale.all() else np.where(self.scale > 0, raw, x)

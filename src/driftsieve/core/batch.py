"""What a method is allowed to see."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TERM_SLOTS = 2**20
CODE_PRIME = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Sparse:
    """What a row holds that is too wide for dense features."""

    codes: Array
    """A number below `CODE_PRIME` for the value of each category, and of each column of whole numbers."""
    terms: "csr_array | None" = None
    """The n-grams of texts, or the entries of a sparse matrix, in `TERM_SLOTS` columns."""

    def __getitem__(self, rows: slice | Array) -> "Sparse":
        return Sparse(self.codes[rows], None if self.terms is None else self.terms[rows])


@dataclass(frozen=True, slots=True)
class Encoded:
    """Rows without labels. `sparse` is there only for a method that asks for it."""

    x: Array
    sparse: Sparse | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Array) -> "Encoded":
        return Encoded(self.x[rows], self.sparse and self.sparse[rows])

    @property
    def codes(self) -> Array:
        return self.sparse.codes if self.sparse else np.zeros((len(self), 0), np.int64)

    @property
    def terms(self) -> "csr_array | None":
        return self.sparse.terms if self.sparse else None

    def equals(self, other: "Encoded") -> bool:
        if not (np.array_equal(self.x, other.x) and np.array_equal(self.codes, other.codes)):
            return False
        own, others = self.terms, other.terms
        return own is others if own is None or others is None else not (own != others).nnz

    def labelled(self, y: Array, ids: Array, weights: Array | None = None) -> "Batch":
        return Batch(self.x, y, ids, self.sparse, None if weights is None or (weights == 1).all() else weights)


@dataclass(frozen=True, slots=True)
class Batch:
    """Inputs `x`, observed class indices `y`, and `ids`. There is no field for true labels.

    An id is the row's position in the stream. It tells a row's age and nothing else, unlike a user's id or a
    file's path, which often holds the class.
    """

    x: Array
    y: Array
    ids: Array
    sparse: Sparse | None = None
    weights: Array | None = None
    """None if all are 1. Only new rows have these two: they are lost when batches are joined or stored."""

    @property
    def mass(self) -> Array:
        """The weights, in any case."""
        return np.ones(len(self), np.float32) if self.weights is None else self.weights.astype(np.float32)

    @property
    def inputs(self) -> Encoded:
        return Encoded(self.x, self.sparse)

    @property
    def codes(self) -> Array:
        return self.inputs.codes

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) == len(self.ids):
            raise ValueError(f"x, y and ids differ in length: {len(self.x)}, {len(self.y)}, {len(self.ids)}")

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.x[rows], self.y[rows], self.ids[rows], self.sparse and self.sparse[rows], weights)

    def __add__(self, other: "Batch") -> "Batch":
        if not len(self):
            return other
        if not len(other):
            return self
        return Batch(
            np.concatenate([self.x, other.x]), np.concatenate([self.y, other.y]), np.concatenate([self.ids, other.ids])
        )


@dataclass(frozen=True, slots=True)
class Revision:
    """Rows with new labels, and what was learnt for them before.

    `previous` is the label that each row was learnt with, or -1 for a row that is added. `was_trusted` marks rows
    whose previous label was itself a reviewed one.
    """

    rows: Batch
    previous: Array
    was_trusted: Array
    trusted: bool = True
    """Whether the new labels were reviewed. If not, they may be as wrong as any other."""
    restated: bool = False
    """Whether they take the place of the given labels, so that the noise is to be estimated from them."""

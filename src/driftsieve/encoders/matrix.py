"""The column that stands for a wide sparse matrix."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.batch import TERM_SLOTS
from driftsieve.core.errors import InputError
from driftsieve.core.random import random_stream
from driftsieve.data import sparse
from driftsieve.data.table import Table
from driftsieve.encoders.columns import Column
from driftsieve.encoders.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass
class Matrix(Column):
    """Each entry is a term, asinh(value / scale) / length. The `budget` dense features are signed sums of entries."""

    kind = "sparse"
    width: int = 0
    budget: int = 0
    scale: float = 0.0
    length: float = 1.0
    """A typical row's, at first."""
    slot: int | None = None

    def parse(self, series: pl.Series, table: Table) -> Array:
        if len(series) and (width := sparse.width_of(series)) != self.width:
            raise InputError(
                f"X has {width} features, but StreamClassifier is expecting {self.width} features as input."
            )
        records = np.zeros(len(series), [("digest", np.int64), ("broken", bool), ("data", object)])
        records["data"] = rows = series.to_list()
        contents = (row.positions.astype(np.int64).tobytes() + row.values.tobytes() for row in rows)
        records["digest"] = np.frombuffer(b"".join(hashlib.sha256(row).digest()[:8] for row in contents), np.int64)
        return records

    def adapt(self, values: Array, layout: Layout) -> None:
        if self.slot is None:
            self.slot = layout.add(self.budget**-0.5, self.budget)
        if not self.scale and len(entries := sparse.as_matrix(values["data"], self.width).data):
            self.scale = float(np.median(np.abs(entries)))
            self.length = float(np.sqrt((self._scaled(values).data ** 2).sum() / len(values)))

    def _scaled(self, values: Array) -> "csr_array":
        rows = sparse.as_matrix(values["data"], self.width)
        rows.data = np.arcsinh(rows.data / self.scale) / self.length if self.scale else 0 * rows.data
        return rows

    def folding(self, positions: Array) -> tuple[Array, Array]:
        """The dense feature that each of the matrix's columns is added to, and the factor that it is added with."""
        signs = random_stream(0, "signs").choice([-1.0, 1.0], 4099)
        return positions % self.budget, signs[positions % len(signs)] * self.budget**0.5

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        if self.slot is not None:
            entries = self._scaled(values).tocoo()
            features, factors = self.folding(entries.col)
            np.add.at(x, (entries.row, self.slot + features), entries.data * factors)

    def terms(self, values: Array) -> "csr_array":
        from scipy.sparse import csr_array

        rows = self._scaled(values)
        parts = rows.data.astype(np.float32), rows.indices % TERM_SLOTS, rows.indptr
        return csr_array(parts, (len(values), TERM_SLOTS))

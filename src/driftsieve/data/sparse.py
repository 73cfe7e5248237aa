"""A wide sparse matrix as a single column, whose cells are its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array

COLUMN = "sparse"
MOST_DENSE_COLUMNS = 1024
"""A sparse matrix that is no wider than this is read like a dense one."""


@dataclass(frozen=True, slots=True, repr=False)
class SparseRow:
    positions: Array
    values: Array
    width: int

    def __repr__(self) -> str:
        return f"{len(self.values)} of {self.width:,} values"


def as_column(matrix: Any) -> pl.Series:
    """From any SciPy or NumPy matrix. A gap or an infinity counts as zero."""
    from scipy.sparse import csr_array

    rows = csr_array(matrix, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.data[~np.isfinite(rows.data)] = 0
    rows.eliminate_zeros()
    parts = map(slice, rows.indptr[:-1], rows.indptr[1:])
    return pl.Series([SparseRow(rows.indices[part], rows.data[part], rows.shape[1]) for part in parts], dtype=pl.Object)


def as_matrix(rows: Any, width: int) -> Any:
    from scipy.sparse import csr_array

    ends = np.cumsum([0, *(len(row.values) for row in rows)])
    values = np.concatenate([np.zeros(0), *(row.values for row in rows)])
    positions = np.concatenate([np.zeros(0, np.int64), *(row.positions for row in rows)])
    return csr_array((values, positions, ends), (len(rows), width))


def width_of(cells: pl.Series) -> int:
    """The matrix's columns, or 0 if the cells are not its rows."""
    return cells[0].width if cells.dtype == pl.Object and len(cells) and isinstance(cells[0], SparseRow) else 0

"""A column whose cells are lists of numbers, such as embeddings."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data import cells, vectors
from driftsieve.data.limits import check_width
from driftsieve.data.table import Table
from driftsieve.encoders.columns import Column
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.number import LIMIT, spread

EMBEDDING_WIDTH = 64
"""A vector of so many numbers is learnt as an encoder's features are, and a shorter one as columns of a table."""


@dataclass
class Vector(Column):
    """asinh((value − centre) / scale) for each position. A gap is zeros."""

    kind = "vector"
    width: int = 0
    slot: int | None = None

    def fix_format(self, series: pl.Series, table: Table) -> None:
        if not self.width:
            lengths = vectors.as_lists(series).list.len()
            self.width = int(lengths.filter(lengths > 0).mode().min() or 0)  # type: ignore[arg-type]
            check_width(self.width, table.source)

    def parse(self, series: pl.Series, table: Table) -> Array:
        lists = vectors.as_lists(series)
        lengths = lists.list.len().fill_null(0).to_numpy()
        is_filled = (cells.strings(series) if series.dtype == pl.String else series).is_not_null()
        if series.dtype.is_float():
            is_filled = series.fill_nan(None).is_not_null()
        if (bad := (lists.is_null() & is_filled).to_numpy() | ((lengths > 0) & (lengths != self.width))).any():
            problem = f"which is not a list of {self.width:,} numbers like the others. Mend it, or leave it empty."
            raise self._bad_cells(series, table, bad, problem)
        # In single precision, so that an embedding is the same row whichever precision it was stored in.
        records = np.zeros(len(series), [("digest", np.int64), ("broken", bool), ("data", np.float32, (self.width,))])
        records["data"] = np.nan
        if (present := lengths > 0).any():
            data = lists.filter(pl.Series(present)).explode().cast(pl.Float32).to_numpy().reshape(-1, self.width)
            records["data"][present] = data = np.where(np.isfinite(data), data, np.float32(np.nan))
            digests = b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in data)
            records["digest"][present] = np.frombuffer(digests, np.int64)
        return records

    def adapt(self, values: Array, layout: Layout) -> None:
        data = values["data"][values["digest"] != 0]
        if not len(data):
            return
        if is_new := self.slot is None:
            self.slot = layout.add(min(self.gain, self.width**-0.5), self.width)
        for slot, column in enumerate(data.T, self.slot or 0):
            if not layout.scale[slot] and len(present := column[~np.isnan(column)].astype(float)):
                layout.centre[slot] = float(np.median(present)) if is_new else layout.centre[slot]
                layout.scale[slot] = spread(present, layout.centre[slot])

    def scaling(self, layout: Layout) -> tuple[Array, Array]:
        """Each position's centre, and the factor for its deviations, which is 0 while it has been constant."""
        assert self.slot is not None
        centre, scale = (np.array(own[self.slot : self.slot + self.width]) for own in (layout.centre, layout.scale))
        return centre, np.divide(1, scale, out=np.zeros(self.width), where=scale > 0)

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        if self.slot is not None:
            centre, factor = self.scaling(layout)
            scaled = np.nan_to_num(np.arcsinh((values["data"] - centre) * factor))
            x[:, self.slot : self.slot + self.width] = scaled.clip(-LIMIT, LIMIT)

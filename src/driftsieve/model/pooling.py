"""Keeping the latest learnt rows for review."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded
from driftsieve.data.table import Table
from driftsieve.encoders.media import media_items
from driftsieve.model.model import Model
from driftsieve.monitor.observer import Identities
from driftsieve.monitor.pool import Rows
from driftsieve.monitor.suspects import thumbnail

MOST_COLUMNS, PICTURE_SIDE = 100, 96
PICTURE = "data:image/jpeg;base64,"
"""How the cell of an image without a file of its own begins."""


class Pooler:
    """For the timesteps of one table, of which so many `rows` are about to be learnt."""

    def __init__(self, model: Model, table: Table, rows: int, earlier: int) -> None:
        self.model, self.table, self.left = model, table, rows
        self.numbers = max(earlier - table.start, 0) + table.row_numbers

    @cached_property
    def _columns(self) -> dict[str, pl.Series]:
        encoder = self.model.encoder
        inputs = encoder.matched(self.model.inputs(self.table))
        shown = (name for name, kind in encoder.kinds.items() if kind not in ("vector", "sparse") and inputs.find(name))
        return {name: inputs.column(name) for name, _ in zip(shown, range(MOST_COLUMNS), strict=False)}

    @cached_property
    def _plain(self) -> pl.DataFrame:
        kinds = self.model.encoder.kinds
        return pl.DataFrame({name: _shown(cells) for name, cells in self._columns.items() if kinds[name] != "image"})

    def add(self, rows: Array, encoded: Encoded, identities: Identities) -> None:
        """These rows of the table have just been learnt."""
        model, self.left = self.model, self.left - len(rows)
        if self.left >= (capacity := model.settings.pool_rows):
            return
        last = np.arange(len(rows))[self.left - capacity :]
        positions, rows, own = model.rows - len(rows) + last, rows[last], identities[last]
        cells = self._plain[rows].to_dict() if self._plain.width else {}
        cells |= {name: self._pictures(name, rows) for name in self._columns if name not in cells}
        ids = [name or str(number) for name, number in zip(own.ids, self.numbers[rows].tolist(), strict=True)]
        kept = Rows(positions, own.content, np.zeros(len(rows)), encoded.x[last], encoded.codes[last].astype(np.int32))
        model.monitor.pool.add(kept, pl.DataFrame({"": ids} | cells), capacity)

    def _pictures(self, name: str, rows: Array) -> pl.Series:
        def cell(item: object) -> str | None:
            if isinstance(item, Path):
                return str(item.absolute())
            return (small := thumbnail(item, PICTURE_SIDE)) and PICTURE + small

        return pl.Series(
            list(map(cell, media_items(self._columns[name].gather(rows), self.table, "image"))), dtype=pl.String
        )


def _shown(cells: pl.Series) -> pl.Series:
    """In a type that polars can turn into text."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells

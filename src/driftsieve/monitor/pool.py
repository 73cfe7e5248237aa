"""Learnt rows, with all that a reviewer must see of them and all that a correction needs."""

import io
from typing import NamedTuple

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, widen
from driftsieve.core.state import State, Stateful

MOST_ROWS, MOST_BYTES = 10_000, 64 * 2**20
"""The second bounds the features, whatever the number of rows."""
CELL_LENGTH = 10_000
PIECES = 32


class Rows(NamedTuple):
    position: Array = np.zeros(0, np.int64)
    content: Array = np.zeros(0, np.int64)
    exposure: Array = np.zeros(0)
    """To the draws so far: see `review.sheet.draw`."""
    x: Array = np.zeros((0, 0), np.float32)
    """As it was learnt."""
    codes: Array = np.zeros((0, 0), np.int32)


class Pool(Stateful):
    """The latest rows that it was given. Cells become text only when they are asked for, since that is slow.

    The column without a name holds the ids.
    """

    def __init__(self) -> None:
        self.rows = Rows()  # both are only ever replaced
        self._pieces: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return len(self.rows.position)

    def add(self, rows: Rows, cells: pl.DataFrame, capacity: int) -> None:
        kept = slice(-max(min(capacity, MOST_BYTES // max(rows.x[:1].nbytes, 1)), 1), None)
        self.rows = Rows(*(_joined(old, new)[kept] for old, new in zip(self.rows, rows, strict=True)))
        pieces = [*self._pieces, cells]
        while sum(map(len, pieces[1:])) >= len(self):
            del pieces[0]
        self._pieces = pieces
        if len(pieces) > PIECES:
            self._pieces = [self.cells()]

    def cells(self) -> pl.DataFrame:
        texts = [piece.select(pl.all().cast(pl.String).str.head(CELL_LENGTH)) for piece in self._pieces]
        return pl.concat(texts, how="diagonal").tail(len(self)).rechunk() if texts else pl.DataFrame({"": []})

    @property
    def ids(self) -> list[str]:
        return self.cells()[""].to_list()

    def take(self, rows: Array) -> tuple[Rows, pl.DataFrame]:
        return Rows(*(column[rows] for column in self.rows)), self.cells()[rows]

    def expose(self, rows: Array, amounts: Array) -> None:
        exposure = self.rows.exposure.copy()
        exposure[rows] += amounts
        self.rows = self.rows._replace(exposure=exposure.clip(max=100))

    def state(self) -> State:
        cells = self.cells().write_ipc(None, compression="lz4", compat_level=pl.CompatLevel.oldest()).getvalue()
        rows = {name: column.copy() for name, column in self.rows._asdict().items()}
        return {"rows": rows, "cells": np.frombuffer(cells if len(self) else b"", np.uint8)}

    def restore(self, state: State) -> None:
        self.rows = Rows(**state["rows"])
        self._pieces = [pl.read_ipc(io.BytesIO(state["cells"].tobytes()))] if len(self) else []


def _joined(old: Array, new: Array) -> Array:
    """A feature that was added later is zero in the earlier rows."""
    if not len(old):
        return new.copy()
    if new.ndim == 2:
        old, new = widen(old, new.shape[1]), widen(new, old.shape[1])
    return np.concatenate([old, new])

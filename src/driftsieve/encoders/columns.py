"""The interface by which each type of column becomes features.

A feature's definition never changes once it has been learnt from. Whatever is new, be it a category, a first gap or
a new range of numbers, takes a new feature that was zero for all earlier rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import mmh3
import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote
from driftsieve.data.bad_cells import GAP_ADVICE, BadCellError
from driftsieve.data.cells import distinct
from driftsieve.data.table import Table
from driftsieve.encoders.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass
class Column(ABC):
    """A column's encoder. Its fields are JSON values that are only ever replaced, so that copies can share them."""

    kind: ClassVar[str]
    is_watched_by_features: ClassVar[bool] = False
    """For a type whose values are strings that say little by themselves, since hardly any recurs."""
    name: str
    gain: float
    optional: bool = field(default=False, kw_only=True)
    """Some learnt record lacked this key."""
    from_folders: bool = field(default=False, kw_only=True)
    """Its values came from the names of folders, so a single file may lack it."""

    def fix_format(self, series: pl.Series, table: Table) -> None:  # noqa: B027
        """Settle how ambiguous cells are read, if that is still open and these cells, which will be learnt, show it."""

    @abstractmethod
    def parse(self, series: pl.Series, table: Table) -> Array:
        """The cells as values, or an `InputError` that names the first bad one.

        It changes nothing, and no cell's value depends on another cell.
        """

    def read(self, series: pl.Series, table: Table) -> Array:
        """`parse`, with gaps for the bad cells if the table asks for that."""
        try:
            return self.parse(series, table)
        except BadCellError as error:
            if table.bad_cells is None:
                raise InputError(f"{error} {GAP_ADVICE}") from None
            bad = error.rows
        row = int(bad.argmax())
        first = f"{quote(series[row : row + 1].to_list()[0])} at {table.where(row)}"
        table.bad_cells.add(self.name, table.source, table.places[bad], first)
        return self.read(series.gather(pl.Series(np.arange(len(series))).set(pl.Series(bad), None)), table)

    @abstractmethod
    def adapt(self, values: Array, layout: Layout) -> None:
        """Append whatever features these values need."""

    @abstractmethod
    def write(self, values: Array, x: Array, layout: Layout) -> None:
        """Fill this column's features in `x`, which starts as zeros."""

    def codes(self, values: Array) -> Array:
        raise NotImplementedError

    def terms(self, values: Array) -> "csr_array | None":
        return None

    def _refuse(self, series: pl.Series, table: Table, bad: Array, problem: str) -> InputError:
        row = int(bad.argmax())
        cell = series[row : row + 1].to_list()[0]
        return InputError(f"{table.where(row)}: column {quote(self.name)} holds {quote(cell)}, {problem}")

    def _bad_cells(self, series: pl.Series, table: Table, bad: Array, problem: str) -> BadCellError:
        error = BadCellError(*self._refuse(series, table, bad, problem).args)
        error.rows = bad
        return error


def murmur_hashes(texts: Array, seed: int) -> Array:
    """By the hash that ONNX Runtime has."""
    values, index = distinct(texts.tolist())
    return np.array([mmh3.hash(text, seed, False) for text in values], np.int64)[index]

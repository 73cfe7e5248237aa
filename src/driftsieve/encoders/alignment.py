"""Matching a table's columns to those of a model: by name, or by position if it is an array."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data import sparse
from driftsieve.data.cells import numbers
from driftsieve.data.frames import from_array
from driftsieve.data.table import Table
from driftsieve.encoders.columns import Column
from driftsieve.encoders.matrix import Matrix
from driftsieve.encoders.media import Media
from driftsieve.encoders.vector import Vector


def aligned(table: Table, kinds: Mapping[str, str | None], in_use: Mapping[str, Column]) -> Table:
    """The table under the model's names. `kinds` has all the model's columns, and `in_use` those that it encodes."""
    if not table.positional and table.columns and in_use and all(map(str.isdecimal, table.columns)):
        columns = {f"x{name}": series for name, series in table.columns.items()}  # positions, in another order
        return replace(table, columns=columns) if columns.keys() >= in_use.keys() else table
    if not (table.positional and kinds):
        return table.spelt_as(kinds)
    if table.numbered and any(name.isdecimal() for name in kinds):
        columns = {name.removeprefix("x"): series for name, series in table.columns.items()}
        if columns.keys() >= in_use.keys():
            return replace(table, columns=columns, positional=False)
    if kinds.get(sparse.COLUMN) == Matrix.kind:
        if sparse.COLUMN in table.columns:
            return table
        return replace(table, columns={sparse.COLUMN: sparse.as_column(_as_matrix(table))})
    if sparse.COLUMN in table.columns:
        rows = table.columns[sparse.COLUMN]
        table = from_array(sparse.as_matrix(rows, sparse.width_of(rows)).toarray())
    if len(table.columns) == len(in_use) == 1 and isinstance(next(iter(in_use.values())), Media):
        return replace(table, columns=dict(zip(in_use, table.columns.values(), strict=True)), positional=False)
    if len(table.columns) > 1 and list(kinds.values()) == [Vector.kind]:
        return replace(table, columns=dict.fromkeys(kinds, pl.Series(_as_matrix(table))), positional=False)
    if len(table.columns) != len(kinds):
        raise InputError(
            f"X has {len(table.columns)} features, but StreamClassifier is expecting {len(kinds)} features as "
            "input. An array must hold the model's columns in their first order."
        )
    return replace(table, columns=dict(zip(kinds, table.columns.values(), strict=True)), positional=False)


def warn_of_lost_names(table: Table, names: Collection[str]) -> None:
    """For an array. It starts in scikit-learn's words, which a program may be filtering by."""
    if len(names) == len(table.columns) > 1 and not any(re.fullmatch(r"x?\d+", name) for name in names):
        warn(
            "X does not have valid feature names, but StreamClassifier was fitted with feature names. Its columns are "
            f"taken to be {listing(names)}, in that order."
        )


def _as_matrix(table: Table) -> Array:
    return np.column_stack([numbers(series, ".")[0] for series in table.columns.values()])

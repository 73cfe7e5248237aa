"""The tables of several files as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError, listing
from driftsieve.data.table import Table


def joined(tables: Sequence[Table], source: str) -> Table:
    """The rows of several files as one table. Columns are matched by name."""
    first, *others = [table for table in tables if len(table)] or tables
    if not others:
        return first
    frames = []
    names: dict[str, None] = {}
    for table in (first, *others):
        columns = table.spelt_as(names).columns
        missing = [name for name in first.columns if name not in columns]
        if missing and not table.records:
            raise InputError(f"{table.source} lacks the column {listing(missing)}, which {first.source} has. Add it.")
        names |= dict.fromkeys(columns)
        frames.append(pl.DataFrame(columns))
    if len({table.marks.shown for table in tables} - {None}) > 1:
        raise InputError(f"The files of {source} have different decimal marks. Save them alike, or give one at a time.")
    try:
        frame = pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files of {source} cannot be joined: {error}. Give them the same types.") from None
    labels = first.own_labels and [label for table in tables for label in table.own_labels or [None] * len(table)]
    places = 1 + np.arange(len(frame))
    return replace(first, columns=frame.to_dict(), places=places, source=source, unit="row", own_labels=labels)

"""Parquet files."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data import arrow
from driftsieve.data.lakes import Live
from driftsieve.data.reading import Request
from driftsieve.data.table import Table
from driftsieve.data.typed import flat_columns

CHUNK_BYTES = 2**27
"""Of the file. It bounds a table whose rows hold images or vectors."""


def read(request: Request) -> Iterator[Table]:
    scan = pl.scan_parquet(request.path, glob=False, hive_partitioning=False)
    with arrow.any_zone():
        scan = scan.drop(name for name in scan.collect_schema() if re.fullmatch(r"__index_level_\d+__", name))
        total, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        features = pl.read_parquet_metadata(request.path).get(arrow.HUGGING_FACE)
    most_rows = max(CHUNK_BYTES * total // request.path.stat().st_size, 1)
    step = request.chunk_rows(width, most_rows if most_rows < total else None)
    for start in range(0, max(total, 1), step):
        with arrow.any_zone():
            frame = scan.slice(start, step).collect()
        request.progress = (start + len(frame)) / max(total, 1)
        places = start + 1 + np.arange(len(frame))
        if request.live:
            frame, places = _as_logged(frame, places, request.live)
        frame = arrow.without_missing_labels(frame, features)
        yield request.table(flat_columns(frame.to_dict().items(), request.name), places)


def _as_logged(frame: pl.DataFrame, places: Array, live: Live) -> tuple[pl.DataFrame, Array]:
    """With the table's present columns, and without the rows that were deleted."""
    absent = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    frame = pl.DataFrame({name: frame.get_column(own, default=absent) for own, name in live.names.items()})
    if live.kept is None:
        return frame, places
    kept = ~np.isin(places - 1, np.flatnonzero(~live.kept))
    return frame.filter(kept), places[kept]

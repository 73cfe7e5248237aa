"""Putting the tables of an input in order, with a bounded number of rows in memory."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.data.table import Table


def time_order(times: Array) -> Array | None:
    """The rows in order of time, or None if they are already. Equal times keep their order.

    A row without a time stays behind the row before it.
    """
    filled = pl.Series(times, nan_to_null=True).fill_null(strategy="forward").fill_null(-np.inf).to_numpy()
    return None if (filled[1:] >= filled[:-1]).all() else np.argsort(filled, kind="stable")


def in_order(read: Callable[[], Iterator[Table]], times: Sequence[Array]) -> Iterator[Table]:
    """The tables that `read` gives, with the same lengths, and their rows in order of their `times` across all of them.

    Unless they are in order already, each table's rows wait in a temporary file, sorted by where they belong.
    """
    order, ends = time_order(np.concatenate(times)), np.cumsum([0, *map(len, times)])
    if order is None or len(times) == 1:
        yield from (table if order is None else table.take(order.tolist()) for table in read())
        return
    ranks, pieces, places, labels, ids = np.argsort(order), [], [], list[Any](), list[str]()
    with tempfile.TemporaryDirectory() as folder:
        for number, table in enumerate(read()):
            own, path = ranks[ends[number] : ends[number + 1]], Path(folder, str(number))
            pl.DataFrame(table.columns)[np.argsort(own)].write_ipc(path, record_batch_size=1024)
            pieces.append((path, np.sort(own), np.searchsorted(np.sort(own), ends)))
            places.append(table.places)
            labels += table.own_labels or ()
            ids += table.own_ids or ()
        all_places = np.concatenate(places)
        for number in range(len(times)):
            parts = [(path, own, int(cuts[number]), int(cuts[number + 1])) for path, own, cuts in pieces]
            frames = [pl.scan_ipc(path, glob=False).slice(a, b - a).collect() for path, _, a, b in parts]
            frame = pl.concat(frames, how="diagonal_relaxed")[
                np.argsort(np.concatenate([own[a:b] for _, own, a, b in parts]))
            ]
            rows = order[ends[number] : ends[number + 1]]
            yield replace(
                table,
                columns=frame.to_dict(),
                places=all_places[rows],
                start=int(ends[number]),
                origins=rows,
                own_labels=[labels[row] for row in rows.tolist()] if labels else None,
                own_ids=[ids[row] for row in rows.tolist()] if ids else None,
            )

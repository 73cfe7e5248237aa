"""Labelled tables as bytes, and back as they were.

A table in the history has its labels and ids as `own_labels` and `own_ids`. Its `extras` hold all else that is known of
each row, under the names below.
"""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import ModelError
from driftsieve.core.labels import label_from_json, label_to_json
from driftsieve.core.state import State
from driftsieve.data import images
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.cells import Marks
from driftsieve.data.sparse import SparseRow
from driftsieve.data.table import Roles, Table
from driftsieve.store.objects import DamagedError
from driftsieve.store.packing import Blob, pack, unpack

SERIAL = "serial"
STEP = "step"
"""The timestep in which the row was learnt, or 0."""
HASHED = "hash:"
"""Before the name of a column whose cells are not kept. Their hashes let `forget` find the rows."""
DIGEST = "digest:"
"""Before the name of a column of images. A hash of each image shows whether its file has changed."""

CELL_BYTES = 8
TEXT_CELL_BYTES = 32
"""A vector, an image or a long text counts as one cell for every so many bytes."""


def serials(table: Table) -> Array:
    return table.extras[SERIAL].to_numpy()


def with_extra(table: Table, name: str, values: Any) -> Table:
    return replace(table, extras=table.extras | {name: pl.Series(values)})


def count_cells(table: Table) -> int:
    def size(cells: pl.Series) -> int:
        kind = cells.dtype
        if isinstance(kind, pl.Object):
            return sum(map(_object_bytes, cells.to_list())) // CELL_BYTES
        return int(cells.estimated_size()) // (TEXT_CELL_BYTES if isinstance(kind, pl.String) else CELL_BYTES)

    rows = len(table)
    return sum(max(rows, size(cells)) for cells in table.columns.values())


def _object_bytes(cell: Any) -> int:
    if isinstance(cell, SparseRow):
        return cell.values.nbytes
    if hasattr(cell, "getbands"):
        return 3 * cell.width * cell.height
    return len(cell) if isinstance(cell, bytes) else getattr(cell, "nbytes", 0)


# Storing


def write_segment(tables: Iterable[Table]) -> Blob:
    return Blob.of(pack([_table_state(table) for table in tables]))


def read_segment(blob: Blob) -> list[Table]:
    return [_restored_table(state) for state in read_blob(blob)]


def read_blob(blob: Blob) -> Any:
    try:
        return unpack(blob.read())
    except DamagedError as error:
        raise ModelError(
            f"The model's history {error}. Restore the folder from a copy, or give up the history with "
            "learn --history 0; what the model has learnt is not affected."
        ) from None


def _table_state(table: Table) -> State:
    state = {field.name: getattr(table, field.name) for field in fields(table)}
    return state | {
        "columns": _columns_state(table.columns),
        "extras": _columns_state(table.extras),
        "own_labels": None if table.own_labels is None else _labels_state(table.own_labels),
        "folder": str(table.folder.absolute()),
        "bad_cells": table.bad_cells is not None,
    }


def _restored_table(state: State) -> Table:
    converted: State = {
        "columns": _restored_columns(state["columns"]),
        "extras": _restored_columns(state["extras"]),
        "own_labels": state["own_labels"] and _restored_labels(state["own_labels"]),
        "folder": Path(state["folder"]),
        "bad_cells": BadCells() if state["bad_cells"] else None,
        "marks": Marks(*state["marks"]),
        "roles": Roles._make([*state["roles"][:-1], tuple(state["roles"][-1])]),
        "partitions": tuple(state["partitions"]),
    }
    return Table(**state | converted)


def _labels_state(labels: Sequence[Any]) -> State:
    codes: dict[tuple[type, Any], int] = {}  # by type too, since to a dict True is 1
    coded = [codes.setdefault((type(label), label), len(codes)) for label in labels]
    distinct = [None if label is None else label_to_json(label) for _, label in codes]
    return {"distinct": distinct, "codes": np.array(coded, np.int32)}


def _restored_labels(state: State) -> list[Any]:
    distinct = list(map(label_from_json, state["distinct"]))
    return [distinct[code] for code in state["codes"].tolist()]


def _columns_state(columns: dict[str, pl.Series]) -> State:
    """As an Arrow stream. Categories go as text, since their dictionary may hold the values of other rows."""
    plain: list[pl.Series] = []
    objects = []
    categories = []
    for name, cells in columns.items():
        kind = cells.dtype
        if isinstance(kind, pl.Object):
            objects.append(name)
            cells = pl.Series(list(map(_object_as_bytes, cells.to_list())), dtype=pl.Binary)
        elif isinstance(kind, (pl.Categorical, pl.Enum)):
            categories.append(name)
            cells = cells.cast(pl.String)
        plain.append(cells.alias(str(len(plain))))
    arrow = pl.DataFrame(plain).write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
    return {"names": [*columns], "arrow": np.frombuffer(arrow, np.uint8), "objects": objects, "categories": categories}


def _restored_columns(state: State) -> dict[str, pl.Series]:
    frame = pl.read_ipc_stream(io.BytesIO(state["arrow"].tobytes()))
    columns = dict(zip(state["names"], frame.get_columns(), strict=True))
    for name in state["objects"]:
        columns[name] = pl.Series(list(map(_restored_object, columns[name].to_list())), dtype=pl.Object)
    for name in state["categories"]:
        columns[name] = columns[name].cast(pl.Categorical)
    return columns


def _object_as_bytes(cell: Any) -> bytes | None:
    """An image or a sparse row, after a letter that says which form it has."""
    if cell is None:
        return None
    if isinstance(cell, bytes):
        return b"b" + cell
    if isinstance(cell, os.PathLike):
        return b"p" + os.fsencode(Path(cell).absolute())
    if isinstance(cell, SparseRow):
        return b"s" + _npy(np.concatenate([[cell.width], cell.positions, cell.values]))
    if hasattr(cell, "getbands"):
        try:
            is_deep = cell.mode.startswith(("I", "F"))  # the model decides how more than 8 bits are scaled
            cell = np.asarray(cell if is_deep else images.opened(cell))
        except images.BrokenImageError:
            return b"b"
    if isinstance(cell, np.ndarray) and not cell.dtype.hasobject:
        return b"a" + _npy(cell)
    return b"t" + str(cell).encode(errors="replace")


def _npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _restored_object(stored: bytes | None) -> Any:
    if stored is None:
        return None
    form, content = stored[:1], stored[1:]
    if form == b"b":
        return content
    if form == b"p":
        return Path(os.fsdecode(content))
    if form == b"t":
        return content.decode()
    array = np.load(io.BytesIO(content))
    if form == b"a":
        return array
    positions, values = np.split(array[1:], 2)
    return SparseRow(positions.astype(np.int64), values, int(array[0]))


# Cutting


def concatenated(tables: Sequence[Table]) -> Table:
    """Tables of one input as one. A column that some of them lack is empty there."""
    first = tables[0]
    if len(tables) == 1:
        return first
    return replace(
        first,
        columns=_stacked([table.columns for table in tables], tables),
        extras=_stacked([table.extras for table in tables], tables),
        places=np.concatenate([table.places for table in tables]),
        origins=np.concatenate([table.row_numbers for table in tables]),
        own_labels=_chained([table.own_labels for table in tables], tables, None),
        own_ids=_chained([table.own_ids for table in tables], tables, ""),
    )


def _stacked(parts: list[dict[str, pl.Series]], tables: Sequence[Table]) -> dict[str, pl.Series]:
    stacked = {}
    for name in dict.fromkeys(chain(*parts)):
        pieces = [
            part[name] if name in part else pl.Series([None] * len(table))
            for part, table in zip(parts, tables, strict=True)
        ]
        if any(piece.dtype == pl.Object for piece in pieces):
            stacked[name] = pl.Series([cell for piece in pieces for cell in piece.to_list()], dtype=pl.Object)
        else:
            stacked[name] = pl.concat([piece.to_frame("cells") for piece in pieces], how="vertical_relaxed")["cells"]
    return stacked


def _chained(parts: list[list[Any] | None], tables: Sequence[Table], gap: Any) -> list[Any] | None:
    if all(part is None for part in parts):
        return None
    return [value for part, table in zip(parts, tables, strict=True) for value in part or [gap] * len(table)]


def recut(tables: Iterable[Table], size: int, start: int = 0) -> Iterator[Table]:
    """The same rows in tables of `size` rows, but for the last. They count their `start` afresh from the given one."""
    waiting: list[Table] = []
    for table in tables:
        waiting += [table] if len(table) else []
        while sum(map(len, waiting)) >= size:
            rows = concatenated(waiting)
            yield replace(rows[:size], start=start, origins=rows.row_numbers[:size])
            start += size
            waiting = [rows[size:]] if len(rows) > size else []
    if waiting:
        rows = concatenated(waiting)
        yield replace(rows, start=start, origins=rows.row_numbers)

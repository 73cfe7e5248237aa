"""Table formats whose folders hold replaced files beside the live ones, and a log that tells them apart."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError
from driftsieve.core.extras import require

_LOGS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
    "a Paimon": "snapshot/snapshot-*",
    "a Lance": "_versions/*.manifest",
}
_PHYSICAL_NAME = "delta.columnMapping.physicalName"


class Live(NamedTuple):
    """What a table's log says of one of its files."""

    order: int
    partitions: dict[str, str | None]
    names: dict[str, str]
    """The table's columns, by their names in the file. A file may lack one that was added later."""
    kept: Array | None
    """A mask of its rows, if some have been deleted."""


def live_files(folder: Path, files: list[Path], source: str) -> dict[Path, Live | None]:
    """The `files` that count, with None for those that are in no such table. The `folder` may be a part of one."""
    found: dict[Path, Live | None] = dict.fromkeys(files)
    whole = {path: path.resolve() for path in files}
    for root, kind in _tables(folder.resolve(), list(whole.values())):
        if kind != "a Delta":
            raise InputError(
                f"{source} holds {kind} table, whose folder keeps replaced rows beside the live ones. Export the "
                "table to Parquet or CSV with its own tools, and give that."
            )
        live = _delta_files(root, source)
        for path in (path for path in files if whole[path].is_relative_to(root)):
            del found[path]
            if whole[path] in live:
                found[path] = live.pop(whole[path])
        for path in (path for path in live if path.is_relative_to(folder.resolve()) or root == folder.resolve()):
            raise InputError(f"{source}: the Delta table's log names {path}, which is not in it. Copy the whole table.")
    return found


def _tables(folder: Path, files: list[Path]) -> Iterator[tuple[Path, str]]:
    """The root and the format of each table in the folder, or around it."""
    inner = {parent for path in files for parent in path.parents if parent.is_relative_to(folder)}
    outer = [folder]
    while "=" in outer[-1].name or outer[-1].name == "data":  # a partition, or where Iceberg keeps its files
        outer.append(outer[-1].parent)
    for root in sorted(inner.union(outer)):
        kind = next((kind for kind, log in _LOGS.items() if any(root.glob(log))), None)
        if kind:
            yield root, kind


def _delta_files(root: Path, source: str) -> dict[Path, Live]:
    deltalake = require("deltalake", "delta", f"{source} holds a Delta table, which")
    try:
        table = deltalake.DeltaTable(root)
        added = pl.DataFrame(table.get_add_actions(flatten=True))
        masks = _kept_rows(table)
        fields = json.loads(table.schema().to_json())["fields"]
        keys = table.metadata().partition_columns
    except deltalake.exceptions.DeltaError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{source}: the Delta table cannot be read: {reason}. Check that it is whole.") from None
    stored = {field["name"]: field["metadata"].get(_PHYSICAL_NAME, field["name"]) for field in fields}
    names = {own: name for name, own in stored.items() if name not in keys}
    found = {}
    for order, file in enumerate(added.sort("modification_time", "path").iter_rows(named=True) if len(added) else ()):
        path = _located(root, file["path"])
        values = {key: file.get(f"partition.{key}", file.get(f"partition.{stored[key]}")) for key in keys}
        partitions = {key: None if value is None else str(value) for key, value in values.items()}
        found[path] = Live(order, partitions, names, masks.get(path.name))
    return found


def _located(root: Path, uri: str) -> Path:
    return (root / unquote(uri.removeprefix("file://"))).resolve()


def _kept_rows(table: Any) -> dict[str, Array]:
    """By the file's name, which holds a random id."""
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return {}
    vectors = pl.DataFrame(table.deletion_vectors())
    paths, masks = vectors["filepath"], vectors["selection_vector"]
    return {Path(unquote(path)).name: mask.to_numpy() for path, mask in zip(paths, masks, strict=True)}

"""From format 2 to format 3. The model becomes the base of an empty history."""

import base64
import hashlib
import io

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.state import State
from driftsieve.store import format_2_columns, format_2_networks, format_2_noise, format_2_sieve
from driftsieve.store.packing import Blob, pack

_PICTURE = "data:image/jpeg;base64,"


def from_format_2(state: State) -> State:
    for part in (format_2_columns, format_2_networks, format_2_sieve, format_2_noise):
        state = part.convert(state)
    state["settings"]["gate"] = state["settings"]["gate"] or None  # False was the default, and is now a choice
    none = np.zeros((0, 0), np.float32)
    state["pooling"] = {"weights": np.array([0.3, 0.7]), "biases": np.zeros(0), "floor": 1e-5}
    state["pooling"] |= {"positions": np.zeros(0, np.int64), "own": none, "theirs": none}
    monitor = state["monitor"]
    monitor["origins"] = None
    monitor["drift"]["block_ends"] = []
    pools = [pool for pool in (monitor.pop("drawn"), monitor.pop("pool")) if pool and len(pool["cells"])]
    _convert_ledger(monitor, pools)
    _convert_reviews(monitor, pools)
    files = np.zeros((len(monitor["ledger"]["files"]), 7), np.int64)
    files[:, 0] = list(map(_short_hash, monitor["ledger"].pop("files")))
    state["history"] = {
        "entries": _kept_rows(pools),
        "next_serial": state["driver"]["rows"] + state["unlabelled"],
        "next_input": 1,
        "files": files,
        "keys": files[:0],
        "departed": {"columns": {}, "is_listed": False},
    }
    return state


def _short_hash(digest: str) -> int:
    return int.from_bytes(hashlib.sha256(digest.encode(errors="replace")).digest()[:8], "little", signed=True)


def _convert_ledger(monitor: State, pools: list[State]) -> None:
    """A row's serial is its position, which tickets held. The rows that were tested are those with a guess."""
    entries = monitor["ledger"]["entries"]
    positions = entries["position"]
    entries["serial"] = positions.copy()
    entries["exposure"] = np.zeros(len(positions))
    for pool in pools:
        rows = pool["rows"]
        _, in_ledger, in_pool = np.intersect1d(positions, rows["position"], return_indices=True)
        entries["exposure"][in_ledger] = rows["exposure"][in_pool]
    arrivals = monitor["arrivals"]
    tested = positions[entries["guess"] >= 0]
    count = min(len(tested), len(arrivals.pop("labels")))
    arrivals["positions"] = tested[len(tested) - count :]
    arrivals["scores"] = arrivals["scores"][len(arrivals["scores"]) - count :]


def _convert_reviews(monitor: State, pools: list[State]) -> None:
    reviews = monitor["reviews"]
    if reviews is None:
        return
    asked = reviews["asked"]
    asked["serial"] = asked["position"].copy()
    drawn = set(asked["position"][~np.isnan(asked["chance"])].tolist())
    reviews["tickets"] = {
        f"t{position}x{content % 2**32:08x}": name
        for pool in pools
        for position, content, name in zip(
            pool["rows"]["position"].tolist(), pool["rows"]["content"].tolist(), _cells(pool)[""], strict=True
        )
        if position in drawn
    }


def _cells(pool: State) -> pl.DataFrame:
    """As text. The column without a name holds the ids."""
    return pl.read_ipc(io.BytesIO(pool["cells"].tobytes()))


def _kept_rows(pools: list[State]) -> list[State]:
    """The rows that could be reviewed, as parts before the base. They keep their features, since some lack cells."""
    parts = []
    later = np.zeros(0, np.int64)
    for pool in reversed(pools):
        rows = np.flatnonzero(~np.isin(pool["rows"]["position"], later))
        later = pool["rows"]["position"]
        if len(rows):
            parts.append(_part({name: column[rows] for name, column in pool["rows"].items()}, _cells(pool)[rows]))
    return parts[::-1]


def _part(rows: dict[str, Array], cells: pl.DataFrame) -> State:
    positions = rows["position"]
    columns = cells.to_dict()
    ids = columns.pop("").to_list()
    pictures = [name for name, column in columns.items() if column.str.starts_with(_PICTURE).any()]
    columns |= {name: pl.Series(list(map(_picture, columns[name])), dtype=pl.Binary) for name in pictures}
    extras = {"serial": positions, "features": rows["x"], "codes": rows["codes"]}
    table = {
        "columns": _columns(columns, pictures),
        "extras": _columns({name: pl.Series(values) for name, values in extras.items() if values.size}, []),
        "places": positions,
        "own_labels": None,
        "own_ids": ids,
        "folder": "",
        "bad_cells": True,
        "marks": [],
        "roles": [None, None, None, []],
        "partitions": [],
    }
    return {
        "kind": "rows",
        "input": [0, "the rows before the history", ""],
        "rows": len(positions),
        "blob": Blob.of(pack([table])),
        "cells": len(positions) * cells.width,
        "serials": [int(positions.min()), int(positions.max())],
    }


def _picture(cell: str | None) -> bytes | None:
    """As a segment holds the content of an image's file, or its path."""
    if cell is None:
        return None
    return b"b" + base64.b64decode(cell.removeprefix(_PICTURE)) if cell.startswith(_PICTURE) else b"p" + cell.encode()


def _columns(columns: dict[str, pl.Series], objects: list[str]) -> State:
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns.values())})
    arrow = frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
    return {"names": [*columns], "arrow": np.frombuffer(arrow, np.uint8), "objects": objects, "categories": []}

"""Deciding the tables of one input, here or on the workers of a cluster."""

import uuid
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from driftsieve import cluster
from driftsieve.core.errors import DriftsieveError, DriftsieveWarning, InputError, warn
from driftsieve.core.state import State
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.table import Table
from driftsieve.encoders.matrix import Matrix
from driftsieve.model.checking import Traffic
from driftsieve.model.deciding import Decider, Wishes
from driftsieve.model.feeding import known_ids
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime
from driftsieve.store.tracked import Tracked

_LOADED: dict[str, Model] = {}
"""A worker's latest model."""


class _Part(NamedTuple):
    """All that deciding one table gave."""

    columns: list[list[Any]]
    traffic: Traffic
    counts: Counter[str]
    bad_cells: BadCells | None
    tracked: list[Tracked]
    warnings: list[str]


def _decide(key: str, state: State, device: str, wishes: Wishes, table: Table) -> _Part:
    if key not in _LOADED:
        _LOADED.clear()
        _LOADED[key] = Model.from_state(state, Runtime(device=device))
    model, tracked = _LOADED[key], list[Tracked]()
    with warnings.catch_warnings(record=True, action="always", category=DriftsieveWarning) as heard:
        decider = Decider(model, wishes, tracked.extend if wishes.track else None)
        decider.traffic.start = table.start
        columns = decider.columns(table, known_ids(model, table))
    said = [str(own.message) for own in heard if own.category is DriftsieveWarning]
    return _Part(columns, decider.traffic, decider.counts, decider.bad_cells, tracked, said)


def decided(decider: Decider, tables: Iterable[Table]) -> Iterator[list[list[Any]]]:
    """`Decider.columns` of each table, in order. Of images and texts, the current cluster does the encoding alone."""
    model, workers = decider.model, cluster.current.get()
    if not workers or model.encoder.media or Matrix.kind in model.encoder.kinds.values():
        yield from (decider.columns(table, known_ids(model, table)) for table in tables)
        return
    device = model.runtime.device
    common = uuid.uuid4().hex, workers.shared(model.state()), device, decider.wishes
    for part in workers.in_order(_decide, ((*common, table) for table in tables), device):
        if isinstance(part, BaseException):
            raise part if isinstance(part, DriftsieveError) else InputError(f"A Ray worker could not predict: {part}")
        for message in part.warnings:
            warn(message)
        decider.traffic.absorb(part.traffic)
        decider.counts += part.counts
        if decider.bad_cells:
            decider.bad_cells.absorb(part.bad_cells)
        if decider.track:
            decider.track(part.tracked)
        yield part.columns

"""Replacing labels by reviewed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded
from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data.table import Table
from driftsieve.model.learning import identify
from driftsieve.model.model import Model
from driftsieve.monitor.ledger import as_learnt


@dataclass
class Corrected:
    """What became of reviewed rows."""

    replaced: int = 0
    confirmed: int = 0
    added: int = 0
    unchanged: int = 0
    """Rows that already had this reviewed label."""


def correct(
    model: Model,
    table: Table,
    labels: Sequence[Any],
    ids: Sequence[str] | None,
    outcome: Corrected,
    given: Sequence[Any] | None = None,
) -> None:
    """Trust `labels` for the table's rows; None is no review. `given`, the earlier labels, tells equal rows apart."""
    cells = model.parse(table)
    identities = identify(cells, ids)
    entries = model.ledger.locate(identities, model.classes.find(given or [None] * len(table)))
    reviewed = np.flatnonzero(np.array([label is not None for label in labels], bool) & ~cells.broken)
    if not len(reviewed):
        return
    y = admit(model, [labels[row] for row in reviewed.tolist()], table.from_text)
    learnt = entries[reviewed] >= 0
    if learnt.any():
        revise(model, entries[reviewed[learnt]], model.encode(cells[reviewed[learnt]]), y[learnt], outcome)
    if len(rows := reviewed[~learnt]):
        y = y[~learnt]
        first = model.classes.find([given[row] for row in rows]) if given else y
        model.add_reviewed(model.prepare(cells[rows], y), y, identities[rows], np.where(first < 0, y, first))
        outcome.added += len(rows)


def admit(model: Model, labels: Sequence[Any], from_text: bool) -> Array:
    """The classes of reviewed labels. A new one may be a slip of the hand, so it is pointed out."""
    known = len(model.classes)
    model.declare(labels, from_text)
    if added := model.classes.labels[known:]:
        warn(f"The model had no class {listing(added)}, and has now.")
    return model.classes.find(labels)


def revise(model: Model, entries: Array, x: Encoded, y: Array, outcome: Corrected) -> None:
    """Give rows of the ledger their reviewed classes."""
    ledger = model.ledger
    first = np.unique(entries, return_index=True)[1]
    if len(set(zip(entries.tolist(), y.tolist(), strict=True))) > len(first):
        raise InputError("One row is given two different reviewed labels. Keep one of them.")
    rows = first[~ledger.entries.trusted[entries[first]] | (ledger.entries.label[entries[first]] != y[first])]
    outcome.unchanged += len(first) - len(rows)
    if not len(rows):
        return
    entries, y = entries[rows], y[rows]
    outcome.replaced += int((ledger.entries.label[entries] != y).sum())
    outcome.confirmed += int((ledger.entries.label[entries] == y).sum())
    model.relabel(entries, as_learnt(x[rows], ledger.entries.width[entries]), y)

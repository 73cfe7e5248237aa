"""Replacing labels by reviewed ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftsieve.assessment.sources import rate_sources
from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded
from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data.table import Table
from driftsieve.data.values import are_labelled
from driftsieve.model.learning import identify
from driftsieve.model.model import Model


@dataclass
class Corrected:
    """What became of reviewed rows."""

    replaced: int = 0
    confirmed: int = 0
    added: int = 0
    unchanged: int = 0
    """Rows that already had this reviewed label."""


@contextmanager
def correcting(model: Model) -> Iterator[Corrected]:
    """Any number of corrections, from which the model then learns how its other labels are wrong."""
    yield (outcome := Corrected())
    if outcome.replaced or outcome.confirmed or outcome.added:
        model.study()
        rate_sources(model)


def correct(
    model: Model,
    table: Table,
    labels: Sequence[Any],
    ids: Sequence[str] | None,
    outcome: Corrected,
    given: Sequence[Any] | None = None,
    trusted: bool = True,
) -> None:
    """Take `labels` for the table's rows; None is no review. `given`, the earlier labels, tells equal rows apart.

    Labels that are not `trusted` replace the earlier ones, but count as no review.
    """
    cells = model.parse(table)
    identities = identify(cells, ids)
    entries = model.ledger.locate(identities, model.classes.find(given or [None] * len(table)))
    reviewed = np.flatnonzero(are_labelled(labels) & ~cells.broken)
    if not len(reviewed):
        return
    y = admit(model, [labels[row] for row in reviewed.tolist()], table.from_text)
    learnt = entries[reviewed] >= 0
    if len(rows := reviewed[learnt]):
        positions = model.ledger.entries.position[entries[rows]]
        revise(model, positions, model.encode(cells[rows]), y[learnt], outcome, trusted)
    if len(rows := reviewed[~learnt]):
        y = y[~learnt]
        first = model.classes.find([given[row] for row in rows]) if given else y
        model.add_reviewed(model.prepare(cells[rows], y), y, identities[rows], np.where(first < 0, y, first), trusted)
        outcome.added += len(rows)


def admit(model: Model, labels: Sequence[Any], from_text: bool) -> Array:
    """The classes of reviewed labels. A new one may be a typo, so it is pointed out."""
    if (retired := model.classes.are_retired(labels)).any():
        raise InputError(
            f"The class {listing([labels[int(retired.argmax())]])} is retired. Give another label, or bring it back "
            "with classes --add (add_class in Python)."
        )
    known = len(model.classes)
    model.declare(labels, from_text)
    if added := model.classes.labels[known:]:
        warn(f"The model had no class {listing(added)}, and has now.")
    return model.classes.find(labels)


def revise(model: Model, positions: Array, x: Encoded, y: Array, outcome: Corrected, trusted: bool = True) -> None:
    """Give the rows at these places of the stream their classes.

    A drawn row that has left the ledger can no longer be relabelled, but its verdict still teaches.
    """
    first = np.unique(positions, return_index=True)[1]
    if len(set(zip(positions.tolist(), y.tolist(), strict=True))) > len(first):
        raise InputError("One row is given two different reviewed labels. Keep one of them.")
    known, reviews = model.ledger.entries, model.monitor.reviews
    positions, x, y = positions[first], x[first], y[first]
    entries, (label, was_trusted) = model.ledger.at(positions), reviews.standing(positions)
    held = entries >= 0
    label[held], was_trusted[held] = known.label[entries[held]], known.trusted[entries[held]]
    changes = ((label != y) | ~was_trusted if trusted else (label != y) & ~was_trusted) & (label >= 0)
    outcome.unchanged += int((~changes).sum())
    outcome.replaced += int((changes & (label != y)).sum())
    outcome.confirmed += int((changes & (label == y)).sum())
    if trusted:
        reviews.total += int((changes & ~was_trusted).sum())
        picked = entries[changes & held & (reviews.find(positions) < 0)]
        reviews.ask(known.take(picked), model.monitor.disagreement)
        reviews.answer(positions[changes], y[changes])
    if (rows := changes & held).any():
        model.relabel(entries[rows], x[rows], y[rows], trusted)

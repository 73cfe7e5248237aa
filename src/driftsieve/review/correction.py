"""Replacing labels by reviewed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data.table import Table
from driftsieve.learner import Learner
from driftsieve.monitor.ledger import as_learnt


@dataclass
class Corrected:
    """What became of reviewed rows."""

    replaced: int = 0
    confirmed: int = 0
    added: int = 0
    unchanged: int = 0
    """Rows that already had this reviewed label."""

    def __bool__(self) -> bool:
        return bool(self.replaced or self.confirmed or self.added)


def correct(
    learner: Learner,
    table: Table,
    labels: Sequence[Any],
    names: Sequence[str] | None,
    outcome: Corrected,
    given: Sequence[Any] | None = None,
) -> None:
    """Trust `labels` for the table's rows; None is no review. `given`, the earlier labels, tells equal rows apart."""
    cells, names = learner.parse(table), names or [""] * len(table)
    content, keys = cells.identities(names)
    entries = learner.watch.ledger.locate(content, keys, learner.classes.find(given or [None] * len(table)))
    reviewed = np.flatnonzero(np.array([label is not None for label in labels], bool) & ~cells.broken)
    if not len(reviewed):
        return
    y = admit(learner, [labels[row] for row in reviewed.tolist()], table.from_text)
    learnt = entries[reviewed] >= 0
    if learnt.any():
        revise(learner, entries[reviewed[learnt]], learner.encoder.encode(cells[reviewed[learnt]]), y[learnt], outcome)
    if len(rows := reviewed[~learnt]):
        driver, n = learner.driver, len(rows)
        batch = Batch(learner.prepare(cells[rows], y[~learnt]), y[~learnt], driver.next_ids(n))
        _apply(learner, Revision(batch, np.full(n, -1), np.zeros(n, bool)))
        driver.rows += n
        first = learner.classes.find([given[row] for row in rows]) if given else batch.y
        learner.watch.record(
            batch, [names[row] for row in rows], content=content[rows], key=keys[rows], guess=np.full(n, -1),
            given=np.where(first < 0, batch.y, first), trusted=np.ones(n, bool),
            scores=np.full((n, len(learner.classes)), np.nan),
        )  # fmt: skip
        outcome.added += n


def admit(learner: Learner, labels: Sequence[Any], from_text: bool) -> Array:
    """The classes of reviewed labels. A new one may be a slip of the hand, so it is pointed out."""
    known = len(learner.classes)
    learner.declare(labels, from_text)
    if added := learner.classes.labels[known:]:
        warn(f"The model had no class {listing(added)}, and has now.")
    return learner.classes.find(labels)


def revise(learner: Learner, entries: Array, x: Array, y: Array, outcome: Corrected) -> None:
    """Give rows of the ledger their reviewed classes."""
    watch, ledger = learner.watch, learner.watch.ledger
    first = np.unique(entries, return_index=True)[1]
    if len(set(zip(entries.tolist(), y.tolist(), strict=True))) > len(first):
        raise InputError("One row is given two different reviewed labels. Keep one of them.")
    rows = first[~ledger["trusted"][entries[first]] | (ledger["label"][entries[first]] != y[first])]
    outcome.unchanged += len(first) - len(rows)
    if not len(rows):
        return
    entries, previous = entries[rows], ledger["label"][entries[rows]].astype(np.int64)
    batch = Batch(as_learnt(x[rows], ledger["width"][entries]), y[rows], ledger["position"][entries])
    _apply(learner, Revision(batch, previous, ledger["trusted"][entries]))
    ledger["label"][entries], ledger["trusted"][entries] = batch.y, True
    watch.counts += np.bincount(batch.y, minlength=len(watch.counts)) - np.bincount(
        previous, minlength=len(watch.counts)
    )
    watch.suspects.remove(batch.ids)
    outcome.replaced += int((previous != batch.y).sum())
    outcome.confirmed += int((previous == batch.y).sum())


def _apply(learner: Learner, revision: Revision) -> None:
    learner.driver.relabel(revision)
    learner.watch.witness.relabel(revision)
    learner.check_finite(revision.rows.x)

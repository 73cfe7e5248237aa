"""The one way in which a learnt label is replaced, be it by a sheet, the review page, ids or a resent file."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded, Revision
from driftsieve.model.model import Model
from driftsieve.monitor.ledger import as_learnt
from driftsieve.monitor.observer import Identities


def replace_labels(model: Model, entries: Array, x: Encoded, y: Array, reviewed: bool) -> None:
    """Give these entries of the ledger, whose inputs are `x`, the classes `y`.

    Labels that are not `reviewed` restate the given ones, and may be as wrong as any other.
    """
    known = model.ledger.entries.take(entries)
    batch = as_learnt(x, known.width).labelled(y, known.position, known.weight)
    _revise(model, Revision(batch, known.label.astype(np.int64), known.trusted, reviewed, restated=not reviewed))
    model.ledger.amend(entries, label=y, trusted=reviewed)
    model.monitor.suspects.remove(batch.ids)


def add_reviewed(model: Model, x: Encoded, y: Array, identities: Identities, serials: Array, given: Array) -> None:
    """Add rows from `Model.prepare` that the ledger lacks. `given` holds the labels that they had before."""
    batch = x.labelled(y, model.driver.next_positions(len(y)))
    _revise(model, Revision(batch, np.full(len(y), -1), np.zeros(len(y), bool)))
    model.ledger.add_reviewed(model.steps, batch, identities, serials, given)
    model.monitor.reviews.total += len(y)


def _revise(model: Model, revision: Revision) -> None:
    model.require_writable()
    model.driver.relabel(revision)
    model.assessor.relabel(revision)
    model.check_finite(revision.rows.inputs)
    size = len(model.counts)
    removed = revision.previous[revision.previous >= 0]
    model.counts = model.counts + np.bincount(revision.rows.y, minlength=size) - np.bincount(removed, minlength=size)

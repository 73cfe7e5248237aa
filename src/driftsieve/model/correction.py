"""Taking in reviewed labels.

Whatever form they came in, they arrive here as tables with `own_labels` and serials. A table has the rows' cells, from
the history or the user's file, or no columns if those are no longer known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy

from driftsieve.assessment.sources import rate_sources
from driftsieve.core.arrays import Array, widen
from driftsieve.core.batch import TERM_SLOTS, Encoded, Sparse
from driftsieve.core.errors import InputError, listing, quietly, warn
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.table import Table
from driftsieve.encoders.parsed import Cells
from driftsieve.history.entries import Change
from driftsieve.history.history import Size
from driftsieve.history.segments import count_cells, serials, write_segment
from driftsieve.model.learning import identify
from driftsieve.model.model import Model
from driftsieve.model.recording import as_recorded, changed_images, recording
from driftsieve.model.relabelling import add_reviewed, replace_labels

# Among a table's extras:
GIVEN = "given"
"""The label that the row had before, as text. It tells equal rows apart."""
IS_NEW = "new"
"""Whether the model did not know the row, which is then added."""
FEATURES, CODES = "features", "codes"
"""The row as it was encoded, where the cells that were kept are too few to encode it again."""


@dataclass
class Corrected:
    """What became of reviewed rows."""

    replaced: int = 0
    confirmed: int = 0
    added: int = 0
    unchanged: int = 0
    """Rows that already had this reviewed label."""
    too_old: int = 0
    """Rows that could not be relabelled. The answers for drawn ones still count in the estimates."""
    column: str = ""
    """Where the labels were read from."""
    commit: int | None = None


class _Answers(NamedTuple):
    """For rows that the model knows."""

    positions: Array
    y: Array
    x: Encoded | None
    """None if their cells are no longer known."""


def correct(model: Model, tables: Sequence[Table]) -> Corrected:
    """Trust the tables' labels, and learn from them how the other labels go wrong."""
    outcome = Corrected()
    tables = [part for table in tables for part in _by_readability(table) if len(part)]
    size = Size(sum(map(len, tables)), sum(map(count_cells, tables)), 0)
    with recording(model, size) as entries:
        answers: list[_Answers] = []
        additions: list[tuple[Table, Cells]] = []
        applied: list[Table] = []
        for table in tables:
            cells = None if FEATURES in table.extras or not table.columns else recorded_cells(model, table)
            positions = _positions(model, table, cells)
            is_valid = ~model.classes.are_retired(table.targets(None))
            known = np.flatnonzero(is_valid & (positions >= 0))
            new = np.flatnonzero(is_valid & (positions < 0) & _flags(table, IS_NEW))
            outcome.too_old += len(table) - len(known) - len(new)
            if len(known):
                own = table.take(known.tolist())
                y = _classes(model, own.targets(None), table.from_text)
                answers.append(_Answers(positions[known], y, _encoded(model, own, cells and cells[known])))
            if len(new) and cells is not None:
                additions.append((table.take(new.tolist()), cells[new]))
            applied.append(table.take(np.union1d(known, new).tolist()))
        changes = _take_answers(model, answers, outcome) if answers else 0
        for table, cells in additions:
            _add(model, table, cells)
            outcome.added += len(table)
        if changes or outcome.added:
            model.assessor.fit_reviews(model)
            rate_sources(model)
            blob = write_segment(as_recorded(model, table) for table in applied if len(table))
            entries.append(Change("correction", blob=blob, rows=sum(map(len, applied)), cells=int(size.cells)))
    return outcome


def recorded_cells(model: Model, table: Table) -> Cells:
    """Of rows that were read once. A column that they lack, or a cell that it can no longer read, is empty."""
    with quietly():
        return model.parse(replace(with_missing_columns(model, table), bad_cells=BadCells()))


def with_missing_columns(model: Model, table: Table) -> Table:
    """With empty cells for the columns that the model has gained, or was told of."""
    known = model.encoder.missing(model.inputs(table)) if model.encoder.kinds else []
    missing = [name for name in (*known, *model.settings.types) if name in known or table.find(name) is None]
    gaps = dict.fromkeys(missing, pl.Series([None] * len(table), dtype=pl.String))
    return replace(table, columns=table.columns | gaps) if gaps and not table.positional else table


def _by_readability(table: Table) -> list[Table]:
    """The rows whose image is no longer the one that was learnt go without their cells."""
    changed = changed_images(table)
    if not changed.any():
        return [table]
    lost = table.take(np.flatnonzero(changed).tolist())
    return [table.take(np.flatnonzero(~changed).tolist()), replace(lost, columns={})]


def _flags(table: Table, name: str) -> Array:
    return table.extras[name].to_numpy() if name in table.extras else np.zeros(len(table), bool)


def _given(model: Model, table: Table) -> Array:
    return model.classes.find(table.extras[GIVEN].to_list()) if GIVEN in table.extras else np.full(len(table), -1)


def _positions(model: Model, table: Table, cells: Cells | None) -> Array:
    """Each row's place in the stream, or -1. If a row was forgotten, another input may have brought the same one."""
    positions = model.monitor.positions(serials(table))
    lost = np.flatnonzero(positions < 0)
    if len(lost) and cells is not None:
        entries = model.ledger.locate(identify(cells, table.own_ids)[lost], _given(model, table)[lost])
        positions[lost[entries >= 0]] = model.ledger.entries.position[entries[entries >= 0]]
    return positions


def _classes(model: Model, labels: Sequence[Any], from_text: bool) -> Array:
    """Of reviewed labels. A new one is pointed out."""
    known = len(model.classes)
    model.classes.extend(labels, from_text)
    model.make_room()
    if len(model.classes) > known:
        warn(f"The model had no class {listing(model.classes.labels[known:])}, and has now.")
    return model.classes.find(labels)


def _encoded(model: Model, table: Table, cells: Cells | None) -> Encoded | None:
    if cells is not None:
        return model.encode(cells)
    if FEATURES not in table.extras:
        return None
    x = table.extras[FEATURES].to_numpy()
    codes = table.extras[CODES].to_numpy() if CODES in table.extras else np.zeros((len(table), 0))
    return Encoded(x, Sparse(codes.astype(np.int64)))


def _take_answers(model: Model, answers: list[_Answers], outcome: Corrected) -> int:
    """Returns how many were news. A drawn row that cannot be relabelled still teaches by its verdict."""
    positions = np.concatenate([own.positions for own in answers])
    y = np.concatenate([own.y for own in answers])
    x, has_inputs = _stacked(model, answers)
    first = np.unique(positions, return_index=True)[1]
    if len(set(zip(positions.tolist(), y.tolist(), strict=True))) > len(first):
        raise InputError("One row is given two different reviewed labels. Keep one of them.")
    positions, y, x, has_inputs = positions[first], y[first], x[first], has_inputs[first]

    ledger = model.ledger
    reviews = model.monitor.reviews
    entries = ledger.at(positions)
    in_ledger = entries >= 0
    can_relabel = in_ledger & has_inputs
    label, was_reviewed = reviews.standing(positions)
    is_current = can_relabel | (in_ledger & (label < 0))
    label[is_current] = ledger.entries.label[entries[is_current]]
    was_reviewed[is_current] = ledger.entries.trusted[entries[is_current]]
    is_news = (label != y) | ~was_reviewed
    outcome.unchanged += int((~is_news).sum())
    outcome.replaced += int((is_news & can_relabel & (label != y)).sum())
    outcome.too_old += int((is_news & ~can_relabel & (label != y)).sum())
    outcome.confirmed += int((is_news & (label == y)).sum())

    reviews.total += int((is_news & ~was_reviewed).sum())
    picked = entries[is_news & in_ledger & (reviews.find(positions) < 0)]
    reviews.ask(ledger.entries.take(picked), model.monitor.disagreement)
    reviews.answer(positions[is_news], y[is_news])
    rows = is_news & can_relabel
    if rows.any():
        replace_labels(model, entries[rows], x[rows], y[rows], reviewed=True)
    return int(is_news.sum())


def _stacked(model: Model, answers: list[_Answers]) -> tuple[Encoded, Array]:
    """The inputs of all rows, and which rows have any. Where the cells are gone, the method may still store the row."""
    parts = []
    has_inputs = []
    for own in answers:
        part, found = (own.x, np.ones(len(own.y), bool)) if own.x is not None else _from_buffer(model, own.positions)
        parts.append(part)
        has_inputs.append(found)
    space = model.encoder.space
    x = np.concatenate([widen(part.x, space.width) if space.is_vector else part.x for part in parts])
    if not model.encoder.with_sparse:
        return Encoded(x), np.concatenate(has_inputs)
    codes = np.concatenate([widen(part.codes, len(model.encoder.coded)) for part in parts])
    terms = None
    if any(part.terms is not None for part in parts):
        blocks = [
            scipy.sparse.csr_array((len(part), TERM_SLOTS)) if part.terms is None else part.terms for part in parts
        ]
        terms = scipy.sparse.vstack(blocks, format="csr")
    return Encoded(x, Sparse(codes, terms)), np.concatenate(has_inputs)


def _from_buffer(model: Model, positions: Array) -> tuple[Encoded, Array]:
    stored = model.driver.stored()
    slots = {position: slot for slot, position in enumerate(stored.ids.tolist())}
    found = np.array([slots.get(position, -1) for position in positions.tolist()], np.int64)
    x = np.zeros((len(positions), *model.encoder.space.shape), stored.x.dtype)
    if (found >= 0).any():
        x[found >= 0] = stored.x[found[found >= 0]]
    return Encoded(x), found >= 0


def _add(model: Model, table: Table, cells: Cells) -> None:
    y = _classes(model, table.targets(None), table.from_text)
    given = _given(model, table)
    identities = identify(cells, table.own_ids)
    x = model.prepare(cells)
    model.make_room(int(y.max()) + 1)
    add_reviewed(model, x, y, identities, serials(table), np.where(given < 0, y, given))
    next_serial = max(model.history.next_serial, int(serials(table).max()) + 1)
    model.history = replace(model.history, next_serial=next_serial)

"""A file of reviewed labels: a sheet, an edited audit, a list of ids and labels, or whole rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, listing, quietly, quote
from driftsieve.core.labels import canonical
from driftsieve.data.files import Source
from driftsieve.data.table import Table, fold
from driftsieve.data.values import are_labelled
from driftsieve.history.segments import SERIAL, serials, with_extra
from driftsieve.model.correction import FEATURES, GIVEN, IS_NEW, Corrected, correct, with_missing_columns
from driftsieve.model.feeding import Chunk, identified, row_ids
from driftsieve.model.learning import identify
from driftsieve.model.model import Model
from driftsieve.monitor.twins import near_twins
from driftsieve.review.audit import Audit, queued_suspects
from driftsieve.review.edits import Audited, Evidence, edited_labels, is_audit
from driftsieve.review.sheet import is_sheet, sheet_answers

LABEL_COLUMNS = ("label", "corrected", "reviewed", "correct")


def apply_fixes(model: Model, table: Table, data: Source | None, column: str | None) -> Corrected:
    """`data` holds the rows that the table's ids refer to, and `column` its reviewed labels."""
    if table.own_labels is None and is_sheet(model, table):
        column = column or "reviewed"
        rows = _from_history(model, *sheet_answers(model, table, column))
    elif data is None and (table.own_labels is not None or _has_inputs(model, table)):
        column = _label_column(model, table, column) or model.settings.target
        labels = model.classes.stated(table.targets(column), table.source)
        rows = [_located(model, table, labels, None, model.history.next_serial)]
    else:
        rows, column = _by_id(model, table, data, column)
    _check_labels(model, [label for own in rows for label in own.targets(None)])
    return replace(correct(model, rows), column=column if column is not None else "class")


def _check_labels(model: Model, labels: Sequence[Any]) -> None:
    """A reviewed label is trusted, so one that looks like a slip must not become a class."""
    labels = list(dict.fromkeys(labels))
    classes = model.classes
    retired = list(compress(labels, classes.are_retired(labels)))
    if retired:
        raise InputError(
            f"The class {listing(retired)} is retired. Give another label, or bring it back with classes --add "
            "(add_class in Python)."
        )
    names = [*classes.labels, *compress(labels, classes.find(labels) < 0)]
    for new, known in near_twins(names, range(len(classes), len(names)), range(len(classes))).items():
        raise InputError(
            f"The model has no class {quote(names[new])}. Did you mean {quote(names[known])}? Nothing was changed. "
            "If it is a new class, first add it with classes --add (add_class in Python)."
        )


def _label_column(model: Model, table: Table, asked: str | None) -> str | None:
    return asked or next((name for name in (model.settings.target, *LABEL_COLUMNS) if name and table.find(name)), None)


def _has_inputs(model: Model, table: Table) -> bool:
    columns = model.encoder.columns.values()
    needed = [own for own in columns if not (own.from_folders or (own.optional and table.records))] or columns
    return all(table.find(own.name) for own in needed)


def _from_history(model: Model, wanted: Sequence[int], labels: Sequence[Any]) -> list[Table]:
    """The rows with these serials and labels. Those that the history no longer holds come without cells."""
    by_serial: dict[int, Any] = {}
    for serial, label in zip(wanted, labels, strict=True):
        if canonical(by_serial.setdefault(serial, label)) != canonical(label):
            raise InputError("One row is given two different reviewed labels. Keep one of them.")
    asked = np.array(list(by_serial), np.int64)
    tables = model.history.find(asked)
    lost = np.setdiff1d(asked, np.concatenate([asked[:0], *map(serials, tables)]))
    tables.append(with_extra(Table({}, np.arange(len(lost))), SERIAL, lost))
    return [replace(table, own_labels=[by_serial[own] for own in serials(table).tolist()]) for table in tables]


def _located(model: Model, table: Table, labels: Sequence[Any], given: Sequence[Any] | None, next_serial: int) -> Table:
    """The user's rows that have a label, with their serials. `given`, their earlier labels, tells equal rows apart."""
    given = given or [None] * len(table)
    table = replace(table, own_labels=list(labels), own_ids=row_ids(model, table))
    cells = model.parse(table)
    entries = model.ledger.locate(identify(cells, table.own_ids), model.classes.find(given))
    is_new = entries < 0
    own_serials = np.where(is_new, next_serial + is_new.cumsum() - 1, model.ledger.entries.serial[entries])
    table = with_extra(with_extra(table, SERIAL, own_serials), IS_NEW, is_new)
    table = with_extra(
        table, GIVEN, pl.Series([label if label is None else str(label) for label in given], dtype=pl.String)
    )
    return table.take(np.flatnonzero(are_labelled(labels) & ~cells.broken).tolist())


# Labels by id


def _by_id(model: Model, table: Table, data: Source | None, asked: str | None) -> tuple[list[Table], str]:
    id_column = model.settings.id if model.settings.id and table.find(model.settings.id) else "id"
    column = _label_column(model, table, asked)
    if table.find(id_column) is None or not (column or is_audit(table)):
        raise InputError(
            f"{table.source} must be an audit file, or have the columns id and label, or hold whole rows. "
            f"Its columns are {listing(table.columns, 12)}."
        )
    ids = ["" if name is None else canonical(name) for name in table.labels(id_column, "column")]
    if is_audit(table) and fold(column or "given") in ("given", "suggested"):
        labels, column = _edits(model, table, ids, data)
    else:
        labels = model.classes.stated(table.labels(column or "", "column"), table.source)
    reviewed: dict[str, Any] = {}
    for row, (name, label) in enumerate(zip(ids, labels, strict=True)):
        if label is not None and canonical(reviewed.setdefault(name, label)) != canonical(label):
            raise InputError(f"{table.where(row)}: the id {quote(name)} has two different labels. Keep one.")
    if data is not None:
        return _from_data(model, data, reviewed), column or ""
    rows = _from_history(model, _serials_of(model, list(reviewed)), list(reviewed.values()))
    return [replace(own, from_text=table.from_text) if not own.columns else own for own in rows], column or ""


def _entries_by_id(model: Model) -> dict[str, int]:
    """The ledger's entry of each id that only one row has."""
    entries: dict[str, int] = {}
    for entry, name in enumerate(map(canonical, model.ledger.ids)):
        entries[name] = -1 if name in entries else entry
    return {name: entry for name, entry in entries.items() if name and entry >= 0}


def _serials_of(model: Model, ids: list[str]) -> list[int]:
    """Without the data, a row must have had an id of its own, and be in the history or the method's buffer."""
    by_id = _entries_by_id(model)
    entries = np.array([by_id.get(name, -1) for name in ids], np.int64)
    rows = model.ledger.entries.take(entries)
    is_kept = (entries >= 0) & (model.history.holds(rows.serial) | np.isin(rows.position, model.driver.stored().ids))
    if not is_kept.all():
        raise InputError(
            f"The model cannot find the row with the id {listing(np.array(ids)[~is_kept])} by itself. "
            "Name the file that holds it with --data FILE."
        )
    return rows.serial.tolist()


def _chunks_with(model: Model, data: Source, ids: set[str]) -> Iterator[Chunk]:
    """The rows of the data that have these ids, each of which must be there once."""
    met: set[str] = set()
    for chunk in identified(model, data):
        names = list(map(canonical, chunk.ids))
        rows = [row for row, name in enumerate(names) if name in ids]
        for row in rows:
            if names[row] in met:
                raise InputError(
                    f"{data.name} has two rows with the id {quote(names[row])}. Give only the one you mean."
                )
            met.add(names[row])
        if rows:
            yield Chunk(chunk.table.take(rows), [names[row] for row in rows])
    if ids - met:
        raise InputError(
            f"{data.name} has no row with the id {listing(sorted(ids - met))}. Give the file that was audited."
        )


def _first_labels(model: Model, table: Table) -> list[Any]:
    target = model.settings.target
    has_labels = table.own_labels is not None or table.roles.target or (target and table.find(target))
    return table.targets(target) if has_labels else [None] * len(table)


def _from_data(model: Model, data: Source, reviewed: Mapping[str, Any]) -> list[Table]:
    tables: list[Table] = []
    next_serial = model.history.next_serial
    for chunk in _chunks_with(model, data, set(reviewed)):
        labels = [reviewed[name] for name in chunk.ids]
        tables.append(_located(model, chunk.table, labels, _first_labels(model, chunk.table), next_serial))
        next_serial += len(chunk.table)
    return tables


def _edits(model: Model, table: Table, ids: list[str], data: Source | None) -> tuple[list[Any], str]:
    """It audits the rows again, to see what the file held when it was written."""
    audit = Audit(model)
    wanted = set(ids)
    first: dict[str, Any] = {}
    with quietly():
        if data is not None:
            for chunk in _chunks_with(model, data, wanted):
                labels = _first_labels(model, chunk.table)
                first |= {name: label for name, label in zip(chunk.ids, labels, strict=True) if label is not None}
                audit.add(chunk.table, labels, chunk.ids, row_ids(model, chunk.table))
        else:
            entries = {name: entry for name, entry in _entries_by_id(model).items() if name in wanted}
            first = {name: model.classes.labels[model.ledger.entries.given[entry]] for name, entry in entries.items()}
            _audit_history(model, audit, np.array(list(entries.values()), np.int64))
    columns = audit.columns()
    again = dict(
        zip(columns["id"], map(Audited, columns["given"], columns["suggested"], columns["score"]), strict=True)
    )
    queue = {
        canonical(row["id"]): Audited(row["given"], row["suggested"], row["score"]) for row in queued_suspects(model)
    }
    return edited_labels(model, table, ids, Evidence([again, queue], first, data is not None))


def _audit_history(model: Model, audit: Audit, entries: Array) -> None:
    for rows in model.history.find(model.ledger.entries.serial[entries]):
        if FEATURES not in rows.extras and rows.own_ids:
            given = model.ledger.entries.given[model.ledger.with_serials(serials(rows))]
            labels = [model.classes.labels[index] for index in given.tolist()]
            audit.add(with_missing_columns(model, rows), labels, list(map(canonical, rows.own_ids)), rows.own_ids)

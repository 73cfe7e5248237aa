"""Drawing rows for a reviewer, and finding them again when the sheet comes back."""

import base64
import math
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, alternatives, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.core.random import random_stream
from driftsieve.data.cells import spelt
from driftsieve.data.table import Table, fold
from driftsieve.encoders.alignment import aligned
from driftsieve.history.segments import serials
from driftsieve.model.draws import Draw, note_draw
from driftsieve.model.model import Model
from driftsieve.monitor.reviews import MOST_TICKETS, TICKET, serial_of, ticket
from driftsieve.monitor.suspects import thumbnail

BY_DOUBT = 0.5
"""The share of a draw that goes by doubt. The rest is uniform, so that every row has a fair chance."""
OWN_COLUMNS = ("id", "given", "suggested", "reviewed", "ticket")
MOST_COLUMNS = 100
CELL_LENGTH = 10_000
"""A reviewer reads no more of a row than these two allow."""
SHOWN_SIDE = 640


def draw(model: Model, count: int, seed: int | None = None) -> dict[str, list[Any]]:
    """The columns of a sheet of up to `count` rows that were never drawn or reviewed, in random order.

    Each row waits for an exponential time whose rate is its appeal, and the first to arrive are drawn. So a row that
    has been exposed to rate × time e, over all draws, has had the chance 1 − exp(−e).
    """
    model.require_writable()
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_TICKETS:
        raise InputError(f"A sheet has from 1 to {MOST_TICKETS:,} rows, not {quote(count)}.")
    reviews = model.monitor.reviews
    pool = model.ledger.entries.take(_pool(model))
    assessment = model.assessment
    suggested = assessment.suspicion(pool.scores, pool.given)[0]
    doubt = assessment.doubt(pool.scores, pool.given)
    appeal = 1 - BY_DOUBT + BY_DOUBT * doubt * len(doubt) / doubt.sum(initial=1e-9)

    rng = random_stream(model.settings.seed if seed is None else seed, "review", reviews.draws)
    is_open = (reviews.find(pool.position) < 0) & ~pool.trusted
    times = np.where(is_open, rng.exponential(size=len(appeal)) / appeal, np.inf)
    order = np.argsort(times)
    drawn = rng.permutation(order[: min(count, is_open.sum())])
    if len(drawn) < count:
        warn(f"Only {len(drawn):,} of the rows that the model keeps had not been drawn before. Learn more rows first.")

    rows = pool.take(drawn)
    tickets = list(map(ticket, rows.serial.tolist(), rows.content.tolist()))
    ids, cells = _shown_rows(model, rows.serial)
    if len(drawn):
        first_left = np.append(times[order], np.inf)[len(drawn)]
        note_draw(model, Draw(tickets, ids, pool.serial, appeal * first_left))
    labels = model.classes.as_array()
    return {
        "id": ids,
        "given": labels[rows.label].tolist(),
        "suggested": labels[suggested[drawn]].tolist(),
        "reviewed": [None] * len(drawn),
        **{f"row.{name}" if fold(name) in OWN_COLUMNS else name: column for name, column in cells.items()},
        "ticket": tickets,
    }


def _pool(model: Model) -> Array:
    """The ledger's entries that a sheet is drawn from: the latest whose cells the history holds."""
    size = model.settings.pool_rows
    latest = np.arange(len(model.ledger))[-MOST_TICKETS:]
    entries = latest[model.history.holds(model.ledger.entries.serial[latest])]
    if not size or not len(entries):
        is_off = not size or not model.settings.history_limit.rows
        raise InputError(
            "The model keeps no rows to review. It keeps those that it learns from now on"
            + (", once --review-pool and --history (review_pool and history in Python) are above 0." if is_off else ".")
        )
    return entries[-size:]


def _shown_rows(model: Model, wanted: Array) -> tuple[list[str], dict[str, list[str | None]]]:
    """The ids of the rows with these serials, and their input cells as text. A row without an id shows its serial."""
    kinds = model.encoder.kinds
    names = [name for name, kind in kinds.items() if kind not in ("vector", "sparse")][:MOST_COLUMNS]
    places = {serial: place for place, serial in enumerate(wanted.tolist())}
    ids = list(map(str, places))
    cells: dict[str, list[str | None]] = {name: [None] * len(wanted) for name in names}
    for table in model.history.find(wanted):
        own = [places[serial] for serial in serials(table).tolist()]
        for place, name in zip(own, table.own_ids or (), strict=False):
            ids[place] = name or ids[place]
        inputs = _inputs(model, table)
        for name in filter(inputs.find, names):
            column = inputs.column(name)
            texts = map(_picture_name, column.to_list()) if kinds[name] == "image" else spelt(column).to_list()
            for place, text in zip(own, texts, strict=True):
                cells[name][place] = text and text[:CELL_LENGTH]
    return ids, cells


def _inputs(model: Model, table: Table) -> Table:
    return aligned(model.inputs(table), model.encoder.kinds, model.encoder.columns)


def _picture_name(item: Any) -> str | None:
    if item is None:
        return None
    return str(item) if isinstance(item, str | Path) else "(a picture without a file)"


def picture(model: Model, ticket: str, column: str) -> bytes | None:
    """A drawn row's image, as a JPEG."""
    if model.encoder.kinds.get(column) != "image" or ticket not in model.monitor.reviews.tickets:
        return None
    for table in model.history.find(np.array([serial_of(ticket)])):
        inputs = _inputs(model, table)
        small = inputs.find(column) and thumbnail(inputs.column(column).to_list()[0], SHOWN_SIDE)
        return base64.b64decode(small) if small else None
    return None


def drawn_labels(model: Model) -> dict[str, tuple[Any, Any]]:
    """By ticket, for the rows that a sheet can still bring back: the label that stands, and the one suggested."""
    reviews = model.monitor.reviews
    tickets = list(reviews.tickets)
    places = reviews.find(model.monitor.positions(np.array(list(map(serial_of, tickets)), np.int64)))
    asked = reviews.asked.take(places[places >= 0])
    if not len(asked.position):
        return {}
    entries = model.ledger.at(asked.position)
    standing = np.where(entries >= 0, model.ledger.entries.label[entries], reviews.standing(asked.position)[0])
    suggested = model.assessment.suspicion(asked.scores, asked.given)[0]
    labels = model.classes.labels
    pairs = [(labels[now], labels[likely]) for now, likely in zip(standing.tolist(), suggested.tolist(), strict=True)]
    return dict(zip(compress(tickets, places >= 0), pairs, strict=True))


def _cells(table: Table, name: str) -> list[str | None]:
    cells = table.labels(name, "column") if table.find(name) else [None] * len(table)
    return [None if cell is None else canonical(cell) for cell in cells]


def is_sheet(model: Model, table: Table) -> bool:
    """By its tickets. One that has lost them is known by its other columns, or else by its ids."""
    if any(cell and TICKET.fullmatch(cell) for cell in _cells(table, "ticket")):
        return True
    drawn = model.monitor.reviews.tickets
    if not (drawn and table.find("reviewed") and table.find("id")) or table.find("flagged"):
        return False
    ids = set(map(canonical, drawn.values()))
    return bool(table.find("given") and table.find("suggested")) or ids.issuperset(_cells(table, "id"))


def sheet_answers(model: Model, table: Table, column: str) -> tuple[list[int], list[Any]]:
    """The serials of the rows whose cell in `column` is filled, and those cells."""
    labels = model.classes.stated(table.labels(column, "column"), table.source)
    filled = [row for row, label in enumerate(labels) if label is not None]
    if not filled:
        warn(f"{table.source}: no cell of the column {quote(column)} is filled, so there is nothing to take back.")
    found = _drawn_serials(model, table, filled)
    labels = [labels[row] for row in filled]
    y = model.classes.find(labels)
    if (y < 0).any():
        place = int(y.argmin())
        remedy = alternatives(str(labels[place]), map(str, model.classes.labels))
        raise InputError(
            f"{table.where(filled[place])}: the model has no class {quote(labels[place])}. {remedy} Nothing was "
            "changed. If it is a new class, first add it with classes --add (add_class in Python)."
        )
    return found, [model.classes.labels[index] for index in y.tolist()]


def _drawn_serials(model: Model, table: Table, filled: list[int]) -> list[int]:
    drawn = {own: canonical(name) for own, name in model.monitor.reviews.tickets.items()}
    by_id: dict[str | None, str | None] = {}  # None for an id that several rows have
    for own, known in drawn.items():
        by_id[known] = None if known in by_id else own
    tickets = _cells(table, "ticket")
    ids = _cells(table, "id")
    found = []
    for row in filled:
        name = ids[row]
        place = table.where(row)
        if tickets[row] and tickets[row] not in drawn:
            raise InputError(
                f"{place}: this model has not drawn the row with the ticket {quote(tickets[row])}. The sheet is from "
                f"another model, or its draw was rolled back or lies over {MOST_TICKETS:,} drawn rows back. Nothing "
                "was changed."
            )
        key = tickets[row] or by_id.get(name)
        if key is None and name in by_id:
            raise InputError(f"{place}: several drawn rows have the id {quote(name)}. Keep the column ticket.")
        if key is None or (name and drawn[key] and not _is_same_id(name, drawn[key])):  # a forgotten row has no id
            hint = f" Its ticket belongs to the id {quote(drawn[key])}." if key else ""
            raise InputError(
                f"{place}: the id {quote(name or '')} is not that of the drawn row.{hint} Nothing was changed."
            )
        found.append(serial_of(key))
    return found


def _is_same_id(typed: str, kept: str) -> bool:
    """A spreadsheet drops a number's leading zeros, and rounds a long one."""
    with suppress(ValueError):
        is_rounded = "e" in typed.lower() or len(kept) > 15
        return math.isclose(float(typed.replace(",", ".")), float(kept), rel_tol=0.01 * is_rounded) or typed == kept
    return typed == kept

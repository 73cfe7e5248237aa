"""Drawing rows for a reviewer, and taking the sheet back."""

import base64
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded, Sparse
from driftsieve.core.errors import InputError, alternatives, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.core.random import random_stream
from driftsieve.data.escaping import from_text
from driftsieve.data.table import Table, fold
from driftsieve.model.model import Model
from driftsieve.model.pooling import PICTURE
from driftsieve.monitor.pool import MOST_ROWS, Pool
from driftsieve.monitor.suspects import thumbnail
from driftsieve.review.correction import Corrected, revise

BY_DOUBT = 0.5
"""The share of a draw that goes by doubt. The rest is uniform, so that every row has a fair chance."""
OWN_COLUMNS = ("id", "given", "suggested", "reviewed", "ticket")
SHOWN_SIDE = 640
_TICKET = re.compile(r"t\d+x[0-9a-f]{8}")


def _tickets(pool: Pool) -> list[str]:
    """Names that no spreadsheet takes for a number or a date, and that no other model's rows have."""
    rows = zip(pool.rows.position.tolist(), pool.rows.content.tolist(), strict=True)
    return [f"t{position}x{content % 2**32:08x}" for position, content in rows]


def drawn_tickets(model: Model) -> set[str]:
    """Of the rows that a sheet can still bring back."""
    return set(_tickets(model.monitor.drawn))


def draw(model: Model, count: int, seed: int | None = None) -> dict[str, list[Any]]:
    """The columns of a sheet of up to `count` rows that were never drawn or reviewed, in random order.

    Each row waits for an exponential time whose rate is its appeal, and the first to arrive are drawn. So a row that
    has been exposed to rate × time e, over all draws, has had the chance 1 − exp(−e).
    """
    model.require_writable()
    monitor, ledger = model.monitor, model.ledger.entries
    pool, reviews = monitor.pool, monitor.reviews
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_ROWS:
        raise InputError(f"A sheet has from 1 to {MOST_ROWS:,} rows, not {quote(count)}.")
    if not len(pool):
        raise InputError(
            "The model keeps no rows to review. It keeps those that it learns from now on"
            + (", once --review-pool (review_pool in Python) is above 0." if not model.settings.pool_rows else ".")
        )
    rows = np.flatnonzero((entries := model.ledger.at(pool.rows.position)) >= 0)
    entries = entries[rows]
    suggested, wrong = model.suspicion()(ledger.scores[entries], ledger.given[entries])
    doubt = np.sqrt(wrong * (1 - wrong)) + 1e-9
    appeal = 1 - BY_DOUBT + BY_DOUBT * doubt * len(doubt) / doubt.sum(initial=1e-9)
    rng = random_stream(model.settings.seed if seed is None else seed, "review", reviews.draws)
    is_open = (reviews.find(ledger.position[entries]) < 0) & ~ledger.trusted[entries]
    times = np.where(is_open, rng.exponential(size=len(rows)) / appeal, np.inf)
    order = np.argsort(times)
    drawn = rng.permutation(order[: min(count, is_open.sum())])
    if len(drawn) < count:
        warn(f"Only {len(drawn):,} of the rows that the model keeps had not been drawn before. Learn more rows first.")
    if len(drawn):
        pool.expose(rows, appeal * np.append(times[order], np.inf)[len(drawn)])
        reviews.ask(ledger.take(entries[drawn]), monitor.disagreement)
        reviews.note_chances(pool.rows.position, 1 - np.exp(-pool.rows.exposure))
        monitor.drawn.add(*pool.take(rows[drawn]), MOST_ROWS)
    return _sheet(model, rows[drawn], ledger.label[entries[drawn]], suggested[drawn])


def _sheet(model: Model, rows: Array, given: Array, suggested: Array) -> dict[str, list[Any]]:
    pool, labels = model.monitor.pool, model.classes.as_array()
    cells, tickets = pool.take(rows)[1].to_dict(as_series=False), _tickets(pool)
    sheet = {"id": cells.pop(""), "given": labels[given].tolist(), "suggested": labels[suggested].tolist()}
    sheet["reviewed"] = [None] * len(rows)
    for name, column in cells.items():
        if model.encoder.kinds.get(name) == "image":
            column = ["(a picture without a file)" if cell and cell.startswith(PICTURE) else cell for cell in column]
        sheet[f"row.{name}" if fold(name) in OWN_COLUMNS else name] = column
    return sheet | {"ticket": [tickets[row] for row in rows.tolist()]}


def picture(model: Model, ticket: str, column: str) -> bytes | None:
    """A drawn row's image, as a JPEG."""
    drawn, is_image = model.monitor.drawn, model.encoder.kinds.get(column) == "image"
    if not is_image or ticket not in (tickets := _tickets(drawn)) or column not in (cells := drawn.cells()).columns:
        return None
    cell = cells[column][tickets.index(ticket)]
    small = cell and (cell.removeprefix(PICTURE) if cell.startswith(PICTURE) else thumbnail(Path(cell), SHOWN_SIDE))
    return base64.b64decode(small) if small else None


def _cells(table: Table, name: str) -> list[str | None]:
    cells = table.labels(name, "column") if table.find(name) else [None] * len(table)
    return [None if cell is None else canonical(from_text(str(cell))) for cell in cells]


def is_sheet(model: Model, table: Table) -> bool:
    """By its tickets. One that has lost them is known by its other columns, or else by its ids."""
    if table.find("ticket") and any(cell and _TICKET.fullmatch(cell) for cell in _cells(table, "ticket")):
        return True
    if not (table.find("reviewed") and table.find("id")) or table.find("flagged") or not len(model.monitor.drawn):
        return False
    ids = set(map(canonical, model.monitor.drawn.ids))
    return bool(table.find("given") and table.find("suggested")) or ids.issuperset(_cells(table, "id"))


def _is_same_id(typed: str, kept: str) -> bool:
    """A spreadsheet drops a number's leading zeros, and rounds a long one."""
    with suppress(ValueError):
        is_rounded = "e" in typed.lower() or len(kept) > 15
        return math.isclose(float(typed.replace(",", ".")), float(kept), rel_tol=0.01 * is_rounded) or typed == kept
    return typed == kept


def _drawn_rows(model: Model, table: Table, filled: list[int]) -> Array:
    """Where the model keeps these rows of the sheet."""
    drawn, tickets, ids = model.monitor.drawn, _cells(table, "ticket"), _cells(table, "id")
    kept, by_ticket = list(map(canonical, drawn.ids)), {name: row for row, name in enumerate(_tickets(drawn))}
    by_id, found = dict[str | None, int](), []
    for row, known in enumerate(kept):
        by_id[known] = -1 if known in by_id else row
    for row in filled:
        ticket, name, place = tickets[row], ids[row], table.where(row)
        if ticket and ticket not in by_ticket:
            raise InputError(
                f"{place}: this model has not drawn the row with the ticket {quote(ticket)}. The sheet is from another "
                f"model, or its draw was rolled back or lies over {MOST_ROWS:,} drawn rows back. Nothing was changed."
            )
        found.append(own := by_ticket[ticket] if ticket else by_id.get(name, -1))
        if own < 0 and name in by_id:
            raise InputError(f"{place}: several drawn rows have the id {quote(name)}. Keep the column ticket.")
        if own < 0 or (name and not _is_same_id(name, kept[own])):
            hint = f" Its ticket belongs to the id {quote(kept[own])}." if ticket else ""
            raise InputError(
                f"{place}: the id {quote(name or '')} is not that of the drawn row.{hint} Nothing was changed."
            )
    return np.array(found, np.int64)


def take_back(model: Model, table: Table, column: str, outcome: Corrected) -> None:
    """Trust the labels in the filled cells of `column`."""
    labels = unescaped_cells(table, column)
    if not (filled := [row for row, label in enumerate(labels) if label is not None]):
        warn(f"{table.source}: no cell of the column {quote(column)} is filled, so there is nothing to take back.")
        return
    rows, y = _drawn_rows(model, table, filled), model.classes.find([labels[row] for row in filled], any_case=True)
    if (y < 0).any():
        label, names = labels[row := filled[int(y.argmin())]], list(map(str, model.classes.labels))
        raise InputError(
            f"{table.where(row)}: the model has no class {quote(label)}. {alternatives(str(label), names)} Nothing was "
            "changed. If it is a new class, first add it with classes --add (add_class in Python)."
        )
    kept = model.monitor.drawn.rows
    x = kept.x[rows]
    if model.encoder.space.is_vector:
        x = np.pad(x, ((0, 0), (0, model.encoder.space.width - x.shape[1])))
    revise(model, kept.position[rows], Encoded(x, Sparse(kept.codes[rows].astype(np.int64))), y, outcome)


def unescaped_cells(table: Table, name: str) -> list[Any]:
    """A column of a file that we wrote, without the apostrophes that keep a spreadsheet from running its cells."""
    return [from_text(cell) if isinstance(cell, str) else cell for cell in table.labels(name, "column")]

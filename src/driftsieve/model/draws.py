"""Noting which rows were drawn for review, and with what chances."""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.history.entries import Change
from driftsieve.model.model import Model
from driftsieve.model.recording import recording
from driftsieve.monitor.reviews import serial_of
from driftsieve.store.packing import Blob, pack

MOST_EXPOSURE = 100.0
"""A row that has had so much was certain to be drawn."""


class Draw(NamedTuple):
    tickets: list[str]
    ids: list[str]
    """Of the drawn rows."""
    serials: Array
    exposure: Array
    """For all rows that took part: see `review.sheet.draw`."""


def note_draw(model: Model, draw: Draw) -> None:
    """A row that has been forgotten since keeps its ticket, so that the rest of its sheet stays valid."""
    ledger = model.ledger
    reviews = model.monitor.reviews
    with recording(model) as recorded:
        entries = ledger.with_serials(draw.serials)
        exposure = draw.exposure[entries >= 0]
        took_part = draw.serials[entries >= 0]
        entries = entries[entries >= 0]
        ledger.amend(entries, exposure=(ledger.entries.exposure[entries] + exposure).clip(max=MOST_EXPOSURE))

        drawn = ledger.with_serials(np.array(list(map(serial_of, draw.tickets)), np.int64))
        ids = [name if entry >= 0 else "" for name, entry in zip(draw.ids, drawn.tolist(), strict=True)]
        reviews.ask(ledger.entries.take(drawn[drawn >= 0]), model.monitor.disagreement)
        reviews.note_draw(ledger.entries.position[entries], 1 - np.exp(-ledger.entries.exposure[entries]))
        reviews.add_tickets(dict(zip(draw.tickets, ids, strict=True)))
        recorded.append(Change("draw", blob=Blob.of(pack(Draw(draw.tickets, ids, took_part, exposure)))))

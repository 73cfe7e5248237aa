"""The rows that were put before a reviewer, and the verdicts."""

import re
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import State, Stateful
from driftsieve.monitor.ledger import Entries, places_of

MOST_ROWS = 20_000
MOST_SCORES = 2_000_000
MOST_TICKETS = 10_000
TICKET = re.compile(r"t(\d{1,18})x[0-9a-f]{8}")


def ticket(serial: int, content: int) -> str:
    """A name for a drawn row that no spreadsheet takes for a number or a date, and that no other model's row has."""
    return f"t{serial}x{content % 2**32:08x}"


def serial_of(ticket: str) -> int:
    return int(ticket[1:].partition("x")[0])


class Asked(NamedTuple):
    """The first five are as in the ledger, which a row may leave before its verdict comes."""

    position: Array = np.zeros(0, np.int64)
    serial: Array = np.zeros(0, np.int64)
    given: Array = np.zeros(0, np.int32)
    guess: Array = np.zeros(0, np.int32)
    scores: Array = np.zeros((0, 0), np.float32)
    chance: Array = np.zeros(0)
    """Of being drawn. It is NaN for a row that the user picked."""
    disagreement: Array = np.zeros(0)
    """That of all recent rows at the time."""
    truth: Array = np.zeros(0, np.int32)
    """The reviewed class, or -1 so far."""

    def take(self, rows: Array | slice) -> "Asked":
        return Asked(*(column[rows] for column in self))


class Reviews(Stateful):
    saved = ("total", "draws", "tickets")
    shared = ("tickets",)

    def __init__(self) -> None:
        self.asked = Asked()  # only ever replaced
        self.total = 0  # all rows that were ever reviewed
        self.draws = 0
        self.tickets: dict[str, str] = {}  # of the rows that a sheet can bring back, with the id that it shows

    def state(self) -> State:
        return super().state() | {"asked": {name: column.copy() for name, column in self.asked._asdict().items()}}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.asked = Asked(**state["asked"])

    def grow(self, n_classes: int, space: Space) -> None:
        self.asked = self.asked._replace(scores=widen(self.asked.scores, n_classes))

    def remap_classes(self, mapping: ClassMap) -> None:
        own = self.asked
        given, guess, truth = map(mapping.labels, (own.given, own.guess, own.truth))
        kept = (given >= 0) & ((truth >= 0) | (own.truth < 0))
        self.asked = own._replace(given=given, guess=guess, truth=truth, scores=mapping.shares(own.scores)).take(kept)

    def find(self, positions: Array) -> Array:
        return places_of(positions, self.asked.position)

    def standing(self, positions: Array) -> tuple[Array, Array]:
        """Each row's label, or -1 for a row that is not kept, and whether it is a verdict."""
        truth, given = (np.append(own, -1)[self.find(positions)] for own in (self.asked.truth, self.asked.given))
        return np.where(truth >= 0, truth, given), truth >= 0

    def ask(self, rows: Entries, disagreement: float) -> None:
        """They count as picked until they have chances."""
        unknown = (np.full(len(rows.given), value) for value in (np.nan, disagreement, -1))
        new = Asked(rows.position, rows.serial, rows.given, rows.guess, rows.scores, *unknown)
        both = (np.concatenate([old, more.astype(old.dtype)]) for old, more in zip(self.asked, new, strict=True))
        self.asked = Asked(*both).take(slice(-min(MOST_ROWS, MOST_SCORES // new.scores.shape[1]), None))

    def note_draw(self, positions: Array, chances: Array) -> None:
        """The chances of all rows that took part in it. A row that was picked stays so."""
        chance, rows = self.asked.chance.copy(), self.find(positions)
        is_drawn = np.append(~np.isnan(chance) | (self.asked.truth < 0), False)[rows]
        chance[rows[is_drawn]] = chances[is_drawn]
        self.asked = self.asked._replace(chance=chance)
        self.draws += 1

    def add_tickets(self, ids: dict[str, str]) -> None:
        self.tickets = dict([*(self.tickets | ids).items()][-MOST_TICKETS:])

    def answer(self, positions: Array, labels: Array) -> None:
        truth, rows = self.asked.truth.copy(), self.find(positions)
        truth[rows[rows >= 0]] = labels[rows >= 0]
        self.asked = self.asked._replace(truth=truth)

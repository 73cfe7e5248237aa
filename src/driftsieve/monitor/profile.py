"""What each input column has lately been like, and whether new rows are like that."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from driftsieve.core.arrays import Array, chunks, widen
from driftsieve.core.state import State, Stateful
from driftsieve.monitor.alerts import Alert
from driftsieve.monitor.categories import CategoryProfile
from driftsieve.monitor.links import lost_links
from driftsieve.monitor.numbers import NumberProfile
from driftsieve.monitor.pictures import Picture, picture
from driftsieve.monitor.readings import Readings, even_sample
from driftsieve.monitor.tracker import BLOCK_ROWS

FIRST_BLOCKS = 4
"""The first timestep is cut into so many blocks, so that a model of one batch knows something of how columns move.

Their levels are dropped once as many whole blocks have followed, since no whole file is like a piece of a sorted one.
"""
SAMPLED_ROWS = 2000
"""The most rows of a timestep that are looked at, other than to count gaps."""
KEPT_CELLS, KEPT_ROWS = 200_000, (2 * BLOCK_ROWS, 2000)
"""The most cells of the latest rows that are kept, and the bounds on the number of those rows."""
PICTURED_COLUMNS = 10


class Profile(Stateful):
    """A block is a timestep, or as many small ones as make `BLOCK_ROWS` rows."""

    saved = ("numbers", "categories", "waiting", "pieces", "counted", "gaps", "pictures")
    shared = ("counted", "gaps", "pictures")

    def __init__(self) -> None:
        self.numbers, self.categories = NumberProfile(), CategoryProfile()
        self.latest = Readings(np.zeros((0, 0)), np.zeros((0, 0), object), [], [], [])  # only ever replaced
        self.waiting = 0  # of the latest rows, those that are in no block yet
        self.pieces = 0  # the blocks of the first timestep that are still held
        self.counted = 0  # the rows that `gaps` counts the empty cells of
        self.gaps: dict[str, int] = {}
        self.pictures: dict[str, Picture] = {}  # of each column's last alert

    def state(self) -> State:
        latest = self.latest
        stored = vars(latest) | {"categories": latest.categories.tolist()}
        return super().state() | {"latest": stored}

    def restore(self, state: State) -> None:
        super().restore(state)
        stored = state["latest"]
        shape = len(stored["categories"]), stored["numbers"].shape[1]
        self.latest = Readings(**stored | {"categories": np.array(stored["categories"], object).reshape(shape)})

    @property
    def is_empty(self) -> bool:
        return not (len(self.numbers.past) or len(self.categories.past))

    def judge(self, readings: Readings, with_links: bool = True) -> list[Alert]:
        """What is unusual about these rows, the worst first. It changes nothing.

        Looking `with_links` between columns costs far more than the rest.
        """
        profile = self
        if self.is_empty and self.waiting:  # a few rows are better than none
            (profile := self.copy())._add_block(self.latest, self.latest[:0])
        found = profile.numbers.judge(readings, self.latest).alerts if readings.number_names else []
        found += profile.categories.judge(readings).alerts if readings.category_names else []
        if with_links:
            worth = widen(self.categories.worth, len(readings.categories), 0, 1.0)
            found += lost_links(self.latest, readings, {alert["column"] for alert in found}, worth)
        return _distinct(found)

    def add(self, step: int, readings: Readings) -> list[Alert] | None:
        """Take a timestep's rows. Returns what is unusual about them, or None while a block is still filling."""
        self._count(len(readings), readings.gaps())
        block, before = readings[even_sample(len(readings), SAMPLED_ROWS)], self.latest
        both = block.after(before)
        room = min(max(KEPT_CELLS // (len(both.numbers) + len(both.categories)), KEPT_ROWS[0]), KEPT_ROWS[1])
        self.latest, self.waiting = both[-room:], self.waiting + len(block)
        if self.waiting < BLOCK_ROWS:
            return None
        block, before, self.waiting = both[-self.waiting :], both[: -self.waiting], 0
        if self.is_empty:
            for rows in chunks(len(block), -(-len(block) // min(FIRST_BLOCKS, len(block) // BLOCK_ROWS))):
                self._add_block(block[rows], block[: rows.start])
                self.pieces += 1
            self.categories.note_runs(self.latest)
            return []
        found = _distinct(self._add_block(block, before))
        if self.pieces and max(len(self.numbers.past), len(self.categories.past)) == self.pieces + FIRST_BLOCKS:
            self.pieces = 0
            for past in (self.numbers.past, self.categories.past):
                past.keep_latest(FIRST_BLOCKS)
        self.categories.note_runs(self.latest)
        for name in filter(None, (alert["column"] for alert in found[:PICTURED_COLUMNS])):
            messages = [alert["message"] for alert in found if alert["column"] == name]
            if drawn := picture(name, before, block, step, messages):
                self.pictures = self.pictures | {name: drawn}
        return found

    def _add_block(self, readings: Readings, before: Readings) -> list[Alert]:
        found = []
        if readings.number_names:
            self.numbers.add(numbers := self.numbers.judge(readings, before))
            found += numbers.alerts
        if readings.category_names:
            self.categories.add(categories := self.categories.judge(readings))
            found += categories.alerts
        return found

    def count_blank(self, rows: int, names: Iterable[str]) -> None:
        """Rows in which all these columns were empty."""
        self._count(rows, dict.fromkeys(names, rows) if rows else {})

    def _count(self, rows: int, gaps: dict[str, int]) -> None:
        self.counted += rows
        if gaps:
            self.gaps = dict(Counter(self.gaps) + Counter(gaps))

    def sample(self, size: int) -> dict[str, Array]:
        """Some of the latest rows, by column. Images and texts are left out."""
        return self.latest[even_sample(len(self.latest), size)].columns()


def _distinct(alerts: list[Alert]) -> list[Alert]:
    """The worst of each kind for each column, since a column of images or texts is watched in many directions."""
    worst: dict[tuple[str | None, str], Alert] = {}
    for alert in sorted(alerts, key=lambda alert: -alert["severity"]):
        worst.setdefault((alert["column"], alert["kind"]), alert)
    return list(worst.values())

"""The profile of columns of categories."""

from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.errors import listing, quote
from driftsieve.core.state import State, Stateful
from driftsieve.monitor.alerts import Alert, alert
from driftsieve.monitor.columns import (
    FULL,
    GAPS,
    LEAST_EXPECTED,
    LEAST_SHARE,
    VARIETY,
    empty_or_constant,
    gaps_alert,
    independence,
    share,
)
from driftsieve.monitor.movement import Movement, Reading, Verdict, angle
from driftsieve.monitor.readings import Readings

UNSEEN, RARITY, MIX = 2, 3, 4
"""After `GAPS` and `VARIETY`: the share of cells whose value is unknown, the mean of −log(how common each known cell's
value has been), and the shares of the `FOLLOWED` commonest values."""
FOLLOWED = 12
LEAST_RARITY, LEAST_MIX = 0.04, 0.08
"""The least changes that count, as a log and as an angle: a share that goes from 50% to 58%."""
LEAST_NAMED = 0.02
"""Whole percents might not show a smaller move of a value's share."""
KNOWN_VALUES, KNOWN_IN_A_COLUMN = 100_000, (64, 10_000)
"""The most values that are remembered, of all columns together, and the bounds for one. The rarest go first."""


class Block(NamedTuple):
    reading: Reading
    verdict: Verdict
    counts: list[Counter[str]]
    """Of each column's values, without its gaps."""
    known: list[Array]
    """How often each of those values had been seen before."""
    alerts: list[Alert]


class CategoryProfile(Stateful):
    saved = ("past", "followed", "totals", "worth")

    def __init__(self) -> None:
        self.past = Movement(5, FOLLOWED)
        self.followed: list[list[str]] = []
        self.totals: list[int] = []  # the cells that each column's counts are of
        self.seen: list[dict[str, int]] = []
        self.worth: Array = np.zeros(0)  # each column's recent `independence`; only ever replaced

    def state(self) -> State:
        counts = [np.fromiter(seen.values(), np.int64, len(seen)) for seen in self.seen]
        return super().state() | {
            "values": [list(seen) for seen in self.seen],
            "counts": np.concatenate([np.zeros(0, np.int64), *counts]),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        counts = iter(state["counts"].tolist())
        self.seen = [dict(zip(values, counts, strict=False)) for values in state["values"]]

    def copy(self) -> "CategoryProfile":
        twin = CategoryProfile()
        twin.past, twin.followed, twin.totals = self.past.copy(), list(self.followed), list(self.totals)
        twin.seen, twin.worth = [seen.copy() for seen in self.seen], self.worth
        return twin

    def judge(self, readings: Readings) -> Block:
        """It changes nothing."""
        past, n, rows = self.past.copy(), len(readings.categories), len(readings)
        past.widen(n)
        counts, known = [Counter(values) for values in readings.categories.tolist()], []
        level, sums = np.zeros((n, 5, FOLLOWED)), np.zeros((6, n))
        for column, count in enumerate(counts):
            is_old = column < len(self.seen) and self.totals[column] > 0
            gaps, cells = count.pop("", 0), np.fromiter(count.values(), float, len(count))
            seen = self.seen[column] if is_old else {}
            known.append(before := np.fromiter(map(seen.get, count, repeat(0)), float, len(count)))
            rarity = np.log((self.totals[column] if is_old else np.nan) / np.maximum(before, 1)) * (before > 0)
            unseen = cells @ (before == 0) if is_old else np.nan
            sums[:5, column] = gaps, cells.max(initial=0), unseen, cells @ rarity, cells @ rarity**2
            followed = self.followed[column] if is_old else _commonest(count)
            level[column, MIX, : len(followed)] = [count[value] for value in followed]
        with np.errstate(all="ignore"):
            present, familiar = rows - sums[0], rows - sums[0] - sums[2]
            level[:, MIX] = angle(level[:, MIX] / present[:, None])
            level[:, :RARITY, 0] = angle(np.array([sums[0] / rows, 1 - sums[1] / present, sums[2] / present])).T
            level[:, RARITY, 0] = mean = sums[3] / familiar
            error, least = np.repeat(0.5 / np.sqrt(present)[:, None], 5, 1), np.full((n, 5), LEAST_SHARE)
            error[:, GAPS], least[:, RARITY], least[:, MIX] = 0.5 * rows**-0.5, LEAST_RARITY, LEAST_MIX
            error[:, RARITY] = np.sqrt(np.maximum(sums[4] / familiar - mean**2, 0.02) / familiar)
            error[:, RARITY:] /= np.sqrt(widen(self.worth, n, 0, 1.0))[:, None]
            reading = Reading(level, error, least, rows)
            block = Block(reading, past.judge(reading), counts, known, [])
            block.alerts.extend(self._alerts(readings.category_names, past, block))
        return block

    def _alerts(self, names: list[str], past: Movement, block: Block) -> Iterator[Alert]:
        """At most one for a column's gaps and one for its values."""
        reading, constant, severity = block.reading, {}, block.verdict.severity.copy()
        for column, measure, excess in empty_or_constant(past, reading, widen(self.worth, len(names), 0, 1.0)):
            if measure == GAPS:
                severity[column, GAPS] = max(excess, severity[column, GAPS], 1.01)
            else:
                constant[column] = excess
        if len(past) and (unknown := reading.level[:, UNSEEN, 0] == FULL).any():  # however many are usually new
            usually_known = np.cos(past.levels[-1, :, UNSEEN, 0]) ** 2 * np.cos(reading.level[:, GAPS, 0]) ** 2
            excess = unknown * usually_known * min(reading.rows, past.rows[-1]) / (3 * LEAST_EXPECTED)
            severity[:, UNSEEN] = np.fmax(severity[:, UNSEEN], excess)
        for column in sorted({*np.flatnonzero(severity.max(1) > 1).tolist(), *constant}):
            name, now, own, count = names[column], reading.level[column], severity[column], block.counts[column]
            if own[GAPS] > 1:
                yield gaps_alert(name, past, reading, column, own[GAPS])
            for measure in (UNSEEN, RARITY):  # these fall as the model gets to know a column
                own[measure] *= own[measure] > 0 and now[measure, 0] > past.usual(column, measure)[0]
            # Until a second block, it is not known how many values are usually new. Those seen once are the estimate.
            if column < len(self.seen) and self.totals[column] and np.isnan(past.levels[:, column, UNSEEN, 0]).all():
                usual = angle(np.array(sum(n == 1 for n in self.seen[column].values()) / self.totals[column]))
                own[UNSEEN] = (now[UNSEEN, 0] - usual) / max(3 * LEAST_SHARE, 6 * reading.error[column, UNSEEN])
            elif own[UNSEEN] > 1:
                usual = past.usual(column, UNSEEN)[0]
            worst = np.fmax.reduce(own[1:])
            if column in constant:
                differed = share(past.usual(column, VARIETY)[0])
                text = f"every cell is {quote(next(iter(count)))}, where {differed:.0%} used to differ"
                yield alert(name, "constant", text, max(constant[column], worst))
            elif own[UNSEEN] > 1:
                new = listing((value for value, _ in count.most_common() if value not in self.seen[column]), 3)
                text = f"{share(now[UNSEEN, 0]):.0%} of cells hold unseen values ({new}), was {share(usual):.0%}"
                yield alert(name, "unseen", text, worst)
            elif worst > 1:
                yield alert(name, "mix", self._mix_change(column, past, count, own[RARITY] > 1), worst)

    def _mix_change(self, column: int, past: Movement, count: Counter[str], are_rarer: bool) -> str:
        before = {value: self.seen[column].get(value, 0) / self.totals[column] for value in _commonest(count)}
        before |= dict(zip(self.followed[column], map(share, past.usual(column, MIX)), strict=False))
        cells = count.total()
        value = max(before, key=lambda value: abs(count[value] / cells - before[value]))
        is_slight = abs(count[value] / cells - before[value]) < LEAST_NAMED
        if is_slight and are_rarer:
            return "values that used to be rare have become commoner"
        form = ".1%" if is_slight else ".0%"
        return f"{quote(value)} is {count[value] / cells:{form}} of cells, was {before[value]:{form}}"

    def add(self, block: Block) -> None:
        n = len(block.counts)
        self.past.widen(n)
        self.past.add(block.reading, block.verdict)
        room = int(np.clip(KNOWN_VALUES // n, *KNOWN_IN_A_COLUMN))
        for column, (count, known) in enumerate(zip(block.counts, block.known, strict=True)):
            if column == len(self.seen):
                self.seen, self.followed, self.totals = [*self.seen, {}], [*self.followed, []], [*self.totals, 0]
            cells = np.fromiter(count.values(), np.int64, len(count))
            self.seen[column].update(zip(count, (cells + known.astype(np.int64)).tolist(), strict=True))
            self.totals[column] += int(cells.sum())
            self._follow(column, count, cells)
            if len(self.seen[column]) > room:
                self.seen[column] = dict(Counter(self.seen[column]).most_common(room * 3 // 4))

    def note_runs(self, latest: Readings) -> None:
        """Runs count only where the mix moves from block to block too, which it does not in files that are sorted."""
        if not latest.category_names:
            return
        steps = np.nan_to_num(np.abs(np.diff(self.past.levels[:, :, MIX], axis=0))).max(2, initial=0)
        moves = np.median(steps, axis=0) > LEAST_MIX if len(steps) else np.ones(len(latest.categories), bool)
        self.worth = np.array(
            [independence(own) if moving else 1.0 for own, moving in zip(latest.categories, moves, strict=True)]
        )

    def _follow(self, column: int, count: Counter[str], cells: Array) -> None:
        """Follow the values that have become common, in free places or those of values that have become rare."""
        followed, levels = self.followed[column], self.past.levels  # `add` has just replaced it, so it is not shared
        if len(followed) == FOLLOWED:
            lately = np.fmax.reduce(levels[:, column, MIX], axis=0)
            common = np.flatnonzero(angle(cells / max(cells.sum(), 1)) > lately.min() + LEAST_SHARE / 2)
            values = list(count) if len(common) else []
            newcomers = [values[at] for at in common if values[at] not in followed]
            places = np.argsort(lately, kind="stable")[:1].tolist()
        else:
            newcomers = [value for value in _commonest(count) if value not in followed]
            places = list(range(len(followed), FOLLOWED))
        if newcomers:
            self.followed[column] = followed = list(followed)
            cells_before = max(self.totals[column] - count.total(), 1)
            for place, value in zip(places, newcomers, strict=False):
                followed[place : place + 1] = [value]
                levels[:, column, MIX, place] = angle(
                    np.array((self.seen[column][value] - count[value]) / cells_before)
                )
                levels[-1, column, MIX, place] = angle(np.array(count[value] / count.total()))


def _commonest(count: Counter[str]) -> list[str]:
    return [value for value, _ in count.most_common(FOLLOWED)]

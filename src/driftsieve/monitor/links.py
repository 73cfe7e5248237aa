"""Noticing categories whose names were mixed up, as when codes are numbered afresh.

The column alone may look as it always did. What gives it away is that its values no longer go with the rest of the row.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import repeat

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.monitor.alerts import Alert, alert
from driftsieve.monitor.readings import Readings

MOST_COLUMNS = 40
"""Of categories, and of numbers, since every pair is tried."""
PARTNER_VALUES = 64
LEAST_ROWS = 100
STRONG = 5.0
"""A link counts if it is so many standard errors above chance, and is lost if it has fallen by as many."""
LEFT = 0.15
"""A column is reported if no more than this share of its links' strength is left."""


def _ranks(values: Array, known: Array, most: int | None = None) -> Array:
    """Each value's place among the `most` commonest of the `known` ones, from 1, or else 0."""
    places = {value: at for at, (value, _) in enumerate(Counter(known.tolist()).most_common(most), 1) if value}
    return np.fromiter(map(places.get, values.tolist(), repeat(0)), np.int64, len(values))


def _bands(values: Array) -> Array:
    """The quarter that each number is in among its own rows, which drift leaves as it is, or 0 for a gap."""
    present = values[~np.isnan(values)]
    edges = np.quantile(present, [0.25, 0.5, 0.75], method="lower") if len(present) else present
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


def _lift(table: Array, own: Array, partner: Array) -> tuple[float, float]:
    """How much better than chance `own` foretells `partner` by the `table`, and the standard error of that."""
    own, partner = own[own > 0], partner[own > 0]
    if len(own) < LEAST_ROWS / 4:
        return np.nan, np.nan
    by_chance = table - (table @ np.bincount(partner, minlength=table.shape[1]) / len(own))[:, None]
    lifts = by_chance[own, partner] - (np.bincount(own, minlength=len(table)) @ by_chance / len(own))[partner]
    return float(lifts.mean()), float(lifts.std() / np.sqrt(len(own)) + 1e-9)


def lost_links(past: Readings, now: Readings, broken: Collection[str | None], worth: Array) -> Iterator[Alert]:
    """Links are found in the older half of the `past` rows, and must have held in both later quarters.

    The columns that are known to be `broken` take no part. `worth` is each column's `independence`.
    """
    if min(len(past) // 2, len(now)) < LEAST_ROWS:
        return
    half, later = len(past) // 2, len(past) * 3 // 4
    parts = past[:half], past[half:later], past[later:], now
    categories = [(at, name) for at, name in enumerate(past.category_names) if name not in broken][:MOST_COLUMNS]
    numbers = [(at, name) for at, name in enumerate(past.number_names) if past.roles[at] == "number"]
    numbers.sort(key=lambda column: -len(np.unique(past.numbers[column[0]])))

    def ranked(at: int, most: int | None = None) -> list[Array]:
        return [_ranks(part.categories[at], parts[0].categories[at], most) for part in parts]

    partners = {name: ranked(at, PARTNER_VALUES) for at, name in categories}
    for at, name in numbers[: MOST_COLUMNS if categories else 0]:
        partners |= {} if name in broken else {name: [_bands(part.numbers[at]) for part in parts]}
    for at, name in categories:
        own, links = ranked(at), {}
        for other, partner in partners.items():
            table = np.zeros((own[0].max() + 1, PARTNER_VALUES + 1))
            np.add.at(table, (own[0], partner[0]), 1)
            table /= table.sum(1, keepdims=True) + 1
            lifts, errors = np.array([_lift(table, own[part], partner[part]) for part in (1, 2)]).T
            before, error = lifts.min(), errors.max() / (2 * worth[at]) ** 0.5
            if other != name and before > STRONG * error:
                lift, later_error = _lift(table, own[3], partner[3])
                links[other] = before / error, lift / before, np.hypot(error, later_error) / before
        if links:
            weights, left, errors = np.array(list(links.values())).T
            kept, fall = np.average(left, weights=weights**2), ((1 - left) / errors).max()
            if kept < LEFT and fall > STRONG * (1 - LEFT):
                other = list(links)[weights.argmax()]
                text = f"its values no longer go with those of {other} as they did, as if their names were mixed up"
                yield alert(
                    name, "recoded", f"{text} ({max(kept, 0):.0%} of the link is left)", fall / (STRONG * (1 - LEFT))
                )

"""The profile of columns of numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import Stateful
from driftsieve.monitor.alerts import Alert, alert, figures
from driftsieve.monitor.columns import GAPS, LEAST_EXPECTED, LEAST_SHARE, VARIETY, empty_or_constant, gaps_alert, share
from driftsieve.monitor.movement import ERRORS, Movement, Reading, Verdict, angle
from driftsieve.monitor.readings import Readings, even_sample

ZEROS, FRACTIONS, CENTRE, SPREAD, SIZE, MEDIAN, MEASURES = range(2, 9)
"""After `GAPS` and `VARIETY`: the shares of zeros and of numbers that are not whole, the mean and the log deviation of
`QUANTILES`, and the mean log size of the cells that are not zero, which shows a change of unit even where most are.
The median is kept only for messages."""
QUANTILES = (np.arange(19) + 1) / 20
SAMPLE = 500
LEAST_SHIFT, LEAST_SPREAD, LEAST_SIZE = 0.4, np.log(1.3), 0.08
"""The least changes that count: of the centre in deviations, and of the two logs."""
SPREAD_VARIETY = 0.25
"""Where fewer cells differ from the median, the quantiles say little of the spread."""
TAIL_SPREAD = 3
"""There the spread is about so many times the distance from the median to the centre."""
SIZE_SPREADS = 0.2
"""The least change of size grows by so many deviations of the log size, which is wide in a column that spans zero."""
LEAST_CELLS, LEAST_SIZE_VARIANCE = 8, 0.06
"""Size is judged from so many cells, and a few equal ones do not make it exact."""
SWAP_DEVIATIONS = 7
"""Two columns are called swapped if their difference has reversed, by so many of its own deviations."""
NEIGHBOURS = 3
"""A swap is sought with so many columns that are next in size. Columns further apart give it away by their shift."""
SPELL = 1 / 8
"""A run of equal cells is a spell if it is this share of a block long, and far longer than chance would make it."""

_JUDGED = {
    "number": (GAPS, ZEROS, FRACTIONS, CENTRE, SPREAD, SIZE),
    "date": (GAPS,),
    "content": (GAPS,),
    "direction": (CENTRE,),
}
_UNJUDGED = {role: np.where(np.isin(np.arange(MEASURES), judged), 0, np.inf) for role, judged in _JUDGED.items()}
"""Added to the least change that counts: infinite for the measures that say nothing of a role."""


class Block(NamedTuple):
    reading: Reading
    verdict: Verdict
    alerts: list[Alert]


class NumberProfile(Stateful):
    saved = ("past",)

    def __init__(self) -> None:
        self.past = Movement(MEASURES)

    def judge(self, readings: Readings, before: Readings) -> Block:
        """`before` holds the latest rows that have been added. It changes nothing."""
        past = self.past.copy()
        past.widen(len(readings.numbers))
        with np.errstate(all="ignore"):
            reading = _measure(readings, past)
            verdict = past.judge(reading)
            return Block(reading, verdict, list(_alerts(readings, before, past, reading, verdict.severity)))

    def add(self, block: Block) -> None:
        self.past.widen(len(block.reading.level))
        self.past.add(block.reading, block.verdict)


def _measure(readings: Readings, past: Movement) -> Reading:
    values = np.sort(readings.numbers[:, even_sample(len(readings), SAMPLE)])
    rows, present = values.shape[1], (values == values).sum(1)
    quantiles = values[np.arange(len(values))[:, None], (present[:, None] * QUANTILES).astype(int)]
    median, centre = quantiles[:, len(QUANTILES) // 2], quantiles.sum(1) / len(QUANTILES)
    spread = np.sqrt(((quantiles - centre[:, None]) ** 2).sum(1) / len(QUANTILES))
    variety = 1 - (values == median[:, None]).sum(1) / present
    logs = np.log(np.abs(values, dtype=np.float32))
    sized = np.isfinite(logs)
    logs[~sized], n_sized = 0, sized.sum(1)
    size = logs.sum(1) / n_sized
    size_spread = np.sqrt(np.maximum(np.einsum("ij,ij->i", logs, logs) / n_sized - size**2, LEAST_SIZE_VARIANCE))

    level, error, least = np.zeros((3, MEASURES, len(values)))
    zeros, fractions = (values == 0).sum(1), (values > np.floor(values)).sum(1)
    level[:CENTRE] = angle(np.array([1 - present / rows, variety, zeros / present, fractions / present]))
    level[CENTRE], level[MEDIAN] = centre, median
    level[SPREAD] = np.where(variety < SPREAD_VARIETY, np.nan, np.log(spread))
    level[SIZE] = np.where(n_sized < LEAST_CELLS, np.nan, size)
    spreads = past.levels[:, :, SPREAD, 0]
    known = np.isfinite(spreads)
    unit = np.exp(np.where(known, spreads, 0).sum(0) / known.sum(0))
    lasting = np.minimum(spread, np.exp(spreads[-1])) if len(past) else np.nan  # a wider spread that has stayed
    # Where few cells differ, one quantile more or less moves the centre, in whichever block it falls.
    tails = np.fmax.reduce(np.abs(past.levels[:, :, CENTRE, 0] - past.levels[:, :, MEDIAN, 0]), initial=0)
    unit = np.fmax(np.where(unit > 0, unit, np.fmax(spread, TAIL_SPREAD * tails)), lasting) + 1e-9 * np.abs(centre)
    root = present**-0.5
    error[GAPS], error[VARIETY:CENTRE], error[CENTRE] = 0.5 * rows**-0.5, 0.5 * root, unit * root
    error[SPREAD], error[SIZE] = root / np.sqrt(variety), size_spread / np.sqrt(n_sized)
    least[:CENTRE], least[CENTRE] = LEAST_SHARE, LEAST_SHIFT * unit
    least[SPREAD], least[SIZE] = LEAST_SPREAD, LEAST_SIZE + SIZE_SPREADS * np.minimum(size_spread, 1)
    unjudged = np.array([_UNJUDGED[role] for role in readings.roles])
    return Reading(level.T[..., None], error.T, least.T + unjudged, rows)


def _alerts(readings: Readings, before: Readings, past: Movement, reading: Reading, severity: Array) -> Iterator[Alert]:
    """At most one for a column's gaps and one for its values."""
    constant, severity = {}, severity.copy()
    for column, measure, excess in empty_or_constant(past, reading):
        if measure == GAPS and readings.roles[column] != "direction":
            severity[column, GAPS] = max(excess, severity[column, GAPS], 1.01)
        elif readings.roles[column] in ("number", "content") and not _has_spells(before, column, past, reading):
            constant[column] = excess
    swapped = dict(_swaps(readings, past, reading))
    for column in sorted({*np.flatnonzero(severity.max(1) > 1).tolist(), *constant, *swapped}):
        name, now, worst = readings.number_names[column], reading.level[column, :, 0], severity[column, 1:].max()
        if severity[column, GAPS] > 1:
            yield gaps_alert(name, past, reading, column, severity[column, GAPS])
        if column in constant:
            what = "the same" if readings.roles[column] == "content" else figures(now[MEDIAN], np.nan)[0]
            text = f"every cell is {what}, where {share(past.usual(column, VARIETY)[0]):.0%} used to differ"
            yield alert(name, "constant", text, max(constant[column], worst))
        elif column in swapped:
            text = "mean {}, was {}".format(*figures(now[CENTRE], past.usual(column, CENTRE)[0]))
            other = readings.number_names[swapped[column]]
            yield alert(name, "swap", f"{text}, as if swapped with {other}", max(worst, 1))
        elif worst > 1 and readings.roles[column] == "direction":
            shift = LEAST_SHIFT * abs(now[CENTRE] - past.usual(column, CENTRE)[0]) / reading.least[column, CENTRE]
            yield alert(name, "shift", f"its features moved by {shift:.1f} deviations", worst)
        elif worst > 1:
            yield _change(name, past, column, now, severity[column])


def _has_spells(before: Readings, column: int, past: Movement, reading: Reading) -> bool:
    """Whether a column has twice lately rested at the value that it now holds, as rainfall does at zero."""
    if column >= len(before.numbers):
        return False
    cells = before.numbers[column]
    differs = cells[~np.isnan(cells)] != reading.level[column, MEDIAN, 0]
    runs = np.diff(np.flatnonzero(np.r_[True, differs, True])) - 1
    is_long = runs >= SPELL * min(reading.rows, past.rows.mean())
    return bool((is_long & (runs * differs.sum() > LEAST_EXPECTED * len(differs))).sum() >= 2)


def _change(name: str, past: Movement, column: int, now: Array, severity: Array) -> Alert:
    """The change in the plainest terms that show it."""

    def pair(measure: int) -> tuple[float, float]:
        return now[measure], past.usual(column, measure)[0]

    parts, worst = [], severity[1:].max()
    if severity[CENTRE] > 1 or severity[SIZE] > 1:
        if abs(np.subtract(*pair(MEDIAN))) > abs(np.subtract(*pair(CENTRE))) / 2:
            parts.append("median {}, was {}".format(*figures(*pair(MEDIAN))))
        elif severity[SIZE] > 1:
            parts.append("typical size {} apart from zeros, was {}".format(*figures(*np.exp(pair(SIZE)))))
        else:
            parts.append("mean {}, was {}".format(*figures(*pair(CENTRE))))
    if is_rescaled := severity[SPREAD] > (0.5 if parts else 1):  # beside a shift, less is worth a mention
        parts.append("spread {}, was {}".format(*figures(*np.exp(pair(SPREAD)))))
    for measure, what in ((ZEROS, "zeros"), (FRACTIONS, "with decimals")):
        if severity[measure] > 1 and not parts:
            parts.append(f"{share(now[measure]):.0%} {what}, was {share(pair(measure)[1]):.0%}")
    return alert(name, "scale" if is_rescaled else "shift", "; ".join(parts), worst)


def _swaps(readings: Readings, past: Movement, reading: Reading) -> Iterator[tuple[int, int]]:
    """Columns that move together, as two thermometers do, hide a swap in their movement. Their difference shows it."""
    if len(past) < 4:
        return
    before, now = past.levels[:, :, CENTRE, 0], reading.level[:, CENTRE, 0]
    order = np.flatnonzero(np.isfinite(reading.least[:, SIZE] + past.levels[:, :, SPREAD, 0].sum(0)))
    order = order[np.argsort(before[-1, order], kind="stable")]
    low = np.concatenate([order[:-gap] for gap in range(1, NEIGHBOURS + 1)])
    high = np.concatenate([order[gap:] for gap in range(1, NEIGHBOURS + 1)])
    lead = now[high] - now[low]
    turned = lead < -np.minimum(reading.error[low, CENTRE], reading.error[high, CENTRE])
    if not turned.any():
        return
    low, high, lead = low[turned], high[turned], lead[turned]
    leads = before[:, high] - before[:, low]
    usual = leads.sum(0) / len(past)
    deviation = np.sqrt(((leads - usual) ** 2).sum(0) / (len(past) - 3) * max(past.rows.mean() / reading.rows, 1))
    is_swap = (usual - lead > SWAP_DEVIATIONS * deviation) & (-lead > usual / 3) & (-lead < usual * 3)
    for first, second, change in zip(*(own[is_swap].tolist() for own in (low, high, usual - lead)), strict=True):
        # A few blocks can agree by chance, so the change must also be more than the sampling of rows explains.
        error = _difference_error(readings.numbers[[first, second]][:, even_sample(len(readings), SAMPLE)])
        if change > ERRORS * error * np.sqrt(1 + reading.rows / past.rows.sum()):
            yield from ((first, second), (second, first))


def _difference_error(pair: Array) -> float:
    """The standard error of the difference between two columns' centres, which is small if they move together."""
    pair = pair.clip(*np.nanquantile(pair, QUANTILES[[0, -1]], axis=1, keepdims=True))  # as the centre ignores tails
    present = ~np.isnan(pair)
    shares = np.nan_to_num(pair - np.nanmean(pair, axis=1, keepdims=True)) / present.sum(1, keepdims=True)
    return float(np.linalg.norm(shares[0] - shares[1]))

"""When the rows of each timestep are from, by the user's time column."""

from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import Stateful
from driftsieve.monitor.ledger import MAX_ROWS

DAY = 86_400


def span(times: Array | None) -> tuple[float | None, float | None]:
    """The earliest and the latest, if any is known."""
    if times is None or np.isnan(times).all():
        return None, None
    return float(np.nanmin(times)), float(np.nanmax(times))


class Timeline(Stateful):
    """It reaches back as far as the ledger can."""

    saved = shared = ("spans", "is_date", "format")

    def __init__(self) -> None:
        self.spans: Array = np.zeros((0, 3))  # a step, and its earliest and latest time
        self.is_date: bool | None = None  # or else a number; None until the column has been read
        self.format: dict[str, Any] = {}  # the fields of the column that reads them

    def add(self, step: int, times: Array | None) -> None:
        """Dates are in seconds since 1970, and a gap is NaN."""
        first, last = span(times)
        if first is not None:
            self.spans = np.vstack([self.spans[1 - MAX_ROWS :], [step, first, last]])

    def periods(self, times: Array | None) -> Array | None:
        """Each row's day, or its time if that is a number. None unless all rows have one."""
        if times is None or np.isnan(times).any():
            return None
        return times // DAY * DAY if self.is_date else times

    def start(self, step: int) -> str | None:
        return self._of_step(step, 1)

    def end(self, step: int) -> str | None:
        return self._of_step(step, 2)

    def _of_step(self, step: int, side: int) -> str | None:
        at = int(np.searchsorted(self.spans[:, 0], step))
        return self.spelt(self.spans[at, side]) if at < len(self.spans) and self.spans[at, 0] == step else None

    def spelt(self, moment: float | None) -> str | None:
        """ISO 8601 without a time of day if that is midnight, or a number."""
        if moment is None:
            return None
        return str(np.datetime64(int(moment), "s")).removesuffix("T00:00:00") if self.is_date else f"{moment:.15g}"

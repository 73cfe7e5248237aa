"""When the rows of each timestep are from, by the user's time column."""

from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import Stateful
from driftsieve.monitor.ledger import MAX_ROWS


class Timeline(Stateful):
    """It reaches back as far as the ledger can."""

    saved = shared = ("spans", "is_date", "format")

    def __init__(self) -> None:
        self.spans: Array = np.zeros((0, 3))  # a step, and its earliest and latest time
        self.is_date: bool | None = None  # or else a number; None until the column has been read
        self.format: dict[str, Any] = {}  # the fields of the column that reads them

    def add(self, step: int, times: Array | None) -> None:
        """Dates are in seconds since 1970, and a gap is NaN."""
        if times is not None and not np.isnan(first := np.fmin.reduce(times)):
            self.spans = np.vstack([self.spans[1 - MAX_ROWS :], [step, first, np.fmax.reduce(times)]])

    def start(self, step: int) -> str | None:
        return self._spelt(step, 1)

    def end(self, step: int) -> str | None:
        return self._spelt(step, 2)

    def _spelt(self, step: int, side: int) -> str | None:
        """ISO 8601 without a time of day if that is midnight, or a number."""
        at = int(np.searchsorted(self.spans[:, 0], step))
        if at == len(self.spans) or self.spans[at, 0] != step:
            return None
        moment = self.spans[at, side]
        return str(np.datetime64(int(moment), "s")).removesuffix("T00:00:00") if self.is_date else f"{moment:.15g}"

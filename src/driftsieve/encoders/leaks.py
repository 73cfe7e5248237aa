"""Spotting columns that should not be learnt from."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote, warn
from driftsieve.encoders.parsed import Cells

LEAST_ROWS, SAMPLE = 30, 2000


def warn_of_counters(cells: Cells) -> None:
    """Such a column is kept, since it may stand for time."""
    for name, values in cells.values.items():
        if values.dtype.kind == "f" and len(values) >= LEAST_ROWS and (np.diff(values) == 1).mean() > 0.95:
            warn(f"Column {quote(name)} looks like an identifier: it counts rows. Name it with --id or --ignore.")


def warn_of_label_copies(cells: Cells, labels: Array) -> None:
    """A copy has about one value a class, and each value nearly always has the same label."""
    labels = labels[:SAMPLE]
    commonest = np.bincount(labels).max(initial=0) if len(labels) else 0
    if len(labels) < LEAST_ROWS or len(labels) - commonest < 5:
        return
    n_classes = int(labels.max()) + 1
    for name, values in cells.values.items():
        if values.dtype.names:
            continue
        distinct, codes = np.unique(values[:SAMPLE], return_inverse=True)
        if len(distinct) <= min(n_classes + 1, len(labels) // 5):
            pairs = np.bincount(codes * n_classes + labels, minlength=len(distinct) * n_classes)
            if len(labels) - pairs.reshape(-1, n_classes).max(1).sum() <= 0.02 * (len(labels) - commonest):
                warn(
                    f"Column {quote(name)} looks like a copy of the label. "
                    "If it will not be known when you predict, start a model with --ignore for it."
                )

"""Spotting columns that should not be learnt from."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import quote, warn
from driftsieve.data.cells import distinct
from driftsieve.encoders.parsed import Cells

LEAST_ROWS, SAMPLE = 30, 2000
LEAST_MINORITY = 5
SLIPS, GAP_SLIPS = 0.02, 0.1
"""The errors that a copy may have, as a share of those of guessing the commonest. People forget to fill a cell more
often than a program miscopies one."""


def warn_of_counters(cells: Cells) -> None:
    """Such a column is kept, since it may stand for time."""
    for name, values in cells.values.items():
        if values.dtype.kind == "f" and len(values) >= LEAST_ROWS and (np.diff(values) == 1).mean() > 0.95:
            warn(f"Column {quote(name)} looks like an identifier: it counts rows. Name it with --id or --ignore.")


def warn_of_label_copies(cells: Cells, labels: Array) -> None:
    labels = labels[:SAMPLE]
    commonest = np.bincount(labels).max(initial=0) if len(labels) else 0
    if len(labels) < LEAST_ROWS or len(labels) - commonest < LEAST_MINORITY:
        return
    for name, values in cells.values.items():
        if _is_copy(values[:SAMPLE], labels, len(labels) - commonest):
            finding = "looks like a copy of the label"
        elif _is_filled_by_class(Cells({name: values[:SAMPLE]}, len(labels)).blank([name]), labels):
            finding = "is filled for some classes and empty for the others, so it looks like a copy of the label"
        else:
            continue
        warn(f"Column {quote(name)} {finding}. If it will not be known when you predict, leave it out with --ignore.")


def _errors(codes: Array, targets: Array) -> int:
    """The rows whose target is not the commonest for their code."""
    width = int(targets.max()) + 1
    pairs = np.bincount(codes * width + targets, minlength=(int(codes.max()) + 1) * width)
    return len(targets) - int(pairs.reshape(-1, width).max(1).sum())


def _is_copy(values: Array, labels: Array, minority: int) -> bool:
    """A copy has about one value a class, and each value nearly always has the same label."""
    if values.dtype.names:
        return False
    if values.dtype == object:
        values = distinct(values.tolist())[1]
    known = np.unique(values)
    if len(known) > min(labels.max() + 2, len(labels) // 5):
        return False
    return _errors(np.searchsorted(known, values), labels) <= SLIPS * minority


def _is_filled_by_class(is_empty: Array, labels: Array) -> bool:
    """As a column is that is filled in only once the outcome is known."""
    n_empty = int(np.count_nonzero(is_empty))
    minority = min(n_empty, len(is_empty) - n_empty)
    if minority < LEAST_MINORITY or len(np.unique(labels)) > len(labels) // 5:
        return False
    return _errors(labels, is_empty.astype(np.int64)) <= GAP_SLIPS * minority

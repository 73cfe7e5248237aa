"""Rows that repeat, as in overlapping exports without ids. A copy must not vouch for its original's label."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.monitor.ledger import Entries, Ledger

MOST_COPIES = 20
"""Inputs that come more often are a common value, and their rows are taken for separate cases."""
SAME_LABEL = 0.95
"""Repeats are copies if this share of them has its original's label. Labels that were given apart differ more."""
FILTER_BITS = 16


class Copies:
    """Those among a timestep's rows, before the ledger has them."""

    def __init__(self, ledger: Ledger, content: Array, batch: Batch) -> None:
        self.originals = _find_originals(ledger.entries, content, batch.y, batch.ids)
        self._rows = self.originals - batch.ids[0]
        self.of_learnt_rows = self._rows < 0
        """A guess at such a row is no test of the model."""
        self._recorded = ledger.entries.scores[ledger.at(self.originals[self.of_learnt_rows])]

    def share(self, scores: Array) -> Array:
        """Give each copy the held-out scores of its original, which the label that they share had no part in."""
        scores = scores[self._rows.clip(0)]
        scores[self.of_learnt_rows] = self._recorded
        return scores


def _find_originals(ledger: Entries, content: Array, labels: Array, positions: Array) -> Array:
    """For each new row, the position of the first row that it is a copy of, or else its own."""
    is_wanted = np.zeros(2**FILTER_BITS, bool)  # a quick filter, which spares a sort of the ledger
    is_wanted[content & (len(is_wanted) - 1)] = True
    earlier = np.flatnonzero(is_wanted[ledger.content & (len(is_wanted) - 1)])
    both = np.concatenate([ledger.content[earlier], content])
    _, first, group, sizes = np.unique(both, return_index=True, return_inverse=True, return_counts=True)
    group = group[len(earlier) :]
    originals = np.concatenate([ledger.position[earlier], positions])[first[group]]
    is_repeat = originals != positions
    agrees = np.concatenate([ledger.given[earlier], labels])[first[group]] == labels
    if agrees[is_repeat].sum() < SAME_LABEL * is_repeat.sum():
        return positions
    return np.where(agrees & (sizes[group] <= MOST_COPIES), originals, positions)


def with_copies(ledger: Entries, entries: Array) -> Array:
    """The weight of each of these entries, together with that of its copies."""
    _, group, sizes = np.unique(ledger.content, return_inverse=True, return_counts=True)
    labels = np.zeros(len(sizes), ledger.label.dtype)
    labels[group] = ledger.label
    are_copies = (np.bincount(group, ledger.label != labels[group]) == 0) & (sizes <= MOST_COPIES)
    own = group[entries]
    return np.where(are_copies[own], np.bincount(group, ledger.weight)[own], ledger.weight[entries])

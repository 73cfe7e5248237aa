"""What comes with a label: its source and its weight, and what to do when a known id has another."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftsieve.assessment.sources import rate_sources
from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, listing, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.data.cells import numbers
from driftsieve.data.table import Table
from driftsieve.encoders.parsed import Cells
from driftsieve.model.model import Model
from driftsieve.model.relabelling import replace_labels
from driftsieve.monitor.observer import Identities
from driftsieve.noise.votes import Votes

WEIGHT_RANGE = 1e-6, 1e4
"""Against the unit. Sums in single precision cannot hold rows that are further apart."""


def _column(model: Model, table: Table, role: str, default: str | None = None) -> pl.Series | None:
    if role in table.extras:
        return table.extras[role]
    name = getattr(model.settings, role) or default
    if name and model.is_fitted and table.find(name) is None:
        warn(f"{table.source} lacks the {role} column {quote(name)}, so its rows are learnt without {role}s.")
        return None
    return table.column(name, f"{role} column") if name else None


def sources_of(model: Model, table: Table) -> list[str | None] | None:
    column = _column(model, table, "source", table.roles.source)
    names = [] if column is None else [None if name is None else canonical(name) for name in column.to_list()]
    return names if any(names) else None


def weights_of(model: Model, table: Table, labelled: Array) -> Array:
    """In the model's unit, which is the mean weight of its first rows."""
    if (column := _column(model, table, "weight")) is None:
        return np.ones(len(table))
    marks = table.marks
    weights = numbers(
        column, marks.stated or model.settings.decimal or marks.shown or marks.usual, marks.dots_are_decimal
    )[0]
    if (bad := labelled & ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(bad.argmax())
        raise InputError(f"{table.where(row)}: the weight is {quote(column[row])}. Give a number of 0 or more.")
    weights = np.where(labelled, weights, 0)
    if not model.is_fitted and weights.any():
        model.weight_unit = float(weights[weights > 0].mean())
    return np.where(weights > 0, (weights / model.weight_unit).clip(*WEIGHT_RANGE), 0)


@dataclass
class Statements:
    """The labels of one table, by the row that each is about. Rows with the same id and inputs are one row."""

    model: Model
    rows: Array
    """Of the table."""
    subject: Array
    """For each of them, the row that it is about, which the arrays below are indexed by."""
    first: Array
    """Where in the table each subject first comes."""
    position: Array
    """Its place in the stream, which is `model.rows` or more if it is new."""
    labels: Array
    sources: Array | None

    @classmethod
    def of(
        cls, model: Model, rows: Array, y: Array, identities: Identities, sources: list[str | None] | None, force: bool
    ) -> "Statements":
        keys, ledger = identities.keys[rows], model.ledger
        named = (keys != identities.content[rows]) & (not force or sources is not None)
        origin = np.arange(len(rows))
        first = subject = origin
        if named.any():
            _, first, same = np.unique(keys[named], return_index=True, return_inverse=True)
            origin[named] = origin[named][first][same]
            first, subject = np.unique(origin, return_inverse=True)
        entries = np.full(len(first), -1)
        if (sought := named[first] & (not force)).any():
            entries[sought] = ledger.find(keys[first[sought]])
        position = model.rows + np.cumsum(entries < 0) - 1
        position[entries >= 0] = ledger.entries.position[entries[entries >= 0]]
        who = None if sources is None else model.monitor.sources.admit([sources[row] for row in rows.tolist()])
        return cls(model, rows, subject, rows[first], position, y[rows], who)

    def stated(self) -> Array:
        """Each subject's label by this table alone: the last one, or the vote of its sources."""
        if self.sources is not None:
            votes = Votes(self.subject, self.sources, self.labels)
            return self.model.monitor.sources.majority(votes, len(self.model.classes))
        last = np.zeros(len(self.first), np.int64)
        last[self.subject] = self.labels
        return last

    def sole_sources(self, length: int) -> Array | None:
        """For each row of the table that is the only one about its subject, its source, and -1 for the others."""
        if self.sources is None:
            return None
        sole = np.full(length, -1)
        sole[self.rows] = np.where(np.bincount(self.subject)[self.subject] == 1, self.sources, -1)
        return sole

    def settle(self, cells: Cells, known: Array) -> tuple[int, int]:
        """Once the new subjects are learnt, revise the labels of those that were `known`, or have several votes.

        Returns how many labels were repeated, and how many restated.
        """
        model, ledger = self.model, self.model.ledger
        entries, labels = ledger.at(self.position), self.stated()
        if self.sources is None:
            order = np.argsort(self.subject, kind="stable")
            subject, said = self.subject[order], self.labels[order]
            is_first, before = np.r_[True, subject[1:] != subject[:-1]], np.roll(said, 1)
            before[is_first] = np.where(known & (entries >= 0), ledger.entries.given[entries], said[is_first])
            restated = int((said != before).sum())
            repeated = len(self.rows) - int((~known).sum()) - restated
        else:
            store = model.monitor.sources
            repeated, restated = store.add(self.position[self.subject], self.sources, self.labels, len(model.classes))
            voted, combined = rate_sources(model)
            several = np.isin(entries, voted) & np.isin(self.position, store.contested)
            labels[several] = combined[np.searchsorted(voted, entries[several])]
        changed = (entries >= 0) & (ledger.entries.given[entries] != labels)
        if (open_rows := changed & ~ledger.entries.trusted[entries]).any():  # a reviewed label stands
            x = model.encode(cells[self.first[open_rows]])
            replace_labels(model, entries[open_rows], x, labels[open_rows], reviewed=False)
        if changed.any():
            ledger.amend(entries[changed], given=labels[changed])
        return repeated, restated


def warn_of_changed_inputs(model: Model, identities: Identities, source: str) -> int:
    """Among rows that are about to be learnt, those whose id the model or an earlier row has with other inputs."""
    if not (named := identities.keys != identities.content).any():
        return 0
    entries, ids = model.ledger.entries, identities.keys ^ identities.content
    again = np.ones(len(ids), bool)
    again[np.unique(ids, return_index=True)[1]] = False
    rows = np.flatnonzero(named & (again | np.isin(ids, entries.key ^ entries.content)))
    if len(rows):
        warn(
            f"{source}: the inputs under the id {listing(dict.fromkeys(identities[rows].ids))} differ from those that "
            "it had before. Such a row is learnt as a new one, and the earlier one stays."
        )
    return len(rows)

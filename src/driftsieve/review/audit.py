"""Judging each row's label."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from driftsieve.assessment.copies import with_copies
from driftsieve.core.arrays import Array, chunks, one_hot
from driftsieve.core.errors import InputError, alternatives, listing, quote, warn
from driftsieve.data.table import Table
from driftsieve.data.values import are_labelled
from driftsieve.encoders.parsed import Cells
from driftsieve.model.learning import identify
from driftsieve.model.model import Model
from driftsieve.monitor.ledger import as_learnt
from driftsieve.monitor.observer import Identities


class Audit:
    """Judges rows a table at a time, and changes nothing."""

    def __init__(self, model: Model, only: Any = None) -> None:
        """With `only`, a class, a row's score is the chance that it lost that label or was given it by mistake."""
        self.only = None if only is None else class_index(model, only)
        self.model = model
        self.assessment = model.assessment
        self.ids: list[Any] = []
        self.given: list[Any] = []
        self.rows = np.zeros(0, np.int64)  # each judged row's number in its input
        self.verdicts: list[tuple[Array, ...]] = [(np.zeros(0, np.int64), np.zeros(0), *np.zeros((3, 0), bool))]
        self.passed_over = 0

    def add(self, table: Table, labels: Sequence[Any], ids: Sequence[Any], own_ids: Sequence[str] | None) -> None:
        """`ids` are shown, and `own_ids` are those that the rows were learnt under, if any.

        Rows without a label or with a broken image are passed over.
        """
        cells, y = self.model.parse(table), self.model.classes.find(labels)
        judged = are_labelled(labels) & ~cells.broken
        if strange := list(dict.fromkeys(compress(labels, judged & (y < 0)))):
            warn(f"{table.source}: the model has no class {listing(strange)}, so such labels are flagged.")
        self.passed_over += int((~judged).sum())
        self.ids += compress(ids, judged)
        self.given += compress(labels, judged)
        rows, identities = np.flatnonzero(judged), identify(cells, own_ids)
        self.rows = np.concatenate([self.rows, table.row_numbers[rows]])
        for part in chunks(len(rows), 20_000):
            self.verdicts.append(self._judge(cells[rows[part]], y[rows[part]], identities[rows[part]]))

    def _judge(self, cells: Cells, y: Array, identities: Identities) -> tuple[Array, ...]:
        """Each row's suggested class and score, and whether it is flagged, was reviewed, or may have been memorised."""
        ledger = self.model.ledger
        x = self.model.encode(cells)
        entries = ledger.locate(identities, y)
        learnt = entries >= 0
        anonymous = Identities([""] * len(y), identities.content, identities.content)
        twins = entries if learnt.all() else np.where(learnt, entries, ledger.locate(anonymous, y))
        has_twin = learnt | ((twins >= 0) & (ledger.entries.given[twins] == y))  # it may be a copy under another id
        scores = np.full((len(y), len(self.model.classes)), np.nan)
        if has_twin.any():
            own = ledger.entries.take(twins[has_twin])
            weights = with_copies(ledger.entries, twins[has_twin])
            batch = as_learnt(x[has_twin], own.width).labelled(own.label, own.position, weights)
            scores[has_twin] = self.assessment.held_out_scores(batch, own.scores)
        unscored = np.isnan(scores[:, 0])
        if unscored.any():
            scores[unscored] = self.assessment.label_shares(x[unscored])
        suggested, score = self.assessment.suspicion(scores, y)
        suggested[y < 0], score[y < 0] = scores[y < 0].argmax(1), 1.0
        reviewed = learnt & ledger.entries.trusted[entries]
        suggested[reviewed] = ledger.entries.label[entries[reviewed]]
        score[reviewed] = suggested[reviewed] != y[reviewed]
        memorised = unscored & ~reviewed & (learnt | ledger.may_have_left(identities.content))
        flagged = suggested != y
        if self.only is not None:
            chances = self.assessment.suspicion.chances(scores, y)
            chances[reviewed] = one_hot(suggested[reviewed], chances.shape[1])
            score = np.where(y == self.only, score, chances[:, self.only])
            flagged &= (y == self.only) | (suggested == self.only)
            suggested = np.where(flagged | (y < 0), suggested, y)
            flagged |= y < 0
        return suggested, score, flagged, reviewed, memorised

    @property
    def order(self) -> Array:
        """The judged rows, most suspect first."""
        return np.argsort(-np.concatenate([verdicts[1] for verdicts in self.verdicts]), kind="stable")

    def columns(self) -> dict[str, list[Any]]:
        """Most suspect first. `was_reviewed` and `memorised` are there only if they are true of some row."""
        suggested, score, flagged, reviewed, memorised = (
            np.concatenate(part) for part in zip(*self.verdicts, strict=True)
        )
        order, classes = self.order, self.model.classes
        found = {
            "id": [self.ids[row] for row in order],
            "given": [self.given[row] for row in order],
            "suggested": classes.as_array()[suggested[order]].tolist(),
            "score": [float(f"{value:.9g}") for value in score[order].tolist()],
            "flagged": flagged[order].tolist(),
        }
        marks = {"was_reviewed": reviewed, "memorised": memorised}
        return found | {name: rows[order].tolist() for name, rows in marks.items() if rows.any()}


def class_index(model: Model, name: Any) -> int:
    index = int(model.classes.find([name])[0])
    if index < 0:
        names = list(map(str, model.classes.labels))
        raise InputError(f"The model has no class {quote(name)}. {alternatives(str(name), names)}")
    return index


def queued_suspects(model: Model, only: Any = None) -> list[dict[str, Any]]:
    """The queue that `learn` keeps, most suspect first. With `only`, the rows that have that class or may be of it."""
    ledger, labels = model.ledger, model.classes.as_array().tolist()
    queue = [entry for entry in model.monitor.suspects.entries if entry.position >= ledger.entries.position[0]]
    entries = np.searchsorted(ledger.entries.position, [entry.position for entry in queue])
    given = ledger.entries.given[entries]
    suggested, score = model.assessment.suspicion(ledger.entries.scores[entries], given)
    order = np.argsort(-score, kind="stable")
    if only is not None:
        index = class_index(model, only)
        order = order[((given == index) | (ledger.entries.scores[entries].argmax(1) == index))[order]]
    return [
        {
            "id": ledger.ids[entries[row]] or queue[row].row,
            "given": labels[given[row]],
            "suggested": labels[suggested[row]],
            "score": round(float(score[row]), 6),
            "flagged": bool(suggested[row] != given[row]),
            "source": queue[row].source,
            "preview": queue[row].preview,
            "thumbnail": queue[row].thumbnail,
        }
        for row in order
    ]

"""Auditing labels, and replacing them by reviewed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data.table import Table
from driftsieve.encoders.table import Cells
from driftsieve.learner import Learner

FLAG_ABOVE = 0.5


def _as_learnt(x: Array, widths: Array) -> Array:
    """Without the features that were added after each row was learnt."""
    return x * (np.arange(x.shape[1]) < widths[:, None]) if x.dtype.kind == "f" else x


class Audit:
    """Judges rows a table at a time, and changes nothing."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.suspicion = learner, learner.watch.suspicion()
        self.ids: list[Any] = []
        self.given: list[Any] = []
        self.verdicts = [(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool))]
        self.passed_over = 0

    def add(self, table: Table, labels: Sequence[Any], ids: Sequence[Any], names: Sequence[str] | None) -> None:
        """Rows without a label or with a broken image are passed over."""
        cells, y = self.learner.parse(table), self.learner.classes.find(labels)
        judged = np.array([label is not None for label in labels], bool) & ~cells.broken
        if strange := list(dict.fromkeys(compress(labels, judged & (y < 0)))):
            warn(f"{table.source}: the model has no class {listing(strange)}, so such labels are flagged.")
        self.passed_over += int((~judged).sum())
        self.ids += compress(ids, judged)
        self.given += compress(labels, judged)
        rows, names = np.flatnonzero(judged), names or [""] * len(table)
        for part in chunks(len(rows), 20_000):
            self.verdicts.append(self._judge(cells[rows[part]], y[rows[part]], [names[row] for row in rows[part]]))

    def _judge(self, cells: Cells, y: Array, names: Sequence[str]) -> tuple[Array, Array, Array]:
        """Each row's suggested class and score, and whether the model that judged it may have memorised it."""
        ledger, witness = self.learner.watch.ledger, self.learner.watch.witness
        x, (content, keys) = self.learner.encoder.encode(cells), cells.identities(names)
        entries = ledger.locate(content, keys, y)
        learnt, scores = entries >= 0, np.full((len(y), len(self.learner.classes)), np.nan)
        if learnt.any():
            own = entries[learnt]
            rows = Batch(_as_learnt(x[learnt], ledger["width"][own]), ledger["label"][own], ledger["position"][own])
            scores[learnt] = witness.of_learnt(rows, ledger["scores"][own])
        unscored = np.isnan(scores[:, 0])
        if unscored.any():
            scores[unscored] = witness.of_new(x[unscored])
        suggested, score = self.suspicion(scores, y)
        suggested[y < 0], score[y < 0] = scores[y < 0].argmax(1), 1.0
        reviewed = learnt & ledger["trusted"][entries]
        suggested[reviewed] = ledger["label"][entries[reviewed]]
        score[reviewed] = suggested[reviewed] != y[reviewed]
        return suggested, score, unscored & ~reviewed & (learnt | ledger.may_have_left(content))

    def columns(self) -> dict[str, list[Any]]:
        """Most suspect first. `memorised` is there only if it is true of some row."""
        suggested, score, memorised = (np.concatenate(part) for part in zip(*self.verdicts, strict=True))
        order, classes = np.argsort(-score, kind="stable"), self.learner.classes
        differs = suggested != classes.find(self.given)
        found = {
            "id": [self.ids[row] for row in order],
            "given": [self.given[row] for row in order],
            "suggested": classes.as_array()[suggested[order]].tolist(),
            "score": [float(f"{value:.9g}") for value in score[order].tolist()],
            "flagged": (differs & (score > FLAG_ABOVE))[order].tolist(),
        }
        return found | ({"memorised": memorised[order].tolist()} if memorised.any() else {})


def as_frame(columns: dict[str, list[Any]]) -> pl.DataFrame:
    """A column of mixed types keeps its Python objects."""

    def series(name: str, values: list[Any]) -> pl.Series:
        kinds = set(map(type, values))
        return pl.Series(name, values, pl.Object if len(kinds) > 1 or tuple in kinds else None)

    return pl.DataFrame([series(name, values) for name, values in columns.items()])


def queued_suspects(learner: Learner) -> list[dict[str, Any]]:
    """The queue that `learn` keeps, most suspect first."""
    ledger, labels = learner.watch.ledger, learner.classes.as_array().tolist()
    queue = [entry for entry in learner.watch.suspects.entries if entry["position"] >= ledger["position"][0]]
    entries = np.searchsorted(ledger["position"], [entry["position"] for entry in queue])
    given = ledger["given"][entries]
    suggested, score = learner.watch.suspicion()(ledger["scores"][entries], given)
    return [
        {
            "id": ledger.names[entries[row]] or queue[row]["row"],
            "given": labels[given[row]],
            "suggested": labels[suggested[row]],
            "score": round(float(score[row]), 6),
            "flagged": bool(score[row] > FLAG_ABOVE and suggested[row] != given[row]),
            "source": queue[row]["source"],
            "preview": queue[row]["preview"],
            "thumbnail": queue[row].get("thumbnail"),
        }
        for row in np.argsort(-score, kind="stable")
    ]


@dataclass
class Corrected:
    """What became of reviewed rows."""

    replaced: int = 0
    confirmed: int = 0
    added: int = 0
    unchanged: int = 0
    """Rows that already had this reviewed label."""

    def __bool__(self) -> bool:
        return bool(self.replaced or self.confirmed or self.added)


def correct(
    learner: Learner,
    table: Table,
    labels: Sequence[Any],
    names: Sequence[str] | None,
    outcome: Corrected,
    given: Sequence[Any] | None = None,
) -> None:
    """Trust `labels` for the table's rows; None is no review. `given`, the earlier labels, tells equal rows apart."""
    cells, names = learner.parse(table), names or [""] * len(table)
    content, keys = cells.identities(names)
    entries = learner.watch.ledger.locate(content, keys, learner.classes.find(given or [None] * len(table)))
    reviewed = np.flatnonzero(np.array([label is not None for label in labels], bool) & ~cells.broken)
    if not len(reviewed):
        return
    y = admit(learner, [labels[row] for row in reviewed.tolist()], table.from_text)
    learnt = entries[reviewed] >= 0
    if learnt.any():
        revise(learner, entries[reviewed[learnt]], learner.encoder.encode(cells[reviewed[learnt]]), y[learnt], outcome)
    if len(rows := reviewed[~learnt]):
        driver, n = learner.driver, len(rows)
        batch = Batch(learner.prepare(cells[rows], y[~learnt]), y[~learnt], driver.next_ids(n))
        _apply(learner, Revision(batch, np.full(n, -1), np.zeros(n, bool)))
        driver.rows += n
        first = learner.classes.find([given[row] for row in rows]) if given else batch.y
        learner.watch.record(
            batch, [names[row] for row in rows], content=content[rows], key=keys[rows], guess=np.full(n, -1),
            given=np.where(first < 0, batch.y, first), trusted=np.ones(n, bool),
            scores=np.full((n, len(learner.classes)), np.nan),
        )  # fmt: skip
        outcome.added += n


def admit(learner: Learner, labels: Sequence[Any], from_text: bool) -> Array:
    """The classes of reviewed labels. A new one may be a slip of the hand, so it is pointed out."""
    known = len(learner.classes)
    learner.declare(labels, from_text)
    if added := learner.classes.labels[known:]:
        warn(f"The model had no class {listing(added)}, and has now.")
    return learner.classes.find(labels)


def revise(learner: Learner, entries: Array, x: Array, y: Array, outcome: Corrected) -> None:
    """Give rows of the ledger their reviewed classes."""
    watch, ledger = learner.watch, learner.watch.ledger
    first = np.unique(entries, return_index=True)[1]
    if len(set(zip(entries.tolist(), y.tolist(), strict=True))) > len(first):
        raise InputError("One row is given two different reviewed labels. Keep one of them.")
    rows = first[~ledger["trusted"][entries[first]] | (ledger["label"][entries[first]] != y[first])]
    outcome.unchanged += len(first) - len(rows)
    if not len(rows):
        return
    entries, previous = entries[rows], ledger["label"][entries[rows]].astype(np.int64)
    batch = Batch(_as_learnt(x[rows], ledger["width"][entries]), y[rows], ledger["position"][entries])
    _apply(learner, Revision(batch, previous, ledger["trusted"][entries]))
    ledger["label"][entries], ledger["trusted"][entries] = batch.y, True
    watch.counts += np.bincount(batch.y, minlength=len(watch.counts)) - np.bincount(
        previous, minlength=len(watch.counts)
    )
    watch.suspects.remove(batch.ids)
    outcome.replaced += int((previous != batch.y).sum())
    outcome.confirmed += int((previous == batch.y).sum())


def _apply(learner: Learner, revision: Revision) -> None:
    learner.driver.relabel(revision)
    learner.watch.witness.relabel(revision)
    learner.check_finite(revision.rows.x)

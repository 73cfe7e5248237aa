"""A saved model against labels that the user trusts, and against a rival on the same rows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.errors import InputError, alternatives, listing, quote, warn
from driftsieve.core.labels import Vocabulary
from driftsieve.data.ordering import time_order
from driftsieve.data.table import Table
from driftsieve.data.values import are_labelled
from driftsieve.encoders.parsed import Cells
from driftsieve.model.incumbent import LABELS, opinions_in
from driftsieve.model.model import Model
from driftsieve.model.timing import has_times, times_of
from driftsieve.noise.estimate import margin_of_error
from driftsieve.ops.comparison import BLOCKS, Comparison, Difference, Predictions, compare, losses, measures

KEPT_PROBABILITIES = 10_000_000
"""80 MB a model. Of a longer input, evenly spaced rows give AUROC, PR-AUC and the comparison."""

Rival = Model | Mapping[str, str]
"""Another model, or the incumbent's columns by class."""


class ClassScore(TypedDict):
    label: Any
    rows: int
    recall: float | None
    precision: float | None
    threshold: float | None


class Score(TypedDict):
    rows: int
    accuracy: float
    accuracy_interval: list[float]
    balanced_accuracy: float
    log_loss: float
    auroc: float | None
    pr_auc: float | None
    majority_baseline: float
    learnt_rows: int
    """Those that the model has learnt, and so cannot fairly be scored on."""
    passed_over: int
    """Those without a label, of a retired class, or with a broken image."""
    classes: list[ClassScore]
    difference: NotRequired[dict[str, Difference]]
    comparison: NotRequired[Comparison]


class _Rows(NamedTuple):
    labels: Array
    times: Array
    probabilities: Array
    decisions: Array
    rival_probabilities: Array
    """Without a rival it has no columns."""
    rival_decisions: Array

    def take(self, rows: Array | slice) -> "_Rows":
        return _Rows(*(values[rows] for values in self))


class _Sample:
    """Every row, or every second, every fourth and so on, as memory allows."""

    def __init__(self) -> None:
        self.parts: list[_Rows] = []
        self.seen = 0
        self.stride = 1

    def add(self, rows: _Rows) -> None:
        is_due = (self.seen + np.arange(len(rows.labels))) % self.stride == 0
        self.parts.append(rows.take(is_due))
        self.seen += len(is_due)
        while self.seen // self.stride * rows.probabilities.shape[1] > KEPT_PROBABILITIES:
            joined = self._joined()
            self.parts = [joined.take(np.arange(0, len(joined.labels), 2))]
            self.stride *= 2

    def _joined(self) -> _Rows:
        """Later parts may have more classes."""
        fields = []
        for parts in zip(*self.parts, strict=True):
            width = parts[-1].shape[-1]
            fields.append(np.concatenate([widen(part, width) if part.ndim == 2 else part for part in parts]))
        return _Rows(*fields)

    def in_time_order(self) -> _Rows:
        rows = self._joined()
        order = time_order(rows.times)
        return rows if order is None else rows.take(order)


class Scoring:
    """Takes tables and their labels. A class that a model lacks is one that it always gets wrong."""

    def __init__(self, model: Model, rival: Rival | None = None, names: tuple[str, str] = ("the model", "its rival")):
        self.model = model
        self.rival = rival
        self.names = names
        self.classes = model.classes.copy()  # then the rival's others, and those that only the labels have
        if isinstance(rival, Model):
            _add_classes(self.classes, rival.classes)
        elif rival:
            self.classes.declare(label for label in rival if label != LABELS)
        self.sample = _Sample()
        self.true: Array = np.zeros(0, np.int64)
        self.guessed: Array = np.zeros(0, np.int64)
        self.right: Array = np.zeros(0, np.int64)
        self.loss = 0.0
        self.learnt = 0
        self.learnt_by_rival = 0
        self.passed_over = 0

    def add(self, table: Table, labels: Sequence[Any]) -> None:
        model = self.model
        cells = model.parse(table)
        is_kept = are_labelled(labels) & ~model.classes.are_retired(labels) & ~cells.broken
        self.passed_over += int((~is_kept).sum())
        labels = list(compress(labels, is_kept))
        self.classes.extend(compress(labels, self.classes.find(labels) < 0), table.from_text)
        size = len(self.classes)

        kept = np.flatnonzero(is_kept)
        y = self.classes.find(labels)
        probabilities = model.probabilities(cells[kept])
        decisions = model.decisions(probabilities)
        probabilities = widen(probabilities, size)
        self.true = widen(self.true, size) + np.bincount(y, minlength=size)
        self.guessed = widen(self.guessed, size) + np.bincount(decisions, minlength=size)
        self.right = widen(self.right, size) + np.bincount(y[y == decisions], minlength=size)
        self.loss += float(losses(probabilities, y).sum())
        self.learnt += _count_learnt(model, cells[kept])

        times = times_of(model, table) if has_times(model, table) else np.full(len(table), np.nan)
        self.sample.add(_Rows(y, times[kept], probabilities, decisions, *self._ask_rival(table, kept)))

    def _ask_rival(self, table: Table, kept: Array) -> tuple[Array, Array]:
        """Its probabilities and decisions, by the common classes."""
        rival = self.rival
        if not rival:
            return np.zeros((len(kept), 0)), np.zeros(len(kept), np.int64)
        if not isinstance(rival, Model):
            theirs = Predictions.likeliest(opinions_in(table, rival, self.classes)[kept])
            return theirs.probabilities, theirs.decisions
        try:
            cells = rival.parse(table)[kept]
        except InputError as error:
            raise InputError(f"For {self.names[1]}: {error}") from None
        self.learnt_by_rival += _count_learnt(rival, cells)
        own = rival.probabilities(cells)
        places = self.classes.find(rival.classes.labels)
        probabilities = np.zeros((len(kept), len(self.classes)))
        np.add.at(probabilities.T, places, own.T)  # the model may have merged two of them
        probabilities[cells.broken] = np.nan
        return probabilities, places[rival.decisions(own)]

    def result(self) -> Score:
        true = self.true
        rows = int(true.sum())
        if not rows:
            raise InputError("There are no labelled rows to score the model on.")
        self._warn(rows)
        sample = self.sample.in_time_order()
        ours = Predictions(sample.probabilities, sample.decisions)
        ranking = measures(ours, sample.labels)
        accuracy = float(self.right.sum() / rows)
        margin = margin_of_error(accuracy, rows)
        thresholds = self.model.thresholds()
        score = Score(
            rows=rows,
            accuracy=accuracy,
            accuracy_interval=[max(accuracy - margin, 0.0), min(accuracy + margin, 1.0)],
            balanced_accuracy=float((self.right[true > 0] / true[true > 0]).mean()),
            log_loss=self.loss / rows,
            auroc=ranking["auroc"],
            pr_auc=ranking["pr_auc"],
            majority_baseline=float(true.max() / rows),
            learnt_rows=self.learnt,
            passed_over=self.passed_over,
            classes=[self._of_class(index, thresholds[index]) for index in self.model.classes.sorted_order()],
        )
        if self.rival:
            score["comparison"] = self._compare(ours, sample)
            score["difference"] = score["comparison"]["difference"]
        return score

    def _of_class(self, index: int, threshold: float) -> ClassScore:
        true = self.true[index]
        guessed = self.guessed[index]
        return ClassScore(
            label=self.model.classes.labels[index],
            rows=int(true),
            recall=float(self.right[index] / true) if true else None,
            precision=float(self.right[index] / guessed) if guessed else None,
            threshold=None if np.isnan(threshold) else float(threshold),
        )

    def _compare(self, ours: Predictions, sample: _Rows) -> Comparison:
        if isinstance(self.rival, Mapping):
            seen = self.model.classes.labels + [self.classes.labels[index] for index in self._strange_classes()]
            check_incumbent(self.rival, seen)
        theirs = Predictions(sample.rival_probabilities, sample.rival_decisions)
        comparison = compare(ours, theirs, sample.labels, self.names)
        if comparison is None:
            raise InputError(
                f"A comparison needs {BLOCKS} labelled rows on which {self.names[1]} has an opinion, and there are "
                f"{theirs.has_opinion.sum()}. Give more rows."
            )
        return comparison

    def _strange_classes(self) -> list[int]:
        return [index for index in range(len(self.model.classes), len(self.classes)) if self.true[index]]

    def _warn(self, rows: int) -> None:
        strange = [self.classes.labels[index] for index in self._strange_classes()]
        if strange:
            warn(f"The model has no class {listing(strange)}, so it gets those rows wrong.")
        for name, learnt in (("the model", self.learnt), (self.names[1], self.learnt_by_rival)):
            if learnt:
                warn(f"{learnt:,} of the {rows:,} rows equal rows that {name} has learnt, so the score may flatter it.")


def check_incumbent(columns: Mapping[str, str], labels: Iterable[Any]) -> None:
    """Refuse a probability of a class that is none of `labels`, and point out those that are missing."""
    if not columns or LABELS in columns:
        return
    classes = Vocabulary()
    classes.declare(labels)
    found = classes.find(list(columns))
    for label in compress(columns, found < 0):
        hint = alternatives(label, map(str, classes.labels))
        raise InputError(f"--incumbent names {quote(label)}, which is no class. {hint}")
    missing = [label for index, label in enumerate(classes.labels) if index not in found]
    if len(missing) > 1:
        warn(
            f"The incumbent has no probabilities for {listing(missing)}, so they share the rest equally, and it may "
            "look worse than it is. Give --incumbent CLASS=COL for each class."
        )


def _add_classes(classes: Vocabulary, others: Vocabulary) -> None:
    """A class that either model has renamed is still one class, since a model knows its earlier names."""
    places = others.find(classes.labels).tolist()
    for index, label in compress(enumerate(others.labels), classes.find(others.labels) < 0):
        classes.revive(label)
        if index in places:
            classes.rename(places.index(index), label, others.from_text)
        else:
            classes.declare([label], others.from_text)


def _count_learnt(model: Model, cells: Cells) -> int:
    return int(np.isin(cells.hashes(), model.ledger.entries.content).sum())

"""The system that the user runs today, as one more opinion on each row.

Its columns are inputs like any others, so the method learns where it errs. They are hidden for some rows, so that it
also learns to do without them. A method's first batches are too few to learn that the incumbent can mostly be trusted,
though, so the two are also pooled:

    P(class k) ∝ exp(a·log method_k + b·log incumbent_k + c_k)

a, b and c are fitted to recent rows that the method had not yet learnt when it scored them, with the noise undone.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
import scipy

from driftsieve.core.arrays import Array, one_hot, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError, quote
from driftsieve.core.labels import Vocabulary
from driftsieve.core.state import Stateful
from driftsieve.data.cells import numbers
from driftsieve.data.table import Table, fold
from driftsieve.encoders.columns import Column
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.table import TableEncoder
from driftsieve.monitor.ledger import Ledger

LABELS = ""
"""In place of a class, for a column of predicted labels."""
KEPT_ROWS = 5000
HALF_LIFE = 1000.0
"""In rows. It is short because the method improves and the incumbent ages, so older rows favour the incumbent."""
FLOOR = 1e-5
LABEL_FLOOR = 0.1
"""Added before the logarithm. A bare label says nothing of how sure it is, so it starts as odds of eleven to one."""
HIDDEN_SHARE = 0.3
"""Of the learnt rows. Without any, the method leans on the incumbent so much that an empty cell leaves it guessing."""
START = (0.45, 0.45)
"""What a and b are drawn towards. These constants were chosen on the first halves of four business tables."""
LEAST_SIZE = 1.0
LEAST_SPREAD = 0.5
MOST_STRETCH = 10.0
"""An incumbent that learnt from noisy labels is timid, and the first batches are too few to show how right it is. So
its centred logarithms are stretched to this root mean square about zero, and then to this one about their mean."""
PRIOR_WEIGHT = 10.0
BIAS_PRIOR_WEIGHT = 300.0
"""In rows. The biases are held more tightly, since the next batch has another mix of classes."""


def opinions_in(table: Table, columns: Mapping[str, str], classes: Vocabulary) -> Array:
    """Probabilities by class, from a table's `columns` by class.

    A row without an opinion is NaN, and one whose label is none of the classes is zeros.
    """
    if LABELS in columns:
        labels = classes.stated(table.labels(columns[LABELS], "incumbent column"))
        found = classes.find(labels)
        opinions = one_hot(found, len(classes)) * (found >= 0)[:, None]
        opinions[[label is None for label in labels]] = np.nan
        return opinions
    marks = table.marks
    given = {}
    for label, name in columns.items():
        cells = table.column(name, "incumbent column")
        values, is_word = numbers(cells, marks.stated or marks.shown or marks.usual, marks.dots_are_decimal)
        given[label] = np.where(is_word, np.inf, values)
        check_probabilities(given[label], name, table)
    return _from_probabilities(given, classes)


def check_probabilities(values: Array, name: str, table: Table) -> None:
    is_bad = (values < 0) | (values > 1)
    if is_bad.any():
        row = int(is_bad.argmax())
        raise InputError(
            f"{table.where(row)}: the incumbent's column {quote(name)} holds {quote(table.column(name)[row])}, "
            "which is no probability. Give a number from 0 to 1, or leave the cell empty."
        )


def spread(labels: list[str], classes: Vocabulary) -> tuple[Array, Array]:
    """Where the probabilities of these classes go among all, and the shares of the others in what they leave."""
    found = classes.find(labels)
    places = one_hot(found, len(classes)) * (found >= 0)[:, None]
    others = 1 - places.max(0)
    return places, others / max(others.sum(), 1)


def _from_probabilities(given: Mapping[str, Array], classes: Vocabulary) -> Array:
    places, others = spread(list(given), classes)
    values = np.column_stack(list(given.values()))
    return values @ places + (1 - values.sum(1, keepdims=True)).clip(0) * others


def own_column(encoder: TableEncoder, name: str) -> Column:
    return encoder.columns.get(name) or next(own for key, own in encoder.columns.items() if fold(key) == fold(name))


def class_spellings(column: Column, classes: Vocabulary) -> dict[str, int]:
    """Each name that a class has had, as a column of categories reads it."""
    names = [(name, index) for name, index in classes.state()["spellings"] if index >= 0]
    cells = pl.Series([name for name, _ in names], dtype=pl.String)
    read = column.parse(cells, Table({}, np.arange(len(names))))
    return {value: index for value, (_, index) in zip(read.tolist(), names, strict=True) if value}


def opinions_of(cells: Cells, columns: Mapping[str, str], encoder: TableEncoder, classes: Vocabulary) -> Array:
    """As `opinions_in`, from parsed cells. A label that is no class is no opinion."""
    if LABELS not in columns:
        given = {label: cells.values[own_column(encoder, name).name] for label, name in columns.items()}
        return _from_probabilities(given, classes)
    column = own_column(encoder, columns[LABELS])
    spellings = class_spellings(column, classes)
    found = np.array([spellings.get(value, -1) for value in cells.values[column.name].tolist()], np.int64)
    return np.where(found[:, None] >= 0, one_hot(found, len(classes)), np.nan)


def partly_hidden(cells: Cells, columns: Mapping[str, str], encoder: TableEncoder, rng: np.random.Generator) -> Cells:
    hidden = rng.random(len(cells)) < HIDDEN_SHARE
    values = dict(cells.values)
    for label, name in columns.items():
        name = own_column(encoder, name).name
        values[name] = np.where(hidden, np.nan if label else "", values[name])
    return Cells(values, len(cells))


class Pooling(Stateful):
    """The weights, and both opinions of the recent rows that had one of the incumbent's. The ledger has the labels."""

    saved = shared = ("weights", "biases", "floor", "positions", "own", "theirs")

    def __init__(self, columns: Mapping[str, str] | None = None) -> None:
        self.weights: Array = np.array(START)
        self.biases: Array = np.zeros(0)
        self.floor = LABEL_FLOOR if columns and LABELS in columns else FLOOR
        self.positions: Array = np.zeros(0, np.int64)
        self.own: Array = np.zeros((0, 0), np.float32)
        self.theirs: Array = np.zeros((0, 0), np.float32)

    def remap_classes(self, mapping: ClassMap) -> None:
        size = len(mapping.targets)
        self.own = mapping.shares(widen(self.own, size))
        self.theirs = mapping.shares(widen(self.theirs, size))
        self.biases = widen(self.biases, size)[mapping.largest]

    def pooled(self, scores: Array, opinions: Array) -> Array:
        """A row without an opinion keeps its scores."""
        n_classes = scores.shape[1]
        logs = self._logs(scores, np.nan_to_num(opinions[:, :n_classes]))
        pooled = scipy.special.softmax(np.tensordot(self.weights, logs, 1) + widen(self.biases, n_classes), axis=1)
        return np.where(np.isnan(opinions[:, :1]), scores, pooled)

    def _logs(self, own: Array, theirs: Array) -> Array:
        return np.log(np.stack([own + FLOOR, theirs + self.floor]), dtype=float)

    def learn(self, positions: Array, scores: Array, opinions: Array, ledger: Ledger, transition: Array) -> None:
        n_classes = len(transition)
        new = ~np.isnan(opinions[:, 0]) & ~np.isnan(scores[:, 0])

        def extended(old: Array, more: Array) -> Array:
            return np.concatenate([widen(old, n_classes), more[new, :n_classes]], dtype=np.float32)[-KEPT_ROWS:]

        self.positions = np.concatenate([self.positions, positions[new]])[-KEPT_ROWS:]
        self.own = extended(self.own, scores)
        self.theirs = extended(self.theirs, opinions)
        entries = ledger.at(self.positions)
        if new.any() and (entries >= 0).any():
            rows = ledger.entries.take(entries[entries >= 0])
            likelihood = np.where(rows.trusted[:, None], one_hot(rows.label, n_classes), transition.T[rows.label])
            weights = rows.weight * 0.5 ** ((rows.position.max() - rows.position) / HALF_LIFE)
            self._fit(self._logs(self.own, self.theirs)[:, entries >= 0], likelihood + 1e-4, weights)

    def _fit(self, logs: Array, likelihood: Array, weights: Array) -> None:
        """`likelihood` is the chance of each row's label under each true class."""
        n_classes = logs.shape[2]
        logs = logs - logs.mean(2, keepdims=True)
        stretch, offset = (1.0, np.zeros(n_classes)) if self.floor == LABEL_FLOOR else _stretching(logs[1])
        logs[1] = stretch * logs[1] + offset
        start = np.r_[START, np.zeros(n_classes)]
        strength = np.r_[PRIOR_WEIGHT, PRIOR_WEIGHT, np.full(n_classes, BIAS_PRIOR_WEIGHT)]

        def objective(point: Array) -> tuple[float, Array]:
            prior = scipy.special.softmax(np.tensordot(point[:2], logs, 1) + point[2:], axis=1)
            joint = prior * likelihood
            evidence = joint.sum(1, keepdims=True)
            errors = (prior - joint / evidence) * weights[:, None]
            loss = strength @ (point - start) ** 2 / 2 - weights @ np.log(evidence[:, 0])
            slope = strength * (point - start) + np.r_[logs.reshape(2, -1) @ errors.ravel(), errors.sum(0)]
            return loss / weights.sum(), slope / weights.sum()

        bounds = [(0, None)] * 2 + [(None, None)] * n_classes
        point = scipy.optimize.minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 30}).x
        self.weights = point[:2] * [1, stretch]
        self.biases = point[2:] + point[1] * offset


def _stretching(logs: Array) -> tuple[float, Array]:
    """The factor and the offset that bring them up to `LEAST_SIZE` and `LEAST_SPREAD`."""

    def factor(values: Array, least: float) -> float:
        size = np.sqrt((values**2).sum(1).mean())
        return float(least / np.clip(size, least / MOST_STRETCH, least))

    about_zero = factor(logs, LEAST_SIZE)
    mean = about_zero * logs.mean(0)
    about_mean = factor(about_zero * logs - mean, LEAST_SPREAD)
    return about_zero * about_mean, (1 - about_mean) * mean

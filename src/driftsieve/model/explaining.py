"""Which columns moved a prediction, for any method: replace a cell by other recent values, and see what changes."""

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError
from driftsieve.data.table import Table
from driftsieve.encoders.category import Category
from driftsieve.encoders.matrix import Matrix
from driftsieve.encoders.number import Number
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.table import TableEncoder
from driftsieve.model.model import Model

TRIALS = 20
"""The most times that a row is scored with a cell replaced."""
REPLACEMENTS = (2, 6)
"""The least and most values that one cell is replaced by."""
BACKGROUND_ROWS, RANKED_ROWS = 1000, 150
SCREENING_TRIALS = 3000
"""A table with too many columns to try in each row is first screened, by scoring so many rows in all."""
MOST_RANKED_COLUMNS = 1500
CHUNK_CELLS = 1_000_000

_IMPORTANCE: WeakKeyDictionary[Model, dict[str, float]] = WeakKeyDictionary()
"""Of read-only models, which cannot change. It takes longer than the rest of a check."""


class Reasons(NamedTuple):
    """Shaped (rows, columns tried), the largest effect first."""

    columns: Array
    """Positions in `Explainer.names`."""
    effects: Array
    """The chance of the explained class, less its mean with other values in the cell. Above 0, the cell raised it."""


class _Background:
    """A column's recent values, sorted so that equal ones stand together."""

    def __init__(self, values: Array) -> None:
        self.places: dict[str, int] = {}
        if values.dtype == object:
            distinct, counts = np.unique(values, return_counts=True)
            self.places = {value: at for at, value in enumerate(distinct[np.argsort(-counts, kind="stable")])}
        keys = self._keys(values)
        self.keys, self.values = np.sort(keys), values[np.argsort(keys)]

    def _keys(self, values: Array) -> Array:
        return np.array([self.places.get(value, -1) for value in values.tolist()]) if self.places else values

    def spans(self, own: Array) -> tuple[Array, Array]:
        """Where the values equal to each of `own` start, and how many they are."""
        start = np.searchsorted(self.keys, keys := self._keys(own))
        return start, np.searchsorted(self.keys, keys, "right") - start

    def other(self, start: Array, equal: Array, quantile: float) -> Array:
        """That quantile of the values outside each span."""
        at = (quantile * (len(self.keys) - equal)).astype(int)
        return self.values[np.minimum(at + equal * (at >= start), len(self.keys) - 1)]

    def varied(self, count: int) -> Array:
        """Distinct values from one extreme to the other."""
        firsts = np.unique(self.keys, return_index=True)[1]
        return self.values[firsts[np.linspace(0, len(firsts) - 1, count).round().astype(int)]]


def _described(encoder: TableEncoder, rows: int) -> dict[str, Array]:
    """Stand-ins for recent rows, from the encoder's scales and categories, for a model that has kept none."""
    rng, found = np.random.default_rng(0), {}
    for name, column in encoder.columns.items():
        if isinstance(column, Category):
            found[name] = rng.choice(np.array(list(column.slots) or [""], object), rows)
        elif isinstance(column, Number) and column.ranges:
            slot = column.ranges[-1][0]
            found[name] = rng.normal(encoder.layout.centre[slot], encoder.layout.scale[slot], rows)
    return found


def can_explain(model: Model) -> bool:
    return model.encoder.space.kind == "table" and Matrix.kind not in model.encoder.kinds.values()


class Explainer:
    """A row's reasons depend on the model and on that row alone. A text or an image is compared with an empty cell."""

    def __init__(self, model: Model) -> None:
        if not can_explain(model):
            raise InputError("An explanation names the columns of a table, and this model has one kind of input only.")
        self.model, self.names = model, list(model.encoder.columns)
        recent = model.monitor.profile.sample(BACKGROUND_ROWS) or _described(model.encoder, BACKGROUND_ROWS)
        rows = len(next(iter(recent.values()), [0]))
        gaps = {name: pl.Series([None], dtype=pl.String) for name in self.names if name not in recent}
        blank = Table(gaps, np.zeros(1, int))
        self.blanks = {name: model.encoder.columns[name].parse(cell, blank) for name, cell in gaps.items()}
        self.examples = Cells(recent | {name: cell.repeat(rows) for name, cell in self.blanks.items()}, rows)
        self.backgrounds = {name: _Background(values) for name, values in recent.items()}
        self.replacements = int(np.clip(TRIALS // len(self.names), *REPLACEMENTS))
        self.tried = min(TRIALS // self.replacements, len(self.names))

    def _scores(self, cells: Cells, changes: dict[str, tuple[Array, Array]]) -> Array:
        """With, for some columns, these rows set to these values."""
        values = dict(cells.values)
        for name, (rows, others) in changes.items():
            values[name] = values[name].copy()
            values[name][rows] = others
        return self.model.probabilities(Cells(values, len(cells)))

    @cached_property
    def _sensitivity(self) -> Array:
        """How far each column can move a prediction. Texts and images are always tried."""
        found, count = np.full(len(self.names), np.inf), int(np.clip(SCREENING_TRIALS // len(self.names), 2, 200))
        rows = np.arange(count) * 37 % len(self.examples)
        before = self.model.probabilities(self.examples[rows])
        columns = [at for at, name in enumerate(self.names) if name in self.backgrounds]
        for part in chunks(len(columns), max(CHUNK_CELLS // (count * len(self.names)), 1)):
            changes = {
                self.names[at]: (place * count + np.arange(count), self.backgrounds[self.names[at]].varied(count))
                for place, at in enumerate(columns[part])
            }
            after = self._scores(self.examples[np.tile(rows, len(changes))], changes).reshape(len(changes), count, -1)
            found[columns[part]] = np.sqrt((np.abs(after - before).max(2) ** 2).mean(1))
        return found

    def explain(self, cells: Cells, scores: Array, classes: Array) -> Reasons:
        """Why each row has the probability that `scores` gives its entry of `classes`."""
        n, every = len(cells), np.arange(len(cells))
        spans = {name: past.spans(cells.values[name]) for name, past in self.backgrounds.items()}
        differing, remote = np.ones((2, n, len(self.names)))
        for at, name in enumerate(self.names):
            if name in spans:
                (start, equal), past = spans[name], self.backgrounds[name]
                differing[:, at] = 1 - equal / len(past.keys)
                remote[:, at] = 1 if past.places else 0.5 + 2 * np.abs((start + equal / 2) / len(past.keys) - 0.5)
        columns = np.tile(np.arange(self.tried), (n, 1))
        if self.tried < len(self.names):
            columns = np.argsort(-self._sensitivity * (differing * remote), axis=1, kind="stable")[:, : self.tried]
        effects = np.zeros(columns.shape)
        for place, own in enumerate(columns.T):
            groups = {self.names[at]: np.flatnonzero(own == at) for at in np.unique(own).tolist()}
            for quantile in (np.arange(self.replacements) + 0.5) / self.replacements:
                changes = {
                    name: (rows, self.backgrounds[name].other(spans[name][0][rows], spans[name][1][rows], quantile))
                    if name in spans
                    else (rows, self.blanks[name])
                    for name, rows in groups.items()
                }
                effects[:, place] += (scores - self._scores(cells, changes))[every, classes]
        effects *= np.take_along_axis(differing, columns, 1) / self.replacements
        order = np.argsort(-np.abs(effects).round(6), axis=1, kind="stable")
        return Reasons(np.take_along_axis(columns, order, 1), np.take_along_axis(effects, order, 1))


def importance(model: Model) -> dict[str, float]:
    """The mean size of each column's effect on recent rows, the largest first. Texts and images are left out.

    It is empty for a model that cannot be explained, or whose table is too wide to screen.
    """
    if not can_explain(model) or len(model.encoder.columns) > MOST_RANKED_COLUMNS:
        return {}
    if not model.read_only:
        return _importance(model)
    if model not in _IMPORTANCE:
        _IMPORTANCE[model] = _importance(model)
    return dict(_IMPORTANCE[model])


def _importance(model: Model) -> dict[str, float]:
    explainer = Explainer(model)
    cells = explainer.examples[np.unique(np.linspace(0, len(explainer.examples) - 1, RANKED_ROWS).astype(int))]
    scores = model.probabilities(cells)
    columns, effects = explainer.explain(cells, scores, scores.argmax(1))
    sizes = np.bincount(columns.ravel(), np.abs(effects).ravel(), len(explainer.names)) / len(cells)
    ranked = ((explainer.names[at], float(sizes[at])) for at in np.argsort(-sizes, kind="stable"))
    return {name: size for name, size in ranked if name in explainer.backgrounds}

"""Gradient-boosted trees that never stop growing."""

from typing import TYPE_CHECKING

import numpy as np

from driftsieve.core.arrays import Array, class_chances, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.memory.buffer import Window
from driftsieve.methods.sieve.experts.base import Expert
from driftsieve.methods.sieve.memory import Memory, relabel
from driftsieve.methods.sieve.statistics import TargetStatistics
from driftsieve.ops.oblivious import BINS, add_trees, choose_splits, newton_steps

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows, Value

DEPTH, RATE, SHRINKAGE = 4, 0.15, 50.0
STRIDE = 0.85
"""With a share of the usual trees, the rate is divided by that share to this power. They then do nearly as well."""
TREES_PER_ROW, FIRST_TREES = 0.02, 60
"""No timestep grows more trees than the first, since more would only fit the same window more closely."""
FULL_BATCH, FULL_SHARE = 1000, 0.15
"""While the window fills, more trees are grown. A batch below both these rows and this share of it gets only a part."""
FEW_CLASSES = 5
"""With more, fewer trees are grown: each costs more, and the ablation finds that they add less."""
LIFETIME, MOST_TREES = 70, 240
"""A tree's weight falls by a factor of e while so many later ones are grown."""
SPLIT_ROWS, LEAF_ROWS, TRIED_FEATURES = 1500, 5000, 24
TREES_PER_SAMPLE = 3
"""Drawing rows costs a tenth of a tree. Each tree still searches another part of them for its splits."""
HALF_LIFE = 2000.0
WINDOW, MOST_CELLS, MAX_CLASSES = 2, 8_000_000, 100
"""It remembers so many times the buffer's rows, at a byte a cell."""
BINS_PER_UNIT = 10
FAVOUR = 3.0
"""How much likelier a feature is to be tried for each recent split on it."""
IMPARTIAL = 4
"""One tree in so many favours none. Otherwise a feature that only later becomes useful might never be tried."""


class Boosted(Expert):
    """Each timestep the trees so far fade a little, and new ones are fitted to what they leave over on recent rows.

    So nothing is ever refitted. A category enters as its target statistics from before the row arrived. Those
    features are numbered from the end, by negative indices, so that dense ones can be appended.
    """

    name = "boosted"
    may_wait = True
    saved = ("statistics", "window", "features", "thresholds", "values", "width")
    shared = ("features", "thresholds", "values")

    def __init__(self) -> None:
        self.statistics, self.window = TargetStatistics(), Window(0)
        self.features: Array = np.zeros((0, DEPTH), np.int64)
        self.thresholds: Array = np.zeros((0, DEPTH), np.uint8)
        self.values: Array = np.zeros((0, 0, 2**DEPTH), np.float32)  # by tree, class and leaf
        self.width = 0  # of the window's dense features

    @property
    def is_active(self) -> bool:
        return len(self.features) > 0 and len(self.statistics.counts) <= MAX_CLASSES

    def grow(self, n_classes: int, space: Space) -> None:
        self.statistics.grow(n_classes, space)
        if n_classes <= MAX_CLASSES:
            self.values = widen(self.values, n_classes, axis=1)

    def _binned(self, rows: Encoded) -> Array:
        """Each feature's bins lie together in memory, as the trees need them."""
        both = np.hstack([rows.x, self.statistics.features(rows.codes)[:, ::-1]], dtype=np.float32)
        bins = (np.rint(both * BINS_PER_UNIT) + BINS // 2).clip(0, BINS - 1)
        return np.asfortranarray(bins.astype(np.uint8))

    def _sum(self, bins: Array) -> Array:
        logits = np.zeros((self.values.shape[1], len(bins)), np.float32)
        add_trees(bins.T, self.features, self.thresholds, self.values, logits)
        return logits

    def _chances(self, logits: Array) -> Array:
        return class_chances(logits + np.log(self.statistics.shares, dtype=np.float32)[:, None])

    def learn(self, batch: Batch, memory: Memory) -> None:
        if len(self.statistics.counts) <= MAX_CLASSES:
            self._remember(batch, memory, trusted=False)
            self.statistics.add(batch.codes, memory.arrivals(batch), len(batch))
            self._boost(len(batch), memory)

    def revise(self, revision: Revision, memory: Memory) -> None:
        rows = revision.rows
        relabel(self.window, revision)
        if (added := revision.previous < 0).any():
            self._remember(rows[added], memory, revision.trusted)
        self.statistics.add(rows.codes, memory.changes(revision), 0)
        self._boost(int((rows.y != revision.previous).sum()), memory)  # more trees on the same labels only overfit

    def remap(self, mapping: ClassMap, memory: Memory) -> bool:
        """The trees are grown anew."""
        window = self.window
        self.statistics.remap_classes(mapping)
        window.capacity = len(window)
        window.remap_classes(mapping)
        if not len(window) or len(mapping.targets) > MAX_CLASSES:
            return False
        self.features, self.thresholds = self.features[:0], self.thresholds[:0]
        self.values = mapping.summed(self.values[:0].transpose(0, 2, 1)).transpose(0, 2, 1)
        window.notes = window.notes | {"logits": np.zeros((len(window), mapping.size), np.float32)}
        self._boost(len(window), memory)
        return True

    def _remember(self, batch: Batch, memory: Memory, trusted: bool) -> None:
        batch = batch[-WINDOW * memory.buffer.capacity :]
        window, bins = self.window, self._binned(batch.inputs)
        if added := bins.shape[1] - window.x.shape[1]:  # they were zero so far
            window.x = np.insert(window.x.astype(np.uint8), [self.width] * added, BINS // 2, axis=1)
        self.width, window.capacity = (
            batch.x.shape[1],
            min(WINDOW * memory.buffer.capacity, MOST_CELLS // bins.shape[1]),
        )
        window.notes = {
            name: widen(note, self.values.shape[1]) if note.ndim == 2 else note for name, note in window.notes.items()
        }
        notes = {"logits": self._sum(bins).T, "trusted": np.full(len(batch), trusted), "mass": batch.mass}
        window.push(Batch(bins, batch.y, batch.ids), 0, **notes)

    def _boost(self, new_rows: int, memory: Memory) -> None:
        window, rng = self.window, memory.context.rng("boosted")
        window.x = np.asfortranarray(window.x)
        bins, n_classes = window.x.T, self.values.shape[1]
        varied = np.flatnonzero(bins.min(1) < bins.max(1))
        fresh = min(new_rows / len(window), 1)
        early = FIRST_TREES * fresh**0.5 * min(max(new_rows / FULL_BATCH, fresh / FULL_SHARE), 1)
        effort = memory.effort
        wanted = effort * min(max(TREES_PER_ROW * new_rows, early), FIRST_TREES)
        count = int(wanted * min(FEW_CLASSES / n_classes, 1) ** 0.5 + rng.random())
        if not len(varied) or not count:
            return
        fade = np.float32(np.exp(-count / effort / LIFETIME))
        logits = np.ascontiguousarray(widen(window.notes["logits"], n_classes).T) * fade
        targets = np.ascontiguousarray(memory.targets(window).T)
        features, thresholds = np.zeros((count, DEPTH), np.int64), np.zeros((count, DEPTH), np.uint8)
        values = np.zeros((count, n_classes, 2**DEPTH), np.float32)
        uses = 1 + FAVOUR * np.bincount(self.features[:LIFETIME].ravel() % len(bins), minlength=len(bins))
        priors = np.log(self.statistics.shares, dtype=np.float32)[:, None]
        for tree in range(count):
            if tree % TREES_PER_SAMPLE == 0:
                sample = _recent_sample(window.notes["mass"], rng)
                sampled_targets = targets.take(sample, 1)
            chances = class_chances(logits.take(sample, 1) + priors)
            slopes = sampled_targets - chances
            start = rng.integers(max(len(sample) - SPLIT_ROWS, 0) + 1)
            searched = slice(start, start + SPLIT_ROWS)
            order = np.argsort(rng.standard_exponential(len(varied)) / (uses[varied] if tree % IMPARTIAL else 1))
            tried = varied[order[: min(TRIED_FEATURES, round(0.6 * len(varied)))]]
            candidates = bins[tried].take(sample[searched], 1)
            label = window.y[sample[start]]  # one class chooses the splits: a common one more often
            places, thresholds[tree] = choose_splits(candidates, slopes[label, searched], DEPTH, SHRINKAGE)
            chosen = tried[places]
            uses[chosen] += FAVOUR
            features[tree] = chosen - len(bins) * (chosen >= self.width)
            steps = newton_steps(bins[chosen].take(sample, 1), thresholds[tree], slopes, chances, SHRINKAGE)
            values[tree] = RATE / effort**STRIDE * (1 - 1 / n_classes) * steps
            add_trees(bins, features[tree, None], thresholds[tree, None], values[tree, None], logits)
        window.notes = window.notes | {"logits": logits.T}
        tables = (features, self.features), (thresholds, self.thresholds), (values, self.values * fade)
        self.features, self.thresholds, self.values = (np.concatenate(pair)[:MOST_TREES] for pair in tables)

    def opinions(self, rows: Encoded, memory: Memory) -> Array:
        return self._chances(self._sum(self._binned(rows))).T[None]

    def onnx(self, rows: "GraphRows", memory: Memory) -> "Value":
        both, graph, (n_trees, n_classes, n_leaves) = rows.x.cast(np.float32), rows.x.graph, self.values.shape
        if rows.codes is not None:
            statistics = self.statistics.onnx(rows.codes, rows.n_codes).cast(np.float32)
            both = graph(
                "Concat", both, statistics.columns(np.arange(rows.n_codes * self.statistics.WIDTH)[::-1]), axis=1
            )
        bins = (both.columns(self.features) * np.float32(BINS_PER_UNIT))("Round") + np.float32(BINS // 2)
        above = bins("Min", np.float32(BINS - 1)) > self.thresholds.astype(np.float32)
        leaves = (above.cast(np.int64) * 2 ** np.arange(DEPTH)).sum(2) + np.arange(n_trees) * n_leaves
        values = graph("Gather", self.values.transpose(0, 2, 1).reshape(-1, n_classes), leaves).cast(np.float64)
        return (values.sum(1) + np.log(self.statistics.shares))("Softmax", axis=1).reshape(0, 1, n_classes)


def _recent_sample(mass: Array, rng: np.random.Generator) -> Array:
    """Drawn with replacement, with chances in proportion to `mass` that halve every `HALF_LIFE` rows from the last."""
    rows, reach = len(mass), HALF_LIFE / np.log(2)
    if (mass != 1).any():
        chances = mass * np.exp((np.arange(rows) - rows) / reach)
        return rng.choice(rows, min(LEAF_ROWS, 2 * rows), p=chances / chances.sum())
    ages = -reach * np.log1p(rng.random(min(LEAF_ROWS, 2 * rows)) * np.expm1(-rows / reach))
    return rows - 1 - ages.astype(np.int64)

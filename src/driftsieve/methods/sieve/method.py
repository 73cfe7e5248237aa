"""`sieve`: bias, shift and noise, each answered in closed form."""

from typing import Literal

import numpy as np
from pydantic import Field

from driftsieve.core.arrays import Array, as_shares, chunks, one_hot, widen
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.errors import InputError
from driftsieve.core.space import Space
from driftsieve.memory.buffer import Window
from driftsieve.memory.reservoir import Reservoir
from driftsieve.methods.base import TESTED_ROWS, Context, Method, MethodConfig, tested_rows
from driftsieve.methods.sieve import forest, neighbours, ridge
from driftsieve.methods.sieve.mixture import Mixture
from driftsieve.methods.sieve.remembrance import Remembrance
from driftsieve.methods.sieve.sifting import sift
from driftsieve.ops.calibration import UNCALIBRATED, calibrate, fit_sharpness
from driftsieve.ops.transition import estimate_noise, unmixing

NOISE_ROWS, SAMPLE_ROWS = 5000, 4000
CALIBRATION_ROWS, CALIBRATION_HALF_LIFE = 3000, 1500.0
RARE = 0.05
ARRIVAL_SAY = 0.35
NOISE_REFIT, CALIBRATION_REFIT = 0.6, 0.3
"""On a table, T and the calibration are each fitted again once this share of its rows is new."""
TABLE_FEATURES = {"mixed": 160, "long": 256}


class SieveConfig(MethodConfig):
    buffer_size: int = Field(4000, ge=1)
    """The most rows stored: the latest on a table, or else a sample of the whole stream."""
    memory: Literal["mixed", "long"] = "mixed"
    """`mixed` follows drift. `long` keeps the long memory alone, which weighs every row alike, whatever the order."""
    remembrance: float = Field(0.5, ge=0)
    """How much accuracy on recent rows may be given up to keep the past. 0 serves the next batch alone."""
    random_features: int | None = Field(None, ge=0, le=8192)
    """The number of random ReLU features: by default 160 on tables (256 if `long`), and none on an encoder's output."""
    correct_noise: bool = True
    """Whether to estimate the noise matrix and undo it."""

    @property
    def hurries_backlogs(self) -> bool:
        return True


class Sieve(Method):
    """Experts estimate the share of each *observed* label; their mixture is then corrected and calibrated.

    Every expert is an average of labels, so it estimates Tᵀp and one solve with T recovers p. Ridge regressions at
    three memories are always among them. The buffer is spent in one of two ways. On a table it is a window, for
    neighbours and trees that follow drift. On a pretrained encoder's output, whose meaning moves little, or with
    `memory=long`, it is a sample of the whole stream, on which the long memory is sifted.
    """

    Options = SieveConfig
    config: SieveConfig
    saved = (
        "ridge", "window", "sample", "forest", "mixture", "remembrance", "arrivals", "hindsight", "transition",
        "sharpness", "unfitted", "uncalibrated",
    )  # fmt: skip

    def __init__(self, config: SieveConfig, context: Context) -> None:
        super().__init__(config, context)
        if not context.space.is_vector:
            raise InputError("sieve learns from fixed features. Choose a neural method to train a whole network.")
        on_table, self.long_only = context.space.kind == "table", config.memory == "long"
        self.windowed = on_table and not self.long_only
        n_features = (
            TABLE_FEATURES[config.memory] * on_table if config.random_features is None else config.random_features
        )
        self.ridge = ridge.RidgeExperts(n_features, self.long_only, context.seed)
        self.window, self.sample = Window(config.buffer_size), Reservoir(config.buffer_size)
        self.forest = forest.Forest()
        self.mixture = Mixture(len(self.ridge) + self.windowed * (neighbours.EXPERTS + forest.READINGS))
        self.remembrance = Remembrance(config.remembrance, prefer_long=not self.windowed)
        # Scores of recent rows, without their inputs: from before each was learnt, and leave-one-out from just after.
        self.arrivals, self.hindsight = Window(CALIBRATION_ROWS), Window(NOISE_ROWS)
        self.transition: Array = np.eye(0)
        self.sharpness: Array = np.array(UNCALIBRATED)
        self.unfitted = self.uncalibrated = 0  # rows since T, and the sharpness, were last fitted
        self._last_asked: tuple[Array, Array] | None = None
        self._voters: list[neighbours.Voters] = []

    def grow(self, n_classes: int, space: Space) -> None:
        for part in (self.ridge, self.window, self.sample, self.forest, self.remembrance):
            part.grow(n_classes, space)
        for record in (self.arrivals, self.hindsight):
            record.notes = {name: widen(scores, n_classes) for name, scores in record.notes.items()}
        known, grown = len(self.transition), np.eye(n_classes)
        grown[:known, :known] = self.transition
        self.transition, self._last_asked, self._voters = grown, None, []

    def learn(self, batch: Batch) -> Array:
        if len(batch) <= max(self.remembrance.rows, 12):
            return self._step(batch)
        # A batch larger than all before it: hold a third back, so that the experts are judged on its like.
        held = self.context.rng("holdout").permutation(len(batch)) < len(batch) // 3
        left_out = np.empty((len(batch), self.context.n_classes))
        left_out[~held], left_out[held] = self._step(batch[~held]), self._step(batch[held])
        return left_out

    def _step(self, batch: Batch) -> Array:
        on_arrival = self._judge(batch) if self.remembrance.rows else None
        features, untrusted = self.ridge.features(batch.x, np.float32), np.zeros(len(batch), bool)
        self.ridge.add(features, batch)
        if self.windowed:
            stayed = self.window.push(batch, self.floor, trusted=untrusted)[: -len(batch)]
            self.forest.learn(self.window.rows, stayed, self.floor, self.context.rng("forest"))
        else:
            self.sample.offer(batch, self.context.rng("buffer"), None, self.floor, trusted=untrusted)
        left_out = self.ridge.leave_one_out(self._solve()[: 1 + self.windowed], features, batch)
        self.hindsight.push(_labels_only(batch), scores=left_out.astype(np.float32))
        self.unfitted += len(batch)
        self.uncalibrated += len(batch)
        if self.windowed and self.config.correct_noise and self.unfitted >= NOISE_REFIT * len(self.hindsight):
            self._fit_noise()
        self.remembrance.count(batch.y, left_out.argmax(1))
        if len(self.arrivals):
            self._calibrate()
        if on_arrival is not None and self.windowed:  # neighbours and trees know what the ridge does not
            tested = tested_rows(len(batch))
            left_out[tested] += ARRIVAL_SAY * (on_arrival - left_out[tested])
        return left_out

    def _judge(self, batch: Batch) -> Array:
        """Test the experts on rows that they are about to learn, and return the mixture's scores."""
        rows = batch[tested_rows(len(batch))]
        opinions = self._opinions(rows.x)
        mixed, long = self.mixture.blend(opinions), opinions[0]
        self.arrivals.push(_labels_only(rows), mixed=mixed.astype(np.float32), long=long.astype(np.float32))
        self.mixture.update(opinions, rows.y, elapsed=len(batch))
        return mixed

    def _solve(self) -> list[ridge.Solution]:
        """Bring every expert up to date with the sums and the buffer."""
        self._last_asked, self._voters, refined = None, [], None
        if self.windowed:
            self.forest.fill(*self._window_targets())
        else:
            features, trusted = self.ridge.features(self.sample.x), self.sample.notes["trusted"]
            refined, self.transition = sift(
                self.ridge.long, features, self.sample.y, trusted, self.transition, self._unsampled()
            )
        return self.ridge.solve(self.transition, refined)

    def _unsampled(self) -> tuple[Array, Array] | None:
        """The scores and labels of as many recent rows as a small sample needs beside it to estimate T."""
        if not self.config.correct_noise:
            return None
        rows = np.flatnonzero(~np.isin(self.hindsight.ids, self.sample.ids))[::-1][
            : max(SAMPLE_ROWS - len(self.sample), 0)
        ]
        return self.hindsight.notes.get("scores", self.transition)[rows], self.hindsight.y[rows]

    def _fit_noise(self) -> None:
        """If nearly all labels are one class, the rest are not cleaned away: the noise cannot be large."""
        scores, labels = self.hindsight.notes["scores"], self.hindsight.y
        self.unfitted = 0
        lopsided = _minority(labels) < RARE * len(labels)
        self.transition = np.eye(scores.shape[1]) if lopsided else estimate_noise(scores, labels).transition

    def _calibrate(self) -> None:
        mixed, long, labels = self.arrivals.notes["mixed"], self.arrivals.notes["long"], self.arrivals.y
        if not self.long_only:
            self.remembrance.decide(mixed, long, labels, 1 - self.transition.diagonal().mean())
        if self.windowed and self.unfitted and self.uncalibrated < CALIBRATION_REFIT * len(labels):
            return
        self.uncalibrated = 0
        weights = 0.5 ** ((self.arrivals.ids.max() - self.arrivals.ids) / CALIBRATION_HALF_LIFE)
        shares = (long if self.remembrance.everywhere else mixed) @ unmixing(self.transition)
        fitted = fit_sharpness(shares, labels, self.transition, weights, self.sharpness)
        # With a rare class the fit rests on a few rows, and its jitter would make days' scores incomparable.
        others = _minority(labels)
        pace = 1.0 if others > RARE * len(labels) else others / (RARE * CALIBRATION_ROWS) / 2
        self.sharpness = self.sharpness + pace * (fitted - self.sharpness)

    def _window_targets(self) -> tuple[Array, Array]:
        """The window's labels as shares of observed labels, and its rows' ages."""
        targets, trusted = one_hot(self.window.y, len(self.transition), np.float32), self.window.notes["trusted"]
        targets[trusted] = self.transition[self.window.y[trusted]]
        return targets, self.window.ids.max() - self.window.ids

    def voters(self) -> list[neighbours.Voters]:
        """The latest rows, in each space."""
        if not self._voters:
            newest_first = slice(None, -neighbours.REACH - 1, -1)
            targets, ages = (values[newest_first].copy() for values in self._window_targets())
            spaces = neighbours.positions(self.window.x[newest_first], self.context.space)
            self._voters = [neighbours.Voters(points, targets, ages) for points in spaces]
        return self._voters

    def _opinions(self, x: Array) -> Array:
        """Each expert's shares of the observed labels, shaped (experts, rows, classes)."""
        asked = self._last_asked  # a batch is usually scored just before it is learnt
        if asked is not None and np.array_equal(asked[0], x):
            return asked[1]
        opinions = [self.ridge.opinions(self.ridge.features(x))]
        if self.windowed:
            opinions += map(neighbours.Voters.votes, self.voters(), neighbours.positions(x, self.context.space))
            opinions.append(self.forest.opinions(x) if len(self.forest) else opinions[0][: forest.READINGS])
        shares = as_shares(np.concatenate(opinions))
        self._last_asked = (x.copy(), shares)
        return shares

    def shares(self, x: Array) -> Array:
        """The chance of each observed label."""
        shares = np.empty((len(x), len(self.transition)))
        for rows in chunks(len(x), TESTED_ROWS):
            opinions = self._opinions(x[rows])
            shares[rows] = self.remembrance.apply(self.mixture.blend(opinions), opinions[0])
        return shares

    def scores(self, x: Array) -> Array:
        return calibrate(self.shares(x) @ unmixing(self.transition), self.sharpness)

    def relabel(self, revision: Revision) -> None:
        self.ridge.revise(revision)
        buffer = self.window if self.windowed else self.sample
        buffer.notes["trusted"][buffer.relabel(revision.rows)] = True
        self._solve()

    def stored(self) -> Batch:
        return (self.window if self.windowed else self.sample).rows


def _minority(labels: Array) -> int:
    """The number of rows outside the commonest class."""
    return len(labels) - int(np.bincount(labels).max())


def _labels_only(batch: Batch) -> Batch:
    return Batch(batch.x[:, :0], batch.y, batch.ids)

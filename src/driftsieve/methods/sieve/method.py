"""`sieve`: bias, shift and noise, each answered in closed form."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from driftsieve.core.arrays import Array, as_shares, chunks, widen
from driftsieve.core.batch import Batch, Encoded, Revision
from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError
from driftsieve.core.space import Space
from driftsieve.memory.buffer import Window
from driftsieve.memory.reservoir import Reservoir
from driftsieve.methods.base import Context, Exported, Method, MethodConfig, rows_at_once, tested_rows
from driftsieve.methods.sieve.experts.base import Expert, Experts
from driftsieve.methods.sieve.experts.boosted import Boosted
from driftsieve.methods.sieve.experts.centroids import Centroids
from driftsieve.methods.sieve.experts.forest import Forest
from driftsieve.methods.sieve.experts.neighbours import ROWS_PER_CLASS, Neighbours
from driftsieve.methods.sieve.experts.rates import Rates
from driftsieve.methods.sieve.experts.retired import Hashed
from driftsieve.methods.sieve.experts.ridge import Ridge
from driftsieve.methods.sieve.experts.sifting import SiftedRidge
from driftsieve.methods.sieve.experts.terms import EvenTerms, Terms
from driftsieve.methods.sieve.memory import Memory, relabel
from driftsieve.methods.sieve.mixture import Mixture
from driftsieve.methods.sieve.pending import Pending
from driftsieve.methods.sieve.recall import Recall
from driftsieve.methods.sieve.turns import Turns
from driftsieve.noise.calibration import FLOOR, Calibrator, rare_floor
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.transition import RARE, minority, signal, through

if TYPE_CHECKING:
    from driftsieve.ops.graph import GraphRows

CALIBRATION_ROWS, MOST_CALIBRATION_ROWS, CALIBRATION_LABELS = 3000, 20_000, 150
"""The calibration is fitted to the first number of rows, or to enough for so many labels of the rarer classes."""
CALIBRATION_CELLS = 1_000_000
TABLE_FLOOR, NOISE_FLOOR = 0.002, 0.3
"""Spread over the classes on a table: the first always, the second times the share of random labels, whose estimate
may be too high and so undo a small share to zero."""
ARRIVAL_WEIGHT = 0.35
ALIKE = 0.65
"""The overlap of two mixes of labels, above which neither is taken for part of a sorted batch."""
AMENDED_ODDS = 6.0
"""Once reviews have amended the long memory, its odds in the mixture are so many times its due. The amendment is fitted
to that opinion alone, and the given labels, by which all are judged, cannot show what it gains."""
FIRST_ROWS = 2000
"""Before so many rows, an expert's weight says too little to save work by."""
TRIAL_ROWS, TRIAL_PERIOD = 1000, 5000
"""An expert that rests is judged on the first so many rows of each period."""
MOST_ROWS, MOST_CELLS = 20_000, 4_000_000
"""The window grows with the classes up to these, which bound the time of a search for neighbours."""
STEADY_WEIGHTS = {"ridge/long 1.0": 0.4, "forest/slow": 0.6}
"""For classes that come in turn. Such rows cannot judge the opinions, and these two did best on days split by class."""
COVERED = 0.85
"""The overlap of the window's mix of classes with the whole stream's, above which it can stand for that."""
TABLE_FEATURES = {"mixed": 160, "long": 256}


class SieveConfig(MethodConfig):
    buffer_size: int = Field(4000, ge=1)
    """The most rows stored: the latest on a table, or else a sample of the whole stream."""
    rows_per_class: int = Field(0, ge=0)
    """A table's window grows beyond `buffer_size` to so many rows a class. It is 20 unless `buffer_size` is given."""
    memory: Literal["mixed", "long"] = "mixed"
    """`mixed` follows drift. `long` keeps the long memory alone, which weighs every row alike, whatever the order."""
    neighbours: bool = True
    """Whether to look up the nearest stored rows on a table. Without that, an export needs no rows."""
    remembrance: float = Field(0.5, ge=0)
    """How much accuracy on recent rows may be given up to keep the past. 0 serves the next batch alone."""
    random_features: int | None = Field(None, ge=0, le=8192)
    """The number of random ReLU features: by default 160 on tables (256 if `long`), and none on an encoder's output."""
    correct_noise: bool = True
    """Whether to estimate the noise matrix and undo it."""

    @model_validator(mode="before")
    @classmethod
    def _grow_by_default(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values if "buffer_size" in values else {"rows_per_class": ROWS_PER_CLASS} | values

    @property
    def hurries_backlogs(self) -> bool:
        return True

    @property
    def takes_weights(self) -> bool:
        return True

    @property
    def uses_reviews(self) -> bool:
        return True

    @property
    def remaps_classes(self) -> bool:
        return True

    @property
    def takes_sparse(self) -> bool:
        return True


class Sieve(Method):
    """Experts estimate the share of each *observed* label; their mixture is then corrected and calibrated.

    Every expert is an average of labels, so it estimates Tᵀp and one solve with T recovers p. Ridge regressions at
    two memories are always among them. The buffer is spent in one of two ways. On a table it is a window, for
    neighbours and trees that follow drift. On a pretrained encoder's output, whose meaning moves little, or with
    `memory=long`, it is a sample of the whole stream, on which the long memory is sifted.
    """

    Options = SieveConfig
    config: SieveConfig
    saved = ("experts", "memory", "pending", "mixture", "recall", "turns", "arrivals", "calibrator")

    def __init__(self, config: SieveConfig, context: Context) -> None:
        super().__init__(config, context)
        if not context.space.is_vector:
            raise InputError("sieve learns from fixed features. Choose a neural method to train a whole network.")
        self.windowed = context.space.kind == "table" and config.memory == "mixed"
        self.memory = Memory((Window if self.windowed else Reservoir)(config.buffer_size), context)
        self.experts = Experts(self.choose_experts())
        self.pending = Pending()
        self.mixture = Mixture(self.ridge.opinion_names)
        self.recall = Recall(config.remembrance, prefer_long=not self.windowed)
        self.turns = Turns()
        self.arrivals = Window(CALIBRATION_ROWS)  # scores of recent rows, from before each was learnt
        self.calibrator = Calibrator()
        self._last_asked: tuple[Encoded, dict[str, Array]] | None = None

    def choose_experts(self) -> list[Expert]:
        """`Ridge` comes first, since others learn from its sums."""
        config, seed, n_features = self.config, self.context.seed, self.config.random_features
        is_table = self.context.space.kind == "table"
        if n_features is None:
            n_features = TABLE_FEATURES[config.memory] * is_table
        lasting = [Centroids(), Terms(), *([EvenTerms()] if is_table else [])]
        if self.windowed:
            nearest = [Neighbours()] if config.neighbours else []
            return [Ridge(n_features, False, seed), *nearest, Forest(), *lasting, Hashed(), Boosted(), Rates()]
        return [SiftedRidge(n_features, config.memory == "long", seed, config.correct_noise), *lasting]

    @property
    def ridge(self) -> Ridge:
        return self.experts[Ridge.name]

    @property
    def held_out(self) -> Self:
        return self

    def copy_for(self, context: Context) -> Self:
        twin = self.copy()
        twin.context = twin.memory.context = context
        return twin

    @property
    def noise(self) -> LabelNoise | None:
        return self.memory.noise.estimate

    def grow(self, n_classes: int, space: Space) -> None:
        for part in (self.experts, self.memory, self.pending, self.recall, self.turns):
            part.grow(n_classes, space)
        if self.windowed:
            wanted = min(self.config.rows_per_class * n_classes, MOST_ROWS, MOST_CELLS // max(space.width, 1))
            self.memory.buffer.capacity = max(self.config.buffer_size, wanted)
        self._change_scores(lambda scores: widen(scores, n_classes))
        self._mix_active(self._mixed)

    def remap_classes(self, mapping: ClassMap) -> None:
        self._learn_pending()
        memory, fresh = self.memory, Experts(self.choose_experts())
        for part in (memory, self.recall, self.turns, self.arrivals, self.calibrator):
            part.remap_classes(mapping)
        if not len(memory.buffer):
            raise InputError("Every row that the model stores is of a class to retire. Learn rows of the others first.")
        self._change_scores(mapping.shares)
        self._refit_noise(forced=True)
        fresh.grow(mapping.size, self.context.space)
        kept = {expert.name for expert in self._mixed if expert.remap(mapping, memory)}
        self.experts = Experts((self.experts if expert.name in kept else fresh)[expert.name] for expert in fresh)
        self._mix_active(expert for expert in self.experts if expert.name in kept)

    def _change_scores(self, change: Callable[[Array], Array]) -> None:
        notes = self.arrivals.notes
        self.arrivals.notes = notes | {name: change(notes[name]) for name in notes.keys() & {"mixed", "long"}}

    def _refit_noise(self, forced: bool = False) -> bool:
        """Whether it was due. Where there is no window, the long memory refits it as it sifts."""
        noise = self.memory.noise
        due = self.windowed and len(noise.recent) > 0 and (forced or noise.is_stale)
        if due and self.config.correct_noise:
            noise.refit(self.context.reviews)
        elif due:
            noise.unfitted = 0
        return due

    def _mix_active(self, experts: Iterable[Expert]) -> None:
        """Mix those of the experts that have opinions."""
        active = [expert for expert in experts if expert.is_active]
        self.mixture.admit([name for expert in active for name in expert.opinion_names], self._is_lasting(active))
        self._last_asked = None

    def _is_lasting(self, experts: list[Expert]) -> Array:
        """Which of their opinions make up the long memory."""
        absent = self.recall.absent.any()
        return np.array(
            [
                place == 0 and expert.is_lasting and not (absent and expert.forgets_classes)
                for expert in experts
                for place in range(len(expert.variants))
            ]
        )

    def learn(self, batch: Batch) -> Array:
        self.memory.first_id = int(batch.ids[0])
        self.turns.see(batch.y)
        if len(batch) <= max(self.recall.rows, 12):
            return self._step(batch)
        # A batch larger than all before it: hold a third back, so that the experts are judged on its like.
        held = self._held_back(batch)
        if not held.any():
            return self._step(batch)
        left_out = np.empty((len(batch), self.context.n_classes))
        left_out[~held], left_out[held] = self._step(batch[~held]), self._step(batch[held])
        return left_out

    def _held_back(self, batch: Batch) -> Array:
        """On a table the last third, which is to the rest as tomorrow is to today, unless its labels are unlike.

        Copies go with their originals.
        """
        held = np.arange(len(batch))[::-1] < len(batch) // 3
        late, early = (
            np.bincount(batch.y[rows], minlength=self.context.n_classes) / rows.sum() for rows in (held, ~held)
        )
        if not (self.windowed and np.minimum(late, early).sum() > ALIKE):
            held = self.context.rng("holdout").permutation(held)
        originals = self.memory.originals(batch) - batch.ids[0]
        held = held[originals.clip(0)] & (originals >= 0)
        return held & ~held.all()

    def _step(self, batch: Batch) -> Array:
        on_arrival, memory = self._judge(batch) if self.recall.rows else None, self.memory
        memory.store(batch, self.floor)
        for expert in self.experts:
            if not expert.may_wait:
                expert.learn(batch, memory)
        self.pending.add(batch)
        if self.pending.is_due(memory.buffer.y) or not self.windowed:
            self._learn_pending()
        left_out = self.ridge.take_latest()
        self.recall.count(batch.y, left_out.argmax(1))
        self._mix_active(self.experts)
        if on_arrival is not None:  # the other experts know what the ridge does not
            tested = tested_rows(len(batch), self.context.n_classes)
            unknown = 1 - self.mixture.lasting[0]
            weight = ARRIVAL_WEIGHT if self.windowed else unknown
            left_out[tested] += weight * (on_arrival - left_out[tested])
        fair = self._sample_by_weight(batch) & (memory.originals(batch) == batch.ids)
        if fair.any():
            memory.noise.see(batch[fair], left_out[fair])
        refitted = self._refit_noise()
        self._follow_arrivals(calibrate=refitted or not self.windowed)
        return left_out

    def _learn_pending(self) -> None:
        if not len(self.pending):
            return
        for expert in self.experts:
            if expert.may_wait:
                weight = self.mixture.weights[self.mixture.experts == expert.name].sum()
                self.memory.say = float(weight) if self.recall.rows >= FIRST_ROWS else 1.0
                expert.learn(self.pending.rows, self.memory)
        self.memory.say = 1.0
        self.pending = Pending()
        self._mix_active(self.experts)

    def _judge(self, batch: Batch) -> Array:
        """Test the experts on rows that they are about to learn, and return the mixture's scores."""
        rows = batch[tested_rows(len(batch), self.context.n_classes)]
        mixed = self._blend(rows.inputs, self.mixture.weights)
        is_trial = (batch.ids % TRIAL_PERIOD < TRIAL_ROWS).any() or self.recall.rows < FIRST_ROWS
        opinions = np.empty((len(self.mixture.names), *mixed.shape))
        for expert, places in self._places():
            rests = expert.may_rest and not (is_trial or self.mixture.weights[places].any())
            opinions[places] = mixed if rests else self._ask(expert, rows.inputs)  # its record becomes the blend's
        is_new = self.memory.originals(rows) >= self.memory.first_id  # no copy of a learnt row
        fair = self._sample_by_weight(rows) & is_new
        if not fair.any():
            return mixed
        if not fair.all():
            rows, opinions = rows[fair], opinions[:, fair]
        self._note_arrivals(rows, mixed[fair], np.tensordot(self.mixture.lasting, opinions, 1))
        elapsed = len(batch) * signal(self.memory.transition)  # noisy rows say less, so more of them are needed
        self.mixture.judge(opinions, rows.y, elapsed, self._error_scale)
        self._weigh()
        return mixed

    def _weigh(self) -> None:
        is_costly = np.array([expert.may_rest for expert in self._mixed for _ in expert.variants])
        favour = AMENDED_ODDS if self.ridge.amendment.size else 1.0
        self.mixture.weigh(self._is_lasting(self._mixed), is_costly, self._error_scale, favour)

    @property
    def _error_scale(self) -> float:
        return min(self._minority_share / (2 * RARE), 1)

    def _note_arrivals(self, rows: Batch, mixed: Array, long: Array) -> None:
        if self.windowed:
            self.calibrator.test(through(mixed, self.memory.noise.undo), rows.y, self.memory.transition)
        wanted = np.clip(CALIBRATION_LABELS / self._minority_share, CALIBRATION_ROWS, MOST_CALIBRATION_ROWS)
        self.arrivals.capacity = min(int(wanted), CALIBRATION_CELLS // self.context.n_classes)
        scores = {"mixed": mixed.astype(np.float32), "long": long.astype(np.float32)}
        familiarity = self.ridge.familiarity(rows.x)
        self.arrivals.push(Batch(rows.x[:, :0], rows.y, rows.ids), 0, familiarity=familiarity, **scores)

    @property
    def _minority_share(self) -> float:
        """Of the stored labels, outside the commonest class."""
        return (minority(self.memory.buffer.y) + 1) / (len(self.memory.buffer) + 1)

    def _sample_by_weight(self, batch: Batch) -> Array:
        """A sample that takes each row about in proportion to its weight, for the parts that count rows."""
        if batch.weights is None:
            return np.ones(len(batch), bool)
        return self.context.rng("fair").random(len(batch)) * np.quantile(batch.weights, 0.95) < batch.weights

    def _follow_arrivals(self, calibrate: bool) -> None:
        """Choose where the long memory answers, by recent rows."""
        if not len(self.arrivals):
            return
        if self.turns.are_taken and self.config.remembrance:
            self._disregard_order()
            return
        notes, noise_rate = self.arrivals.notes, 1 - self.memory.transition.diagonal().mean()
        if self.config.memory != "long":
            self.recall.decide(notes["mixed"], notes["long"], notes["familiarity"], self.arrivals.y, noise_rate)
        if calibrate:
            self._calibrate()

    def _calibrate(self) -> None:
        labels, transition = self.arrivals.y, self.memory.transition
        half_life = max(len(labels), CALIBRATION_ROWS) / 2
        weights = 0.5 ** ((self.arrivals.ids.max() - self.arrivals.ids) / half_life)
        shares = through(self.arrivals.notes["long" if self.recall.everywhere else "mixed"], self.memory.noise.undo)
        floor = FLOOR
        if self.windowed:
            floor = (TABLE_FLOOR + NOISE_FLOOR * (1 - signal(transition))) / len(transition)
        self.calibrator.fit(shares, labels, transition, weights, rare_floor(floor, labels))

    def _disregard_order(self) -> None:
        """Use the opinions that the latest class sways least: the long memory alone, once the window lacks classes."""
        weights = np.array([STEADY_WEIGHTS.get(name, 0.0) for name in self.mixture.names])
        self.mixture.weights = weights / weights.sum()
        is_covered = np.count_nonzero(weights) > 1 and self.turns.overlap(self.memory.buffer.y) > COVERED
        self.recall.everywhere = not is_covered
        self.recall.unfamiliar = False
        self.recall.odds = 0.0
        self.calibrator = Calibrator()  # a fit would take the classes that came earlier for rare ones

    @property
    def _mixed(self) -> list[Expert]:
        """The experts that the mixture knows. One that a stored model lacked joins once it has learnt."""
        return [expert for expert in self.experts if expert.opinion_names[0] in self.mixture.names]

    def _places(self) -> Iterator[tuple[Expert, slice]]:
        """Each mixed expert, and where its opinions are among the mixture's."""
        start = 0
        for expert in self._mixed:
            places = slice(start, start + len(expert.variants))
            yield expert, places
            start = places.stop

    def _ask(self, expert: Expert, rows: Encoded) -> Array:
        """Its shares of the observed labels, shaped (variants, rows, classes)."""
        asked = self._last_asked  # a batch is usually scored just before it is learnt
        if asked is None or not asked[0].equals(rows):
            asked = self._last_asked = (Encoded(rows.x.copy(), rows.sparse), {})
        answers = asked[1]
        if expert.name not in answers:
            answers[expert.name] = as_shares(expert.opinions(rows, self.memory).astype(np.float64, copy=False))
        return answers[expert.name]

    def _blend(self, rows: Encoded, weights: Array) -> Array:
        """An expert without weight is not asked."""
        blend = np.zeros((len(rows), self.context.n_classes))
        for expert, places in self._places():
            if weights[places].any():
                blend += np.einsum("v,vrc->rc", weights[places], self._ask(expert, rows))
        return blend

    def shares(self, rows: Encoded) -> Array:
        """The chance of each observed label."""
        shares = np.empty((len(rows), self.context.n_classes))
        for part in chunks(len(rows), rows_at_once(self.context.n_classes)):
            some = rows[part]
            shares[part] = self._blend(some, self.mixture.weights)
            if self.recall.is_used:
                long = self._blend(some, self.mixture.lasting)
                shares[part] = self.recall.apply(shares[part], long, self.ridge.familiarity(some.x))
        return shares

    def rough_shares(self, x: Array) -> Array:
        return self.ridge.shares(x)

    def left_out(self, batch: Batch) -> Array:
        return self.ridge.left_out(batch, self.memory.transition)

    def scores(self, x: Array) -> Array:
        return self.scores_of(Encoded(x))

    def scores_of(self, rows: Encoded) -> Array:
        scores = np.empty((len(rows), self.context.n_classes))
        for part in chunks(len(rows), rows_at_once(self.context.n_classes)):
            shares = through(self.shares(rows[part]), self.memory.noise.undo)
            if self.ridge.amendment.size:
                shares += self.ridge.features(rows.x[part]) @ self.ridge.amendment
            scores[part] = self.calibrator.in_use(shares)
        return scores

    def onnx_of(self, rows: "GraphRows", with_rows: bool) -> Exported:
        if not with_rows and any(expert.holds_rows for expert in self._mixed):
            raise InputError(
                "This model looks up its stored training rows, so a file without them would give other answers. Put "
                "them in the file with --with-rows (with_rows=True in Python), or learn a model that needs none with "
                '--set neighbours=false (options={"neighbours": False}).'
            )
        rows = replace(rows, x=rows.x.cast(np.float64))
        opinions = (expert.onnx(rows, self.memory) for expert in self._mixed)
        positive = rows.x.graph("Concat", *opinions, axis=1)("Max", 1e-9)
        every = positive / positive.sum(2, keepdims=True)
        mixed = (every * self.mixture.weights[:, None]).sum(1)
        long = (every * self.mixture.lasting[:, None]).sum(1)
        shares = self.recall.onnx(mixed, long, self.ridge.familiarity_in_onnx(rows.x))
        shares = shares @ self.memory.noise.undo
        if self.ridge.amendment.size:
            shares = shares + self.ridge.features.onnx(rows.x) @ self.ridge.amendment
        return Exported(self.calibrator.in_use.onnx(shares, self.context.n_classes))

    def relabel(self, revision: Revision) -> None:
        self._learn_pending()
        relabel(self.memory.buffer, revision)
        if revision.restated:
            self.memory.noise.recent.relabel(revision.rows)
            self.arrivals.relabel(revision.rows)
            self._refit_noise(forced=True)
        for expert in self._mixed:
            expert.revise(revision, self.memory)
        self._mix_active(self._mixed)

    def apply_reviews(self) -> None:
        """Reviews mend T. Where the long memory is sifted, they also mend each sampled row's label."""
        if not self.windowed:
            self.ridge.refresh(self.memory)
        elif self._refit_noise(forced=True):
            self._follow_arrivals(calibrate=True)
        self._mix_active(self._mixed)
        if self.ridge.amendment.size and self.mixture.rows and not self.turns.are_taken:
            self._weigh()

    def stored(self) -> Batch:
        return self.memory.buffer.rows

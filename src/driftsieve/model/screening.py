"""Judging each batch before it is learnt, so that a broken one does no harm."""

from itertools import count
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from driftsieve.assessment import faults
from driftsieve.assessment.faults import Fault
from driftsieve.assessment.probe import Probe
from driftsieve.core.arrays import Array, one_hot, widen
from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space
from driftsieve.core.state import Stateful
from driftsieve.monitor.readings import Readings, even_sample
from driftsieve.monitor.tracker import BLOCK_ROWS
from driftsieve.noise.skill import Skill

if TYPE_CHECKING:
    from driftsieve.model.model import Model

GLANCE_ROWS, JUDGED_ROWS = 400, 2000
"""A large batch is judged on a sample of the first size, and if that leaves any doubt, of the second."""
POOLED_ROWS = 400
"""A smaller batch is judged with as many of the rows before it as it takes to decide, up to this number in all."""
LEAST_LABELS = 20
"""A class with fewer learnt rows is not judged, so a new class passes."""
KEPT_SKILLS, SKILL_ROWS = 15, 100
"""The usual skill is the median of so many blocks, of at least so many rows each."""
CONFIRMING_BATCHES, CONFIRMING_ROWS = 3, 100
"""A change is real once so many batches in a row show it: a feed is often broken for two days."""
LABEL_FAULTS = ("swapped", "unrelated", "relation")
"""The last is for labels that are unrelated to the predictions, but follow the inputs in some other way."""
MOST_WAITING_ROWS = 5000
"""Held rows that have not confirmed each other by this number never will."""
CORRUPTIONS = ("gaps", "constant", "swap", "recoded")
"""The alerts that mark a broken feed. A shift or a new mix of values is ordinary drift."""
GROSS = 2.0
"""The least severity of such an alert, as for the warning of `predict`."""
WEAK = 0.25
"""A model that explains less of its labels' variance may rest on the quirks of a few days, which the next one lacks."""
SAME_UNIT = 5.0
"""Sizes within this factor are in one unit."""


class Verdict(NamedTuple):
    """What to do with a batch. The default is to learn it."""

    hold: str | None = None
    """Why it is not to be learnt now."""
    release: bool = False
    """Whether it confirms the batches that are waiting, which are then to be learnt before it."""
    abandon: bool = False
    """Whether the batches that were waiting before it stay held for good."""


class Sample(NamedTuple):
    """Rows of a batch. The first three fields are for those whose class is known well enough to be judged."""

    x: Array
    labels: Array
    scores: Array
    all_labels: Array
    readings: Readings


class Pool(Stateful):
    """The latest rows of small batches. Arrays are only ever replaced."""

    saved = shared = ("labels", "scores", "former", "columns", "magnitudes", "unrecorded")

    def __init__(self) -> None:
        self.labels: Array = np.zeros(0, np.int64)
        self.scores: Array = np.zeros((0, 0))
        self.former: Array = np.zeros((0, 0))  # the scores of the model from before the last confirmed change
        self.columns: list[str] = []
        self.magnitudes: Array = np.zeros((0, 0))  # of the latest cells of those columns
        self.unrecorded = 0  # the latest rows, whose skill is not yet among the usual ones

    def add(self, labels: Array, scores: Array, former: Array) -> None:
        kept = slice(-max(POOLED_ROWS, len(labels)), None)
        self.labels = np.concatenate([self.labels, labels])[kept]
        self.scores = np.concatenate([widen(self.scores, scores.shape[1]), scores])[kept]
        self.former = np.concatenate([widen(self.former, scores.shape[1]), former])[kept]
        self.unrecorded = min(self.unrecorded + len(labels), len(self.labels))

    def add_cells(self, columns: list[str], magnitudes: Array) -> None:
        if columns == self.columns and magnitudes.shape[1] < faults.LEAST_CELLS:
            magnitudes = np.hstack([self.magnitudes, magnitudes])[:, -faults.LEAST_CELLS :]
        self.columns = columns
        self.magnitudes = magnitudes

    def spans(self, latest: int) -> list[slice]:
        """The `latest` rows, and then twice as many each time."""
        sizes = [latest] if latest else []
        while sizes and sizes[-1] < len(self.labels):
            sizes.append(2 * sizes[-1])
        return [slice(-size, None) for size in sizes if size > 1]


class Waiting(Stateful):
    """The batches that are held, and may yet be confirmed."""

    saved = ("kind", "batches", "rows", "taught", "believed", "evidence")

    def __init__(self, kind: str = "") -> None:
        self.kind = kind  # of their fault
        self.batches = 0
        self.rows = 0
        self.taught = Probe()  # fitted to their labels
        self.believed = Probe()  # fitted to the model's scores for them
        self.evidence: Array = np.zeros((2, 3))  # the summed `Skill` of the model, and of `taught`, on them

    def add(self, sample: Sample, rows: int, space: Space) -> None:
        self.batches += 1
        self.rows += rows
        if space.is_vector and self.kind in LABEL_FAULTS:
            skills = Skill.of(sample.scores, sample.labels), _predicted_skill(self.taught, sample)
            self.evidence = self.evidence + np.array(skills)
            self.taught.learn(sample.x, one_hot(sample.labels, sample.scores.shape[1]), space)
            self.believed.learn(sample.x, sample.scores, space)

    @property
    def is_confirmed(self) -> bool:
        """Random labels do not confirm each other: they must follow the model a little, or predict one another."""
        if self.batches < CONFIRMING_BATCHES or self.rows < CONFIRMING_ROWS:
            return False
        if self.kind == "swapped" or not self.taught.rows:
            return True
        return any(Skill(*sums).errors_above(0) > faults.SOUND_ERRORS for sums in self.evidence)


class Screen(Stateful):
    """Holds a batch whose labels or inputs look broken, until the next ones confirm it or things return to normal."""

    saved = ("skills", "is_settling", "pool", "waiting", "former", "units")
    shared = ("skills", "units")

    def __init__(self) -> None:
        self.skills: list[float] = []  # of the latest blocks of rows that were learnt
        self.is_settling = False  # whether the model has yet to catch up with a change, so that it cannot judge labels
        self.pool = Pool()
        self.waiting = Waiting()
        self.former = Probe()  # what the model believed before the last confirmed change of its labels
        self.units: dict[str, list[float]] = {}  # a column's size before a confirmed change of unit, and after it

    def remap_classes(self, mapping: ClassMap) -> None:
        self.pool = Pool()
        self.former = Probe()
        batches = self.waiting.batches
        self.waiting = Waiting()
        self.waiting.batches = batches  # with no kind, the next batch gives them up

    def abandon(self) -> None:
        """Stop waiting for the held batches."""
        self.waiting = Waiting()
        self.pool = Pool()

    def judge(self, model: "Model", x: Array, readings: Readings, y: Array, decided: Verdict | None = None) -> Verdict:
        """Judge a timestep's rows before they are learnt. Only the screen changes.

        A verdict that is already `decided`, by the user or in the history, is recorded and returned. After a
        release, each waiting batch and then this one must come again as they are learnt, with `Verdict()` decided.
        """
        if not model.steps:
            return decided or Verdict()
        usual = self._usual_skill(model)
        sample = _sample(model, x, readings, y, GLANCE_ROWS)
        if len(y) > GLANCE_ROWS and not faults.is_sound(Skill.of(sample.scores, sample.labels), usual):
            sample = _sample(model, x, readings, y, JUDGED_ROWS)
        self._pool(sample)
        resized = self._resized_columns(model)
        fault = self._fault(model, sample, resized, usual)
        verdict = self._decide(model, sample, fault, len(y))
        verdict = verdict if decided is None else decided
        if verdict.hold:
            self.pool.unrecorded = 0
            self.waiting.batches = max(self.waiting.batches, 1)
        elif verdict.release:
            self.abandon()
        elif fault:
            self._accept(fault, resized)
        else:
            if self.waiting.batches:
                self.waiting = Waiting()
            self._record(usual)
        return verdict

    # Finding a fault

    def _usual_skill(self, model: "Model") -> float:
        """Until a block has been tested, that of the held-out scores. Above 1, scores are merely too modest."""
        if self.skills:
            return min(median(self.skills), 1.0)
        skill = Skill.of(*_latest_scored(model))
        return min(skill.ratio, 1.0) if skill.errors_above(0) > faults.SOUND_ERRORS else 0.0

    def _pool(self, sample: Sample) -> None:
        former = sample.scores
        if self.former.rows:
            former = self.former.shares(sample.x, former.shape[1])
        self.pool.add(sample.labels, sample.scores, former)
        self.pool.add_cells(*faults.magnitudes(sample.readings))

    def _resized_columns(self, model: "Model") -> dict[str, tuple[float, float]]:
        """The columns that seem to have another unit than in the rows last learnt, with their sizes now and then."""
        learnt, magnitudes = faults.magnitudes(model.monitor.profile.latest)
        places = dict(zip(learnt, count()))
        shared = sorted((name, at, places[name]) for at, name in enumerate(self.pool.columns) if name in places)
        if not shared or not magnitudes.size:
            return {}
        names, own, other = map(list, zip(*shared, strict=True))
        now = faults.percentiles(self.pool.magnitudes[own])
        before = faults.percentiles(magnitudes[other])
        sizes = dict(zip(names, now[:, faults.MEDIAN].tolist(), strict=True))
        for name, known in self.units.items():
            if len(known) > 1 and _is_same_unit(sizes.get(name, np.nan), known[0]):
                self.units = self.units | {name: known[:1]}  # the feed is mended, so the other unit is a fault again
                self.is_settling = True
        differing = faults.have_other_units(now, before)
        if not differing.any():
            return {}
        _, last = faults.magnitudes(model.monitor.profile.latest[-faults.SUDDEN_ROWS :])
        differing &= ~faults.is_gradual(now, faults.percentiles(last[other]))
        return {
            name: (sizes[name], float(earlier))
            for name, earlier, differs in zip(names, before[:, faults.MEDIAN], differing, strict=True)
            if differs and not any(_is_same_unit(sizes[name], known) for known in self.units.get(name, []))
        }

    def _fault(
        self, model: "Model", sample: Sample, resized: dict[str, tuple[float, float]], usual: float
    ) -> Fault | None:
        for name, sizes in resized.items():
            return faults.unit_fault(name, *sizes)
        if len(sample.labels) < len(sample.all_labels) or self.waiting.kind == "misspelt":
            past = model.ledger.entries.given[model.monitor.recent]
            misspelt = faults.misspelling(sample.all_labels, past, model.classes.labels)
            if misspelt:
                return misspelt
        if self.is_settling:
            return None
        shares = model.counts / model.counts.sum()
        drawn = faults.evenly_drawn(sample.scores, sample.labels, shares)
        if drawn and _pattern(sample, model.driver.context.space) < faults.SOUND_ERRORS:
            return drawn
        if usual <= 0:
            return None
        least = faults.STILL_BROKEN_SKILL if self.waiting.kind in ("unrelated", "relation") else faults.BROKEN_SKILL
        spans = self.pool.spans(len(sample.labels))
        if len(sample.labels) >= LEAST_LABELS and faults.sides_with_scores(sample.scores, sample.labels, usual, shares):
            del spans[1:]  # the rows before it must not count against it
        for rows in spans:
            scores = self.pool.scores[rows]
            labels = self.pool.labels[rows]
            skill = Skill.of(scores, labels)
            fault = faults.label_fault(scores, labels, skill, usual, least, shares, model.classes.labels)
            if fault and self._has_returned(rows, shares, model):
                return None
            if faults.is_sound(skill, usual):
                return fault
            if fault:
                is_drift = fault.kind == "unrelated" and self._is_out_of_date(model, sample)
                return _corruption(model, sample.readings, with_links=True) or (None if is_drift else fault)
        return _corruption(model, sample.readings, with_links=False)

    def _is_out_of_date(self, model: "Model", sample: Sample) -> bool:
        """Whether the model is to blame that the labels hardly follow it.

        A weak model holds only labels that look random. For a strong one they must also still follow it a little,
        which those of another rule do not, and follow each other far more, which noisier ones do not.
        """
        follows = Skill.of(sample.scores, sample.labels).errors_above(0)
        pattern = _pattern(sample, model.driver.context.space)
        if _explained(model) < WEAK:
            is_untried = not self.skills
            return is_untried or (follows + pattern) / 2**0.5 > faults.SOUND_ERRORS
        on_same_rows = Skill.of(sample.scores[1::2], sample.labels[1::2]).errors_above(0)
        return follows > faults.SOUND_ERRORS and pattern > on_same_rows + faults.SOUND_ERRORS

    def _has_returned(self, rows: slice, shares: Array, model: "Model") -> bool:
        """Whether the labels follow the rule from before the last change. If so, the model is left to go back."""
        scores = self.pool.former[rows]
        labels = self.pool.labels[rows]
        skill = Skill.of(scores, labels)
        if not self.former.rows or not faults.is_sound(skill, 1.0):
            return False
        if faults.label_fault(scores, labels, skill, 1.0, faults.BROKEN_SKILL, shares, model.classes.labels):
            return False
        self.is_settling = True
        return True

    # What follows from it

    def _decide(self, model: "Model", sample: Sample, fault: Fault | None, rows: int) -> Verdict:
        """Also adds a faulty batch to those that are waiting."""
        if fault is None:
            return Verdict(abandon=self.waiting.batches > 0)
        space = model.driver.context.space
        kind: str = fault.kind
        least = faults.SOUND_ERRORS / (2 if self.waiting.kind == "relation" else 1)  # a faint pattern must not flicker
        if kind == "unrelated" and _pattern(sample, space) > least:
            kind = "relation"
        is_stale = self.waiting.batches >= CONFIRMING_BATCHES and self.waiting.rows >= MOST_WAITING_ROWS
        abandon = self.waiting.batches > 0 and (kind != self.waiting.kind or is_stale)
        if abandon or not self.waiting.batches:
            self.waiting = Waiting(kind)
        self.waiting.add(sample, rows, space)
        return Verdict(release=True) if self.waiting.is_confirmed else Verdict(fault.reason, abandon=abandon)

    def _accept(self, fault: Fault, resized: dict[str, tuple[float, float]]) -> None:
        """The change is real. Remember how things were, since a return to that is no fault."""
        self.units = self.units | {name: [before, now] for name, (now, before) in resized.items()}
        if self.waiting.believed.rows:
            self.former = self.waiting.believed
        self.is_settling = fault.kind != "misspelt"
        self.abandon()

    def _record(self, usual: float) -> None:
        """Note the skill of the rows that were learnt, once they make a block."""
        pool = self.pool
        if pool.unrecorded < SKILL_ROWS:
            return
        skill = Skill.of(pool.scores[-pool.unrecorded :], pool.labels[-pool.unrecorded :])
        pool.unrecorded = 0
        if self.is_settling and faults.is_sound(skill, usual):
            self.is_settling = False
            self.pool = Pool()
        if not self.is_settling:
            self.skills = [*self.skills, skill.ratio][-KEPT_SKILLS:]


def _sample(model: "Model", x: Array, readings: Readings, y: Array, size: int) -> Sample:
    rows = even_sample(len(y), size)
    x = x[rows]
    y = y[rows]
    known = model.driver.context.space
    if known.is_vector:  # without the features that these rows have added, or given a scale
        x = x[:, : known.width] * (known.scale == model.encoder.layout.scale[: known.width])
    judged = widen(model.counts, len(model.classes))[y] >= LEAST_LABELS
    return Sample(x[judged], y[judged], model.assessment.rough_shares(x)[judged], y, readings[rows])


def _is_same_unit(size: float, other: float) -> bool:
    return other / SAME_UNIT < size < other * SAME_UNIT


def _predicted_skill(probe: Probe, sample: Sample) -> Skill:
    if not probe.rows:
        return Skill(0, 0, 0)
    return Skill.of(probe.shares(sample.x, sample.scores.shape[1]), sample.labels)


def _pattern(sample: Sample, space: Space) -> float:
    """By how many standard errors the labels follow a small model of the batch's other rows."""
    if not space.is_vector or len(sample.labels) < CONFIRMING_ROWS:
        return 0.0
    n_classes = sample.scores.shape[1]
    probe = Probe()
    probe.learn(sample.x[::2], one_hot(sample.labels[::2], n_classes), space)
    return Skill.of(probe.shares(sample.x[1::2], n_classes), sample.labels[1::2]).errors_above(0)


def _explained(model: "Model") -> float:
    """The share of the variance of recent labels that their held-out scores account for."""
    scores, labels = _latest_scored(model)
    shares = np.bincount(labels) / max(len(labels), 1)
    return Skill.of(scores, labels).found / max(len(labels) * float(1 - shares @ shares), 1e-9)


def _latest_scored(model: "Model") -> tuple[Array, Array]:
    """The held-out scores and the labels of the rows last learnt."""
    rows = model.ledger.entries.take(slice(-JUDGED_ROWS, None))
    scored = ~np.isnan(rows.scores[:, 0])
    return rows.scores[scored], rows.given[scored]


def _corruption(model: "Model", readings: Readings, with_links: bool) -> Fault | None:
    """A gross fault of a column, which would explain why the labels no longer follow the model."""
    if len(readings) < BLOCK_ROWS:
        return None
    for alert in model.monitor.profile.judge(readings, with_links):
        if alert["kind"] in CORRUPTIONS and alert["severity"] >= GROSS:
            return Fault("inputs", f"its labels no longer follow the model, and a column changed ({alert['message']})")
    return None

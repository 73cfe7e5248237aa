"""Measures of predictions on labelled rows, and the paired difference between two sets of predictions.

Rows come in time order, and neighbours are correlated: a model has good days and bad ones. So an interval comes from
the jackknife over consecutive blocks. With d_b the difference when block b of B is left out,

    variance = (B - 1) / B * sum_b (d_b - mean d)^2,

and the interval is d ± t * sqrt(variance), with Student's t for B - 1 degrees of freedom. Nothing is drawn at random.
`benchmarks/intervals.py` measures how often it covers the truth.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.ops.ranking import judged_classes, rank_measures

# Few blocks are long ones, and so outlast more of the correlation. With 10, t is only 15% above the normal's 1.96.
BLOCKS = 10
STUDENT_95 = 2.262
# The loss of a class that was given no chance at all is 34.5 and not infinite.
LEAST_PROBABILITY = 1e-15
# A rule of thumb: if one class has this share of the rows, accuracy says little, since always naming it scores so well.
DOMINANT_SHARE = 0.8

NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "auroc": "AUROC",
    "pr_auc": "PR-AUC",
}

Outcome = Literal["ahead", "behind", "close"]


@dataclass(frozen=True)
class Predictions:
    probabilities: Array
    """(rows, classes). A row of NaN is no opinion. If all are 0 or 1 they are mere labels, which rank nothing."""
    decisions: Array
    """The class named for each row."""

    @classmethod
    def likeliest(cls, probabilities: Array) -> "Predictions":
        """A row of zeros, as for a label that is no class, names the class -1."""
        return cls(probabilities, np.where(probabilities.any(1), probabilities.argmax(1), -1))

    def __getitem__(self, rows: Array | slice) -> "Predictions":
        return Predictions(self.probabilities[rows], self.decisions[rows])

    @property
    def has_opinion(self) -> Array:
        return ~np.isnan(self.probabilities.sum(1))

    @property
    def are_labels(self) -> bool:
        return bool(((self.probabilities == 0) | (self.probabilities == 1)).all())


class Difference(TypedDict):
    """The model's figure minus the rival's, with its 95% interval."""

    value: float
    low: float
    high: float


class Comparison(TypedDict):
    rows: int
    """Those on which both have an opinion. All figures are of these."""
    model: dict[str, float | None]
    rival: dict[str, float | None]
    difference: dict[str, Difference]
    """For each measure that both have."""
    measure: str
    """The one that decides the outcome. It is chosen by the labels, so that it cannot be the luckiest."""
    outcome: Outcome
    sentence: str


def measures(predictions: Predictions, labels: Array) -> dict[str, float | None]:
    """Each measure of NAMES on the rows with an opinion, or None where it is not defined. Labels index the classes."""
    rows = predictions.has_opinion
    if not rows.any():
        return dict.fromkeys(NAMES)
    return _on_all_rows(_replicates(predictions[rows], labels[rows], blocks=0))


def compare(
    model: Predictions, rival: Predictions, labels: Array, names: tuple[str, str] = ("the model", "its rival")
) -> Comparison | None:
    """On rows in time order. None if there are fewer than BLOCKS on which both have an opinion."""
    shared = model.has_opinion & rival.has_opinion
    labels = labels[shared]
    if len(labels) < BLOCKS:
        return None
    ours = _replicates(model[shared], labels, BLOCKS)
    theirs = _replicates(rival[shared], labels, BLOCKS)
    steps = _steps(labels)
    difference = {name: _interval(ours[name] - theirs[name], steps[name]) for name in ours if name in theirs}
    measure = _deciding_measure(difference, labels)
    return Comparison(
        rows=len(labels),
        model=_on_all_rows(ours),
        rival=_on_all_rows(theirs),
        difference=difference,
        measure=measure,
        outcome=outcome(measure, difference[measure]),
        sentence=_sentence(difference, measure, len(labels), names),
    )


def averaged(comparisons: Sequence[Comparison], names: tuple[str, str]) -> Comparison:
    """Over several seeds on the same rows. Seeds bring no new rows, so they widen an interval and never narrow it."""
    first = comparisons[0]
    difference = {}
    for name in first["difference"]:
        each = [own["difference"][name] for own in comparisons if name in own["difference"]]
        values = np.array([own["value"] for own in each])
        over_rows = np.mean([own["high"] - own["low"] for own in each]) / 2
        over_seeds = STUDENT_95 * values.std() / np.sqrt(max(len(values) - 1, 1))
        difference[name] = _around(values.mean(), np.hypot(over_rows, over_seeds))
    measure = first["measure"]
    return Comparison(
        rows=first["rows"],
        model=_mean_measures([own["model"] for own in comparisons]),
        rival=_mean_measures([own["rival"] for own in comparisons]),
        difference=difference,
        measure=measure,
        outcome=outcome(measure, difference[measure]),
        sentence=_sentence(difference, measure, first["rows"], names),
    )


def _mean_measures(found: Sequence[dict[str, float | None]]) -> dict[str, float | None]:
    known = {name: [value for own in found if (value := own[name]) is not None] for name in NAMES}
    return {name: float(np.mean(values)) if values else None for name, values in known.items()}


def outcome(measure: str, difference: Difference) -> Outcome:
    if difference["low"] <= 0 <= difference["high"]:
        return "close"
    is_higher = difference["value"] > 0
    return "behind" if is_higher == (measure == "log_loss") else "ahead"


def written(measure: str, value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.1%}" if measure.endswith("accuracy") else f"{value:.3f}"


def written_difference(measure: str, difference: Difference) -> str:
    """Such as "+1.2 points (+0.4 to +2.0)"."""
    figures = difference["value"], difference["low"], difference["high"]
    if measure.endswith("accuracy"):
        return "{:+.1f} points ({:+.1f} to {:+.1f})".format(*(100 * figure for figure in figures))
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(*figures)


def losses(probabilities: Array, labels: Array) -> Array:
    given = probabilities[np.arange(len(labels)), labels].astype(float)
    return -np.log(given.clip(LEAST_PROBABILITY))


def _replicates(predictions: Predictions, labels: Array, blocks: int) -> dict[str, Array]:
    """Each measure that is defined: on all rows, and then without each of the blocks in turn."""
    block = np.arange(len(labels)) * blocks // len(labels)
    is_right = predictions.decisions == labels
    one_group = np.zeros_like(labels)
    found = {
        "accuracy": _mean_of_groups(is_right, one_group, block, blocks),
        "balanced_accuracy": _mean_of_groups(is_right, labels, block, blocks),
    }
    if predictions.are_labels:
        return found
    found["log_loss"] = _mean_of_groups(losses(predictions.probabilities, labels), one_group, block, blocks)
    judged = judged_classes(labels)
    if len(judged):
        by_class = [rank_measures(predictions.probabilities[:, c], labels == c, block, blocks) for c in judged]
        found["auroc"], found["pr_auc"] = _mean_of_defined(np.array(by_class))
    return found


def _mean_of_groups(values: Array, group: Array, block: Array, blocks: int) -> Array:
    """The mean over the groups of each one's mean value: on all rows, and without each block."""
    shape = group.max() + 1, max(blocks, 1)
    cell = np.ravel_multi_index((group, block), shape)

    def sums(weights: Array | None) -> Array:
        within = np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape)
        total = within.sum(1, keepdims=True)
        return np.hstack([total, total - within[:, :blocks]])

    counts = sums(None)
    occurs = counts[:, 0] > 0
    with np.errstate(invalid="ignore"):
        return _mean_of_defined(sums(values)[occurs] / counts[occurs])


def _mean_of_defined(by_class: Array) -> Array:
    """Over the classes, and NaN if none has a figure.

    A class that lies wholly within a block has no figure without that block, and keeps its figure of all rows.
    """
    is_missing = np.isnan(by_class)
    filled = np.where(is_missing, by_class[..., :1], by_class)
    return np.where(is_missing.all(0), np.nan, filled.mean(0))


def _on_all_rows(replicates: dict[str, Array]) -> dict[str, float | None]:
    return {name: float(replicates[name][0]) if name in replicates else None for name in NAMES}


def _steps(labels: Array) -> dict[str, float]:
    """About how far one more row could move each measure.

    It is added to the jackknife's error, which is zero where a few rows happen to show no difference.
    """
    counts = np.bincount(labels)
    one_row = 1 / len(labels)
    one_of_each_class = float(np.linalg.norm(1 / counts[counts > 0]) / np.count_nonzero(counts))
    return {
        "accuracy": one_row,
        "balanced_accuracy": one_of_each_class,
        "log_loss": one_row,
        "auroc": one_of_each_class / 4,
        "pr_auc": one_of_each_class / 2,
    }


def _interval(differences: Array, step: float) -> Difference:
    if np.isnan(differences).any():  # all positive rows are in one block, which tells nothing of other times
        return _around(differences[0], 1.0)
    variance = (BLOCKS - 1) * differences[1:].var()
    return _around(differences[0], STUDENT_95 * np.sqrt(variance + step**2))


def _around(value: float, margin: float) -> Difference:
    return Difference(value=float(value), low=float(value - margin), high=float(value + margin))


def _deciding_measure(difference: dict[str, Difference], labels: Array) -> str:
    share = np.bincount(labels).max() / len(labels)
    if share < DOMINANT_SHARE or share == 1:
        return "accuracy"
    return "pr_auc" if "pr_auc" in difference else "balanced_accuracy"


def _sentence(difference: dict[str, Difference], measure: str, rows: int, names: tuple[str, str]) -> str:
    model, rival = names
    outcomes = {name: outcome(name, figures) for name, figures in difference.items()}
    evidence = f"{NAMES[measure]} {written_difference(measure, difference[measure])}"
    if outcomes[measure] == "close":
        return f"With {rows:,} rows, {model} against {rival} is too close to call: {evidence}."
    standing = "ahead of" if outcomes[measure] == "ahead" else "behind"
    contrary = "behind" if outcomes[measure] == "ahead" else "ahead"
    exceptions = " and ".join(NAMES[name] for name in outcomes if outcomes[name] == contrary)
    caveat = f", though it is {contrary} in {exceptions}" if exceptions else ""
    return f"On {rows:,} rows, {model} is {standing} {rival}: {evidence}{caveat}."

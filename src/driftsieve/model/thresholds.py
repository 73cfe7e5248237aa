"""Decision rules: a probability from which a class is predicted, or a goal that gives one."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from driftsieve.core.arrays import Array

if TYPE_CHECKING:
    from driftsieve.model.model import Model

GOALS = ("precision", "recall", "share")
NEVER = 1.0 + 1e-9
LEAST_PREDICTED = 10
"""A precision is not judged on fewer rows, since it is then met by luck."""


def _checked_rule(rule: Any) -> float | str:
    text = str(rule).strip().lower()
    if text == "f1":
        return text
    match = re.fullmatch(rf"(?:({'|'.join(GOALS)})\s*:\s*)?(\d*\.?\d+(?:e-?\d+)?)", text)
    if not match or float(match[2]) > 1:
        raise ValueError("Give a probability from 0 to 1, or precision:P, recall:R, share:S or f1")
    return f"{match[1]}:{float(match[2])}" if match[1] else float(match[2])


Rule = Annotated[float | str, BeforeValidator(_checked_rule)]


def solved(model: "Model", rules: Mapping[str, float | str]) -> Array:
    """A threshold for each class, and NaN for one without a rule. Goals are solved on recent rows."""
    thresholds = np.full(len(model.classes), np.nan)
    for index, rule in zip(model.classes.find(list(rules)).tolist(), rules.values(), strict=True):
        if index >= 0:
            thresholds[index] = solve(rule, *_recent_rows(model, index)) if isinstance(rule, str) else rule
    return thresholds


def _recent_rows(model: "Model", index: int) -> tuple[Array, Array]:
    """Their probabilities of a class from before they were learnt, and how far each is of that class."""
    assessment = model.assessment
    scores, labels = model.monitor.tested()
    if not len(labels):  # held-out scores stand in until a second batch has come
        scores = assessment.suspicion.prior(assessment.recent.scores)
        labels = assessment.recent.given
    truth = np.eye(len(model.classes))[index]
    if assessment.noise.is_clear:  # a column of T⁻¹ is an unbiased stand-in for the true class
        truth = np.linalg.solve(assessment.noise.transition + 1e-6 * np.eye(len(truth)), truth)
    return model.weighted(scores)[:, index], truth[labels]


def solve(rule: str, scores: Array, is_positive: Array) -> float:
    """The threshold that meets the rule on rows with these scores for a class, or comes closest.

    `is_positive` says how far each row is of that class. With the noise undone it may lie outside 0 to 1.
    """
    goal, _, wanted = rule.partition(":")
    order = np.argsort(-scores, kind="stable")
    scores = scores[order]
    ends = np.flatnonzero(np.r_[scores[1:] < scores[:-1], True])  # a threshold cannot part equal scores
    predicted = ends + 1
    hits = np.cumsum(is_positive[order])[ends]
    positives = max(float(is_positive.sum()), 1e-9)
    if goal == "share":
        best = int(np.abs(np.r_[0, predicted] - float(wanted) * len(scores)).argmin()) - 1
    elif hits.max() <= 0:  # no recent row is of the class
        best = -1
    elif goal == "recall":
        best = int((hits >= float(wanted) * positives - 1e-9).argmax())
    elif goal == "precision":
        precision = np.where(predicted >= min(LEAST_PREDICTED, len(scores)), hits / predicted, -1)
        best = int(np.flatnonzero(precision >= min(float(wanted), precision.max()))[-1])
    else:
        best = int((hits / (predicted + positives)).argmax())
    if best < 0:
        return NEVER
    return float(scores[ends[best]] + np.append(scores, 0)[ends[best] + 1]) / 2


def decide(scores: Array, thresholds: Array) -> tuple[Array, Array]:
    """Each row's class, and whether that class may be predicted. `thresholds` is NaN for a class that has none.

    Of several classes that reach their thresholds, the one furthest above wins. If none does, it is the likeliest
    class without a threshold. If there is no such class either, the row is not decided.
    """
    free = np.isnan(thresholds)
    if free.all():
        return scores.argmax(1), np.ones(len(scores), bool)
    merit = np.where(scores >= thresholds, 2 + scores - thresholds, np.where(free, scores, scores - 2))
    return merit.argmax(1), merit.max(1) >= 0

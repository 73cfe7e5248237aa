"""Decision rules: a probability from which a class is predicted, or a goal that gives one."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from driftsieve.core.arrays import Array
from driftsieve.noise.transition import posterior

if TYPE_CHECKING:
    from driftsieve.model.model import Model

GOALS = ("precision", "recall", "share")
NEVER = 1.0 + 1e-9
LEAST_PREDICTED = 10
"""A precision is not judged on fewer rows, since it is then met by luck."""
HALF_LIFE = 1000.0
HALF_LIFE_POSITIVES = 100.0
"""A row counts half after the first number of rows, or after enough for so many of the class. Scores sharpen as a model
learns, and on business tables equal weights missed a recall by 1.3 points more."""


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


def _recent_rows(model: "Model", index: int) -> tuple[Array, Array, Array]:
    """Their probabilities of a class from before they were learnt, their chances of being of it, and their weights."""
    assessment = model.assessment
    scores, labels = model.monitor.tested()
    if not len(labels):  # held-out scores stand in until a second batch has come
        scores = assessment.suspicion.prior(assessment.recent.scores)
        labels = assessment.recent.given
    chances = posterior(scores, assessment.noise.transition, labels, least=1e-6)[:, index]
    if model.driver.method.noise:
        # Such a method's scores are calibrated. They steady the few labels at the top, which a precision rests on.
        chances = (chances + scores[:, index]) / 2
    half_life = max(HALF_LIFE, HALF_LIFE_POSITIVES * len(chances) / max(chances.sum(), 1))
    ages = np.arange(len(chances))[::-1]
    return model.weighted(scores)[:, index], chances, 0.5 ** (ages / half_life)


def solve(rule: str, scores: Array, is_positive: Array, weights: Array) -> float:
    """The threshold that meets the rule on rows with these scores for a class, and these chances of being of it.

    A precision that no threshold reaches is not traded for the nearest one: a row must then be at least that likely.
    """
    goal, _, number = rule.partition(":")
    wanted = float(number or 0)
    order = np.argsort(-scores, kind="stable")
    scores = scores[order]
    ends = np.flatnonzero(np.r_[scores[1:] < scores[:-1], True])  # a threshold cannot part equal scores
    cuts = (scores[ends] + np.append(scores, 0)[ends + 1]) / 2
    predicted = np.cumsum(weights[order])[ends]
    hits = np.cumsum((weights * is_positive)[order])[ends]
    if goal == "share":
        nearest = np.abs(np.r_[0, predicted] - wanted * predicted[-1]).argmin()
        return float(np.r_[NEVER, cuts][nearest])
    if not hits[-1]:  # no recent row is of the class
        return NEVER
    if goal == "recall":
        return float(cuts[(hits >= wanted * hits[-1] - 1e-9).argmax()])
    if goal == "f1":
        return float(cuts[(hits / (predicted + hits[-1])).argmax()])
    precision = np.where(ends + 1 >= min(LEAST_PREDICTED, len(scores)), hits / predicted, -1)
    if precision.max() < wanted:
        return max(float(cuts[precision.argmax()]), wanted)
    return float(cuts[precision >= wanted][-1])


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

"""Which labels are wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import State
from driftsieve.noise.calibration import FLOOR, Calibration, fit_calibration, rare_floor
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.review_model import Evidence, ReviewModel
from driftsieve.noise.transition import RARE, minority, posterior, unmixing

LEAST_NOISE = 0.02
"""Assumed even where none is found, so that rows are still ranked and a blatant mistake is flagged."""
FLAG_ABOVE = 0.5


@dataclass(frozen=True)
class Suspicion:
    """The chance that a label is wrong, from scores that it had no part in, and from any model of reviewed rows."""

    transition: Array
    calibration: Calibration
    review_model: ReviewModel | None = None
    trust: float = 1.0
    """The chance that there is such noise at all, by which every chance of a mistake is multiplied."""

    @classmethod
    def fitted(cls, scores: Array, labels: Array, noise: LabelNoise, is_table: bool = True) -> Self:
        """To recent out-of-sample scores, of which any may be NaN, and their labels.

        Where a table's classes overlap and no noise was found, a surprising label is no evidence of a mistake.
        """
        scored = ~np.isnan(scores[:, 0])
        transition = _with_every_mistake(noise, labels, is_table)
        if not scored.any():
            return cls(transition, Calibration())
        shares = scores[scored] @ unmixing(transition)
        floor = rare_floor(FLOOR, labels)
        calibration = fit_calibration(shares, labels[scored], transition, np.ones(len(shares)), floor)
        is_assumed = 1 - noise.transition.diagonal().min() < LEAST_NOISE and not noise.is_clear
        return cls(transition, calibration, trust=FLAG_ABOVE if is_table and is_assumed and noise.high < 1 else 1.0)

    @cached_property
    def _undo(self) -> Array:
        return unmixing(self.transition)

    def prior(self, scores: Array) -> Array:
        """The chance of each true class before the label is seen. It is even for a row without scores."""
        return self.calibration(np.nan_to_num(scores @ self._undo))

    def evidence(self, scores: Array, labels: Array) -> Evidence:
        return Evidence(self.prior(scores), self.transition, labels)

    def chances(self, scores: Array, labels: Array) -> Array:
        """The chance of each true class."""
        evidence = self.evidence(scores, labels)
        if self.review_model:
            return self.review_model(evidence)
        chances = self.trust * posterior(*evidence, least=1e-6)
        chances[np.arange(len(labels)), labels] += 1 - self.trust
        return chances

    def __call__(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's likeliest true class, and the chance that its label is wrong."""
        chances = self.chances(scores, labels)
        wrong = (1 - chances[np.arange(len(labels)), labels]).clip(0, 1)
        return np.where(wrong > FLAG_ABOVE, chances.argmax(1), labels), wrong

    def state(self) -> State:
        """Of one that has a review model."""
        assert self.review_model
        return {
            "transition": self.transition,
            "calibration": self.calibration._asdict(),
            "review_model": self.review_model._asdict(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["transition"], Calibration(**state["calibration"]), ReviewModel(**state["review_model"]))


def _with_every_mistake(noise: LabelNoise, labels: Array, is_table: bool) -> Array:
    """T, with no kind of mistake ruled out."""
    n_classes = len(noise.transition)
    identity = np.eye(n_classes)
    is_balanced = not len(labels) or minority(labels) >= 2 * RARE * len(labels)
    if n_classes < 2 or (is_balanced and not is_table):  # people's mistakes on images and texts are partly unseen
        rate = max(noise.rate, LEAST_NOISE)
        return (noise.at(rate) + LabelNoise(0, 0, 0, identity).at(rate)) / 2
    # A rare label is seldom given by mistake: an even rate would account for all of them, and accuse every one.
    shares = (np.bincount(labels, minlength=n_classes) + 1) / (len(labels) + n_classes)
    appeal = np.minimum(shares * n_classes, 1) ** 2
    wrong = np.maximum(noise.transition, LEAST_NOISE * appeal / (n_classes - 1)) * (1 - identity)
    return wrong + np.diag(1 - wrong.sum(1))

"""Which labels are wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import State
from driftsieve.noise.calibration import UNCALIBRATED, calibrate, fit_sharpness
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.lesson import Evidence, Lesson
from driftsieve.noise.transition import posterior, unmixing

LEAST_NOISE = 0.02


@dataclass(frozen=True)
class Suspicion:
    """The chance that a label is wrong, from scores that it had no part in, and from any `lesson` of reviewed rows."""

    transition: Array
    sharpness: Array
    lesson: Lesson | None = None

    @classmethod
    def fitted(cls, scores: Array, labels: Array, noise: LabelNoise) -> Self:
        """To recent out-of-sample scores, of which any may be NaN, and their labels."""
        scored = ~np.isnan(scores[:, 0])
        # Rows are ranked even if none seems wrong, and no kind of mistake is ruled out.
        rate, n_classes = max(noise.rate, LEAST_NOISE), len(noise.transition)
        transition = (noise.at(rate) + LabelNoise(0, 0, 0, np.eye(n_classes)).at(rate)) / 2
        sharpness = np.array(UNCALIBRATED)
        if scored.any():
            shares, weights = scores[scored] @ unmixing(transition), np.ones(scored.sum())
            sharpness = fit_sharpness(shares, labels[scored], transition, weights, sharpness)
        return cls(transition, sharpness)

    @cached_property
    def _undo(self) -> Array:
        return unmixing(self.transition)

    def prior(self, scores: Array) -> Array:
        """The chance of each true class before the label is seen. It is even for a row without scores."""
        return calibrate(np.nan_to_num(scores @ self._undo), self.sharpness)

    def evidence(self, scores: Array, labels: Array) -> Evidence:
        return Evidence(self.prior(scores), self.transition, labels)

    def chances(self, scores: Array, labels: Array) -> Array:
        """The chance of each true class."""
        evidence = self.evidence(scores, labels)
        return posterior(*evidence) if self.lesson is None else self.lesson(evidence)

    def __call__(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's likeliest true class, and the chance that its label is wrong."""
        chances = self.chances(scores, labels)
        return chances.argmax(1), (1 - chances[np.arange(len(labels)), labels]).clip(0, 1)

    def state(self) -> State:
        lesson = self.lesson and self.lesson._asdict()
        return {"transition": self.transition, "sharpness": self.sharpness, "lesson": lesson}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["transition"], state["sharpness"], state["lesson"] and Lesson(**state["lesson"]))

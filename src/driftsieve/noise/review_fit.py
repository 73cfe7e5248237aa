"""What reviewed rows add to the estimate of the noise."""

from typing import NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.state import State
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.survey import Share
from driftsieve.noise.suspicion import Suspicion
from driftsieve.noise.transition import implied_transition


class ReviewFit(NamedTuple):
    """Either part is None until reviews support it."""

    suspicion: Suspicion | None = None
    """With a model of how labels go wrong, which gives T its pattern."""
    wrong: Share | None = None
    """The share of wrong labels, which gives T its level."""

    def inform(self, noise: LabelNoise, scores: Array, labels: Array) -> LabelNoise:
        """An estimate from these scores and labels alone, with what the reviews show."""
        if self.suspicion and len(labels):
            chances = self.suspicion.chances(scores, labels)
            rate = float(1 - chances[np.arange(len(labels)), labels].mean())
            noise = LabelNoise(rate, min(noise.low, rate), max(noise.high, rate), implied_transition(chances, labels))
        if self.wrong:
            noise = LabelNoise(*self.wrong, noise.scaled_to(self.wrong.value), from_reviews=True)
        return noise

    def state(self) -> State:
        return {"suspicion": self.suspicion and self.suspicion.state(), "wrong": self.wrong and list(self.wrong)}

    @classmethod
    def from_state(cls, state: State) -> "ReviewFit":
        suspicion = state["suspicion"] and Suspicion.from_state(state["suspicion"])
        return cls(suspicion, state["wrong"] and Share(*state["wrong"]))


NO_REVIEWS = ReviewFit()

"""Which labels are wrong."""

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.noise.calibration import UNCALIBRATED, calibrate, fit_sharpness
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.transition import posterior, unmixing

LEAST_NOISE = 0.02


class Suspicion:
    """The chance that a label is wrong, fitted to recent out-of-sample scores and their labels."""

    def __init__(self, scores: Array, labels: Array, noise: LabelNoise) -> None:
        scored = ~np.isnan(scores[:, 0])
        # Rows are ranked even if none seems wrong, and no kind of mistake is ruled out.
        rate, n_classes = max(noise.rate, LEAST_NOISE), len(noise.transition)
        self.transition = (noise.at(rate) + LabelNoise(0, 0, 0, np.eye(n_classes)).at(rate)) / 2
        self.undo, self.sharpness = unmixing(self.transition), np.array(UNCALIBRATED)
        if scored.any():
            shares, weights = scores[scored] @ self.undo, np.ones(scored.sum())
            self.sharpness = fit_sharpness(shares, labels[scored], self.transition, weights, self.sharpness)

    def __call__(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's likeliest true class, and the chance that its label is wrong."""
        chances = posterior(calibrate(scores @ self.undo, self.sharpness), self.transition, labels)
        return chances.argmax(1), (1 - chances[np.arange(len(labels)), labels]).clip(0, 1)

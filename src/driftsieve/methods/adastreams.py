"""AdaStreams (Zhang et al., KDD 2022), reconstructed from its abstract."""

import numpy as np
import torch
from scipy.special import softmax
from torch.nn.functional import cross_entropy

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralConfig
from driftsieve.methods.replay import Replay
from driftsieve.nn.losses import forward_corrected

IDENTITY_BLEND = 0.05


def anchor_row(noisy_posterior: Array, label: int) -> Array:
    """T's row for a class: the mean posterior of the rows between the 90th and 97th percentile for it."""
    order = np.argsort(noisy_posterior[:, label], kind="stable")
    start = int(0.9 * len(order))
    return noisy_posterior[order[start : max(int(0.97 * len(order)), start + 1)]].mean(0)


class AdaStreams(Replay):
    """A second head learns the noisy labels. Its anchor points give the noise matrix that corrects the main loss."""

    saved = ("noisy_head", "estimates")

    def __init__(self, config: NeuralConfig, context: Context) -> None:
        super().__init__(config, context)
        self.noisy_head = self.new_head("noisy head")
        self.estimates: Array = np.zeros((0, 0))  # the sum of all estimates of T

    def grow(self, n_classes: int, space: Space) -> None:
        super().grow(n_classes, space)
        self.estimates = np.pad(self.estimates, (0, n_classes - len(self.estimates)))

    @property
    def transition(self) -> Array:
        counts, identity = self.estimates.sum(1, keepdims=True), np.eye(len(self.estimates))
        mean = np.where(counts > 0, self.estimates / np.maximum(counts, 1e-9), identity)
        return (1 - IDENTITY_BLEND) * mean + IDENTITY_BLEND * identity

    def train(self, batch: Batch) -> None:
        pool, self.matrix = self.buffer.rows + batch, self.views.tensor(self.transition).float()
        super().train(batch)
        with torch.no_grad():
            logits = self.noisy_head(self.views.tensor(self.net.outputs(pool.x).features))
        noisy_posterior = softmax(logits.cpu().numpy(), axis=1)
        for label in np.unique(pool.y):
            self.estimates[label] += anchor_row(noisy_posterior, label)

    def step(self, rows: Batch) -> None:
        rows = self.replay() + rows
        features, labels = self.net.features(self.view(rows)), self.labels(rows)
        corrected = forward_corrected(self.net.module.classify(features), self.matrix, labels)
        self.net.step(corrected + cross_entropy(self.noisy_head(features.detach()), labels))
        self.noisy_head.apply_gradients()

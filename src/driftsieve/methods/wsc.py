"""WSC, weakly supervised contrastive learning (Zhou et al., ICML 2025), with replay."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import batch_norm, cross_entropy, normalize

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralConfig
from driftsieve.methods.replay import Replay
from driftsieve.nn.device import seeded
from driftsieve.nn.losses import forward_corrected, uniform_prior
from driftsieve.nn.net import Net, to_array
from driftsieve.nn.networks import Classifier

PROJECTION = 256
FIRST_CONFUSION = -0.5


class WSCConfig(NeuralConfig):
    view_weight: float = Field(1.0, ge=0)
    """a: the attraction between two views of a row."""
    class_weight: float = Field(12.0, ge=0)
    """b: the attraction between rows that are predicted to be alike."""
    repulsion: float = Field(3.0, ge=0)
    """κ: the repulsion between all projections."""
    matrix_lr: float = Field(0.02, ge=0)
    """The learning rate of the noise matrix."""
    ramp: int = Field(40, ge=1)
    """The timesteps over which the contrastive term's weight rises to 1; best the length of the stream."""


def transition(confusion: Tensor) -> Tensor:
    """T from its parameters V."""
    identity = torch.eye(len(confusion), device=confusion.device)
    return normalize(identity + (1 - identity) * confusion.sigmoid(), p=1)


def spectral_loss(first: Tensor, second: Tensor, guesses: Tensor, config: WSCConfig) -> Tensor:
    """The contrastive term, from two unit projections of each row and its predicted class probabilities."""

    def between_rows(pairs: Tensor) -> Tensor:
        return (pairs.sum() - pairs.trace()) / (len(pairs) * (len(pairs) - 1))

    a, b, both = config.view_weight, config.class_weight, torch.cat([first, second])
    alike = (guesses @ guesses.T) * (first @ second.T + first @ first.T + second @ second.T) / 3
    spread = config.repulsion * (a + b / guesses.shape[1]) ** 2 * between_rows((both @ both.T) ** 2)
    return -2 * a * (first * second).sum(1).mean() - 2 * b * between_rows(alike) + spread


class WSC(Replay):
    """A learnt noise matrix, consistency between views, and a contrastive term weighted by predicted class.

    The contrastive term shapes features alone, so a linear network, which has none, goes without it.
    """

    Options = WSCConfig
    config: WSCConfig
    saved = ("projector", "confusion")

    def __init__(self, config: WSCConfig, context: Context) -> None:
        super().__init__(config, context)
        self.confusion: Array = np.zeros((0, 0), np.float32)
        self.projector = None if isinstance(self.net.module.body, nn.Identity) else self._new_projector()

    def _new_projector(self) -> Net:
        width = self.net.module.head.in_features
        with seeded(self.context.rng("weights of projector"), self.device):
            body = nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU())
            module = Classifier(body, width, PROJECTION)
        return Net(module, self.config.make_optimiser, self.views, False, False, grows_classes=False)

    def grow(self, n_classes: int, space: Space) -> None:
        super().grow(n_classes, space)
        self.confusion = np.pad(self.confusion, (0, n_classes - len(self.confusion)), constant_values=FIRST_CONFUSION)

    def step(self, rows: Batch) -> None:
        rows, confusion = self.replay() + rows, self.views.tensor(self.confusion).requires_grad_()
        views = [self.views.weak(rows.x), self.views.strong(rows.x), self.views.strong(rows.x)]
        features = self.net.features(torch.cat(views))
        weak, strong = self.net.module.classify(features).tensor_split([len(rows)])
        guesses, matrix = weak.detach().softmax(1), transition(confusion)
        loss = forward_corrected(weak, matrix, self.labels(rows)) + 1e-4 * matrix.slogdet().logabsdet
        loss = loss + 2 * cross_entropy(strong, guesses.repeat(2, 1)) + 0.1 * uniform_prior(weak[:, : self.n_known])
        if self.projector and len(rows) > 1:
            projections = normalize(batch_norm(self.projector(features[len(rows) :]), None, None, training=True))
            first, second = projections.chunk(2)
            weight = min(self.context.step / self.config.ramp, 1)
            loss = loss + weight * spectral_loss(first, second, guesses, self.config)
        self.net.step(loss)
        if self.projector:
            self.projector.apply_gradients()
        if confusion.grad is not None:
            self.confusion = to_array(confusion - self.config.matrix_lr * confusion.grad)

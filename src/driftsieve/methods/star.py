"""STAR (Eskandar et al., ICLR 2025), on experience replay."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import kl_div

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralConfig
from driftsieve.methods.replay import Replay
from driftsieve.nn.net import Net, gradients

START = 1e-3
"""The relative size of the random perturbation that the ascent starts from, since the gradient at zero is zero."""


class STARConfig(NeuralConfig):
    radius: float = Field(0.01, ge=0)
    """γ: the length of the ascent step, as a share of each weight tensor's norm."""
    stability_weight: float = Field(0.1, ge=0)
    """λ: the weight of the change in predictions."""


def scaled(direction: Tensor, weight: Tensor, share: float) -> Tensor:
    return direction * (share * weight.detach().norm() / direction.norm().clamp(min=1e-30))


def divergence(net: Net, shift: dict[str, Tensor], inputs: Tensor, before: Tensor) -> Tensor:
    """K: the mean KL divergence from the log probabilities `before` to those under the shifted weights."""
    weights = net.weights
    after = net.call_with({name: weights[name] + delta for name, delta in shift.items()}, inputs).log_softmax(1)
    return kl_div(after, before, reduction="batchmean", log_target=True)


def ascend(net: Net, start: dict[str, Tensor], inputs: Tensor, before: Tensor, radius: float) -> dict[str, Tensor]:
    weights = {name: weight for name, weight in net.weights.items() if name in start}
    slopes = gradients(divergence(net, start, inputs, before), weights)
    return {name: start[name] + scaled(slopes[name], weight, radius) for name, weight in weights.items()}


def random_start(net: Net) -> dict[str, Tensor]:
    """Biases and normalisation stay as they are."""
    return {name: scaled(torch.randn_like(w), w, START) for name, w in net.weights.items() if w.ndim > 1}


class STAR(Replay):
    """Penalises the most that nearby weights change the predictions on stored rows that are classified as labelled."""

    Options = STARConfig
    config: STARConfig

    def step(self, rows: Batch) -> None:
        loss = self.loss_of(self.net, self.replay() + rows)
        self.net.step(loss + self.config.stability_weight * self._instability())

    def _instability(self) -> Tensor | float:
        rows = self.buffer.rows[self.buffer.draw(self.replay_size, self.context.rng("stability"))]
        if len(rows) < 2:
            return 0.0
        inputs = self.view(rows)
        with torch.no_grad():
            before = self.net.call_with({}, inputs).log_softmax(1)
        right = before.argmax(1) == self.labels(rows)
        if right.sum() < 2:
            return 0.0
        inputs, before = inputs[right], before[right]
        shift = ascend(self.net, random_start(self.net), inputs, before, self.config.radius)
        return divergence(self.net, shift, inputs, before)

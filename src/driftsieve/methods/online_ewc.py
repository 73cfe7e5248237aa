"""Online EWC (Kirkpatrick et al., PNAS 2017; Schwarz et al., ICML 2018)."""

import torch
from pydantic import Field
from torch import Tensor

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralConfig, NeuralMethod
from driftsieve.nn.net import gradients, pad_like, to_array


class EWCConfig(NeuralConfig):
    stiffness: float = Field(10.0, ge=0)
    """λ: the weight of the pull towards the last timestep's weights."""
    decay: float = Field(0.9, ge=0, le=1)
    """γ: the share of the Fisher information that outlasts a timestep."""


class OnlineEWC(NeuralMethod):
    """Holds each weight near its last value, as firmly as a running diagonal Fisher says. It stores no rows."""

    Options = EWCConfig
    config: EWCConfig
    saved = ("fisher",)

    def __init__(self, config: EWCConfig, context: Context) -> None:
        super().__init__(config, context)
        self.fisher: dict[str, Array] = {}

    def train(self, batch: Batch) -> None:
        weights = self.net.weights
        # Weights of new classes and features have no information yet.
        fisher = {name: pad_like(self.views.tensor(held), weights[name].shape) for name, held in self.fisher.items()}
        anchor = {name: weights[name].detach().clone() for name in fisher}
        for _, rows in self.minibatches(batch):
            pull = sum((fisher[name] * (weights[name] - anchor[name]) ** 2).sum() for name in fisher)
            self.net.step(self.loss_of(self.net, rows) + self.config.stiffness * pull)
        with self.context.timed("fisher"):
            self.fisher = {
                name: to_array(new + self.config.decay * fisher.get(name, 0))
                for name, new in self._information(batch).items()
            }

    def _information(self, batch: Batch) -> dict[str, Tensor]:
        """The mean of p(label)·(∇ log p(label))², with each row's own gradient squared."""
        weights = self.net.weights
        total = {name: torch.zeros_like(weight) for name, weight in weights.items()}
        self.net.module.eval()
        for row, label in enumerate(batch.y):
            log_p = self.net(self.views.plain(batch.x[row : row + 1])).log_softmax(1)[0, label]
            for name, gradient in gradients(log_p, weights).items():
                total[name].addcmul_(gradient, gradient, value=log_p.exp().item() / len(batch))
        self.net.module.train()
        return total

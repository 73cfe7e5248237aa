"""ε-Softmax (Wang et al., NeurIPS 2024), with replay."""

from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralConfig
from driftsieve.methods.replay import Replay


class EpsSoftmaxConfig(NeuralConfig):
    log_weight: float = Field(0.01, ge=0)
    """a: the weight of the cross-entropy of the pushed softmax."""
    mae_weight: float = Field(5.0, ge=0)
    """b: the weight of the absolute error."""
    push: float = Field(1e5, ge=0)
    """m: how far the softmax is pushed towards its own argmax."""


def pushed(probabilities: Tensor, push: float) -> Tensor:
    """The floor takes the gradient from a label that the network confidently contradicts."""
    predicted = one_hot(probabilities.argmax(1), probabilities.shape[1])
    return ((probabilities + push * predicted) / (push + 1)).clamp(min=1e-8)


def eps_loss(logits: Tensor, labels: Tensor, config: EpsSoftmaxConfig) -> Tensor:
    p, at = logits.softmax(1), labels[:, None]
    log_term, mae_term = -pushed(p, config.push).gather(1, at).log(), 2 * (1 - p.gather(1, at))
    return (config.log_weight * log_term + config.mae_weight * mae_term).mean()


class EpsSoftmax(Replay):
    """Experience replay with a nearly symmetric loss."""

    Options = EpsSoftmaxConfig
    config: EpsSoftmaxConfig

    def step(self, rows: Batch) -> None:
        joined = self.replay() + rows
        self.net.step(eps_loss(self.net(self.view(joined)), self.labels(joined), self.config), clip=5)

"""Meta-DR (Volpi, Larlus and Rogez, CVPR 2021), reconstructed from a description."""

from collections.abc import Callable

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralConfig
from driftsieve.methods.replay import Replay
from driftsieve.nn.net import Net, gradients

Labelled = tuple[Tensor, Tensor]


class MetaDRConfig(NeuralConfig):
    inner_lr: float = Field(0.1, ge=0)
    """η: the size of the virtual step into a distorted domain."""
    recall_weight: float = Field(1.0, ge=0)
    """β: the weight of the present domain after that step."""
    adapt_weight: float = Field(1.0, ge=0)
    """γ: the weight of the distorted domain after that step."""
    second_order: bool = True
    """Differentiate through the virtual step."""
    replay: bool = True
    """Join rows of a reservoir to each minibatch."""


def meta_loss(
    net: Net, trial: Labelled, main: Labelled, distort: Callable[[Tensor], Tensor], config: MetaDRConfig
) -> Tensor:
    """Adapt to the distorted `trial` rows, and ask that the adapted weights fit `main` in both domains."""
    weights, (inputs, labels) = net.weights, main
    slopes = gradients(cross_entropy(net.call_with({}, distort(trial[0])), trial[1]), weights, config.second_order)
    adapted = {name: weight - config.inner_lr * slopes[name] for name, weight in weights.items()}
    return (
        cross_entropy(net(inputs), labels)
        + config.recall_weight * cross_entropy(net.call_with(adapted, inputs), labels)
        + config.adapt_weight * cross_entropy(net.call_with(adapted, distort(inputs)), labels)
    )


class MetaDR(Replay):
    """Simulates a change of domain at every step."""

    Options = MetaDRConfig
    config: MetaDRConfig

    def train(self, batch: Batch) -> None:
        self.trials = self.cycled(batch, self.config.minibatch)
        super().train(batch)
        del self.trials

    def step(self, rows: Batch) -> None:
        trial, main = ((self.view(part), self.labels(part)) for part in (next(self.trials), self.replay() + rows))
        self.net.step(meta_loss(self.net, trial, main, self.views.random_domain(main[0]), self.config))

    def remember(self, rows: Batch) -> None:
        if self.config.replay:
            super().remember(rows)

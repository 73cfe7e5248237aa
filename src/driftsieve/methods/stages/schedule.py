"""The options and the learning-rate schedule of an end stage."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from pydantic import Field

from driftsieve.methods.neural import NeuralConfig
from driftsieve.nn.net import Net


class StageConfig(NeuralConfig):
    fit_epochs: int = Field(31, ge=1)
    """The epochs of an end stage. Its restarts end after 1, 3, 7, … 255."""
    fit_lr: float = Field(0.05, ge=0)
    """The peak learning rate of an end stage."""
    fit_minibatch: int | None = Field(None, ge=2)
    """The rows a step of an end stage, in place of the stage's published size."""
    fit_warm_up: int = Field(10, ge=0)
    """The plain epochs that open a semi-supervised stage, and the ramp of Co-teaching."""
    unlabelled_weight: float | None = Field(None, ge=0)
    """λ_u: the weight of guessed labels. By default 0.01 in MixMatch consolidation and 25 in DivideMix."""
    confidence_penalty: bool = False
    """Penalise confidence in DivideMix's warm-up, as is published for asymmetric noise."""


def restarts(nets: Sequence[Net], config: StageConfig, slow_start: bool = False, **sgd: Any) -> Iterator[int]:
    """The epochs of a stage, during which each network has a fresh SGD on cosine restarts of period 1, 2, 4, ….

    With `slow_start`, one more epoch comes first, at a tenth of the rate.
    """
    with ExitStack() as stack:
        optimisers = [stack.enter_context(net.using(torch.optim.SGD, lr=config.fit_lr, **sgd)) for net in nets]
        rates = [restart_rate(epoch, config.fit_lr) for epoch in range(config.fit_epochs)]
        for epoch, rate in enumerate([config.fit_lr / 10] * slow_start + rates):
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate
            yield epoch


def restart_rate(epoch: int, peak: float) -> float:
    """The rate falls from `peak` towards a hundredth of it within each period."""
    period = 1 << ((epoch + 1).bit_length() - 1)
    return peak * (0.01 + 0.99 * (1 + math.cos(math.pi * (epoch + 1 - period) / period)) / 2)

"""Co-teaching (Han et al., NeurIPS 2018): two networks hand each other their small-loss rows."""

from collections.abc import Sequence

import numpy as np
from torch.nn.functional import cross_entropy

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod
from driftsieve.methods.stages.schedule import StageConfig, restarts
from driftsieve.nn.losses import small_loss_exchange
from driftsieve.nn.net import Net
from driftsieve.ops.hoc import global_transition


def step(method: NeuralMethod, nets: Sequence[Net], rows: Batch, forget_rate: float) -> None:
    inputs, labels = method.view(rows), method.labels(rows)
    first, second = (cross_entropy(net(inputs), labels, reduction="none") for net in nets)
    for net, loss in zip(nets, small_loss_exchange(first, second, forget_rate), strict=True):
        net.step(loss)


def estimated_noise_rate(method: NeuralMethod, rows: Batch) -> float:
    """HOC's estimate, for when the rate is not given. It reads class overlap as noise, so it is capped at a half."""
    features, context = method.net.outputs(rows.x).features, method.context
    transition = global_transition(features, rows.y, context.n_classes, context.rng("hoc"))
    return min(float(1 - np.diag(transition)[rows.y].mean()), 0.5)


def fit(method: NeuralMethod, nets: Sequence[Net], rows: Batch, config: StageConfig, noise_rate: float | None) -> None:
    rate = estimated_noise_rate(method, rows) if noise_rate is None else noise_rate
    for epoch in restarts(nets, config):
        for part in method.shuffled(rows, config.fit_minibatch or 32):
            step(method, nets, part, rate * min(epoch / max(config.fit_warm_up, 1), 1))

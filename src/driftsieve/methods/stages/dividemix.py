"""DivideMix (Li, Socher and Hoi, ICLR 2020): two networks, each trained semi-supervised on the other's split."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod
from driftsieve.methods.stages.consolidation import refined
from driftsieve.methods.stages.schedule import StageConfig, restarts
from driftsieve.nn.losses import mean_of_views, negative_entropy, sharpen, uniform_prior
from driftsieve.nn.mixing import mix_match
from driftsieve.nn.net import Net
from driftsieve.ops.mixtures import low_posterior

RAMP_EPOCHS = 16
MOMENTUM: dict[str, Any] = {"momentum": 0.9, "weight_decay": 5e-4}


def warm_up_loss(method: NeuralMethod, net: Net, rows: Batch, config: StageConfig) -> Tensor:
    logits = net(method.view(rows))
    loss = cross_entropy(logits, method.labels(rows))
    return loss + negative_entropy(logits) if config.confidence_penalty else loss


def _draws(method: NeuralMethod, chosen: Array, n_stored: int, size: int) -> Iterator[Array]:
    """Minibatches of the chosen rows, without end. Those among the first `n_stored` make up half of each."""
    groups = [group for group in (chosen[chosen < n_stored], chosen[chosen >= n_stored]) if len(group)] or [chosen]
    cycles = [method.cycled(group, max(size // len(groups), 1)) for group in groups]
    return (np.concatenate(parts) for parts in zip(*cycles, strict=True))


def train_on_split(
    method: NeuralMethod, net: Net, other: Net, rows: Batch, clean: Array, weight: float, size: int, n_stored: int = 0
) -> None:
    """One pass over the rows that `clean` trusts, cycling through the others without their labels."""
    trusted, doubted = np.flatnonzero(clean > 0.5), np.flatnonzero(clean <= 0.5)
    draws = _draws(method, trusted, n_stored, size), _draws(method, doubted, n_stored, size)
    for _, labelled, unlabelled in zip(range(-(-len(trusted) // size)), *draws, strict=False):
        inputs, cut = (
            method.views.weak(rows.x[np.concatenate([labelled, labelled, unlabelled, unlabelled])]),
            2 * len(labelled),
        )
        guesses = net.guess(inputs)
        targets = [sharpen(refined(method, rows[labelled], clean[labelled], mean_of_views(guesses[:cut], 2)))] * 2
        if len(unlabelled):
            targets += [sharpen(mean_of_views(guesses[cut:] + other.guess(inputs[cut:]), 2) / 2)] * 2
        terms = mix_match(net, inputs, torch.cat(targets), cut, method.context.rng("mixing").beta(4, 4, 1))
        net.step(terms.labelled + weight * terms.unlabelled + uniform_prior(terms.logits[:, : method.n_known]))


def epoch(
    method: NeuralMethod, nets: Sequence[Net], rows: Batch, config: StageConfig, done: int, size: int, n_stored: int = 0
) -> None:
    """An epoch after the warm-up, of which `done` have passed."""
    first, second = nets
    splits = [low_posterior(net.losses(rows)) for net in nets]
    weight = (25 if config.unlabelled_weight is None else config.unlabelled_weight) * min(done / RAMP_EPOCHS, 1)
    train_on_split(method, first, second, rows, splits[1], weight, size, n_stored)
    train_on_split(method, second, first, rows, splits[0], weight, size, n_stored)


def fit(method: NeuralMethod, nets: Sequence[Net], rows: Batch, config: StageConfig) -> None:
    size = config.fit_minibatch or 64
    for number in restarts(nets, config, **MOMENTUM):
        if number >= config.fit_warm_up:
            epoch(method, nets, rows, config, number - config.fit_warm_up, size)
            continue
        for net in nets:
            for part in method.shuffled(rows, size):
                net.step(warm_up_loss(method, net, part, config))

"""The three end stages of AER. Each trains the live network on the buffer, and rewrites no stored label."""

from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod
from driftsieve.methods.stages.schedule import StageConfig, restarts
from driftsieve.nn.losses import mean_of_views, sharpen
from driftsieve.nn.mixing import cutmix_loss, mix_match
from driftsieve.nn.net import cross_entropies
from driftsieve.ops.mixtures import low_posterior

GUESS_VIEWS = 3
NESTEROV: dict[str, Any] = {"momentum": 0.9, "nesterov": True, "weight_decay": 1e-4}


def fit(method: NeuralMethod, rows: Batch, config: StageConfig) -> None:
    """Plain cross-entropy."""
    for _ in restarts([method.net], config):
        for part in method.shuffled(rows, config.fit_minibatch or 32):
            method.net.step(method.loss_of(method.net, part))


def mixmatch(method: NeuralMethod, rows: Batch, config: StageConfig) -> None:
    """Trust the rows of low loss; give each other row a blend of its label and a guess from three views."""
    net, views, rng = method.net, method.views, method.context.rng("mixing")
    weight = 0.01 if config.unlabelled_weight is None else config.unlabelled_weight
    for _ in restarts([net], config):
        clean = low_posterior(net.losses(rows))
        for part in method.shuffled(np.arange(len(rows)), config.fit_minibatch or 64):
            sure, unsure = part[clean[part] >= 0.5], part[clean[part] < 0.5]
            inputs = views.weak(rows.x[np.concatenate([sure, *[unsure] * GUESS_VIEWS])])
            targets = method.one_hot(rows[sure])
            if len(unsure):
                guess = mean_of_views(net.guess(inputs[len(sure) :]), GUESS_VIEWS)
                blended = refined(method, rows[unsure], clean[unsure], sharpen(guess))
                targets = torch.cat([targets, *[blended] * GUESS_VIEWS])
            terms = mix_match(net, inputs, targets, len(sure), rng.beta(0.5, 0.5, len(inputs)))
            net.step(terms.labelled + weight * terms.unlabelled)


def refined(method: NeuralMethod, rows: Batch, clean: Array, guess: Tensor) -> Tensor:
    """w·onehot(ỹ) + (1 − w)·guess."""
    return torch.lerp(guess, method.one_hot(rows), method.views.tensor(clean).float()[:, None])


def split_in_three(logits: Array, labels: Array) -> tuple[Array, list[Array]]:
    """The clean posterior, and the rows that keep their label, lose it, and are relabelled.

    Of the rows with a high loss, those that the network is sure of lose their label, as in the authors' code.
    """
    clean = low_posterior(cross_entropies(logits, labels))
    rest = np.flatnonzero(clean < 0.5)
    sure = low_posterior(1 - softmax(logits, axis=1).max(1)[rest]) >= 0.5
    return clean, [np.flatnonzero(clean >= 0.5), rest[sure], rest[~sure]]


def puridiver(method: NeuralMethod, rows: Batch, config: StageConfig) -> None:
    """PuriDivER's stage (Bang et al., CVPR 2022): CutMix on clean rows, and consistency or new labels on the rest."""
    net, views, size = method.net, method.views, config.fit_minibatch or 16

    def labelled_loss(part: Batch) -> Tensor:
        return cutmix_loss(net, views.strong(part.x), method.labels(part), method.context.rng("mixing"))

    for epoch in restarts([net], config, **NESTEROV):
        clean, (kept, *doubtful) = split_in_three(net.outputs(rows.x).logits, rows.y)
        if epoch < config.fit_warm_up or not len(kept) or min(map(len, doubtful)) <= 2:
            for part in method.shuffled(rows, size):
                net.step(labelled_loss(part))
            continue
        cycles = [method.cycled(group, max(2, size * len(group) // len(kept))) for group in doubtful]
        for labelled, unlabelled, relabelled in zip(method.shuffled(kept, size), *cycles, strict=False):
            x, cut = rows.x[np.concatenate([unlabelled, relabelled])], len(unlabelled)
            weak, strong = net(torch.cat([views.weak(x), views.strong(x)])).chunk(2)
            targets = refined(method, rows[relabelled], clean[relabelled], weak[cut:].detach().softmax(1))
            total = (
                len(labelled) * labelled_loss(rows[labelled])
                + len(unlabelled) * mse_loss(weak[:cut], strong[:cut])
                + len(relabelled) * cross_entropy(strong[cut:], targets)
            )
            net.step(total / (len(labelled) + len(x)))


STAGES = {"fit": fit, "mixmatch": mixmatch, "puridiver": puridiver}

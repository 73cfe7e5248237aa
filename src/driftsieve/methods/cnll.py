"""CNLL (Karim et al., CVPR Workshops 2022)."""

import sys

import numpy as np
import torch
from pydantic import Field
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from driftsieve.core.arrays import Array, one_hot
from driftsieve.core.batch import Batch, Revision
from driftsieve.memory.reservoir import Reservoir
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.methods.stages.dividemix import MOMENTUM, RAMP_EPOCHS, warm_up_loss
from driftsieve.methods.stages.schedule import StageConfig
from driftsieve.nn.losses import mean_of_views, sharpen, uniform_prior
from driftsieve.nn.mixing import mix_match

WARM_UP_EPOCHS = 5
KEPT_CLEAN, KEPT_NOISY = 0.05, 0.1


class CNLLConfig(TaskConfig, StageConfig):
    epochs: int = Field(2, ge=1)
    """Passes of a timestep's rows through the delayed store."""
    delay_size: int = Field(500, ge=1)
    """The rows that are sorted together, and the clean rows that set off a fine-tuning."""
    lr: float | None = Field(0.03, ge=0)
    """SGD's rate in the warm-up on each fill of the delayed store. The original's 0.0005 needs a long stream."""
    fit_epochs: int = Field(10, ge=1)
    """The epochs of each fine-tuning."""
    fit_lr: float = Field(0.025, ge=0)
    """SGD's rate in fine-tuning."""
    unbounded: bool = False
    """Let the two long-term stores grow without limit, as the original does, rather than share `buffer_size`."""


def agreement(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Which rows are clean, and each row's Jensen–Shannon divergence from its label, over the classes among `labels`.

    The original thresholds the divergence of the one-hot prediction at its mean, which comes to plain agreement.
    """
    present = np.isin(np.arange(logits.shape[1]), labels)
    shares = softmax(np.where(present, logits, -np.inf).astype(np.float64), axis=1)
    divergence = jensenshannon(shares, one_hot(labels, logits.shape[1]), axis=1) ** 2
    return shares.argmax(1) == labels, np.nan_to_num(divergence)


class CNLL(NeuralMethod):
    """Sorts each chunk into clean and noisy rows by agreement with the network, and fine-tunes semi-supervised.

    `buffer` is the long-term clean store. The short-term stores are spent by the end of each timestep.
    """

    Options = CNLLConfig
    config: CNLLConfig
    saved = ("noisy", "second_head")

    def __init__(self, config: CNLLConfig, context: Context) -> None:
        super().__init__(config, context)
        half = sys.maxsize if config.unbounded else config.buffer_size // 2
        self.buffer, self.noisy = Reservoir(max(half, 1)), Reservoir(half)
        self.second_head = self.new_head("second head")

    def train(self, batch: Batch) -> None:
        clean = noisy = batch[:0]
        for _ in range(self.config.epochs):
            for delayed in self.shuffled(batch, self.config.delay_size):
                agreeing, disagreeing = self._sort(delayed)
                clean, noisy = clean + agreeing, (noisy + disagreeing)[-self.config.delay_size :]
                if len(clean) >= self.config.delay_size:
                    self.fine_tune(self.buffer.rows + clean, (self.noisy.rows + noisy).x)
                    clean = noisy = batch[:0]
        if len(clean):
            self.fine_tune(self.buffer.rows + clean, (self.noisy.rows + noisy).x)

    def _sort(self, delayed: Batch) -> tuple[Batch, Batch]:
        """Warm up on the chunk, split it, and copy the rows nearest their labels in each part to long-term stores."""
        with self.net.using(torch.optim.SGD, lr=self.config.learning_rate, **MOMENTUM):
            for _ in range(WARM_UP_EPOCHS):
                for rows in self.shuffled(delayed, self.config.fit_minibatch or 64):
                    self.net.step(warm_up_loss(self, self.net, rows, self.config))
        with self.context.timed("buffer"):
            agrees, divergence = agreement(self.net.outputs(delayed.x).logits, delayed.y)
            order = np.argsort(divergence, kind="stable")
            parts = delayed[order[agrees[order]]], delayed[order[~agrees[order]]]
            for store, part, share in zip((self.buffer, self.noisy), parts, (KEPT_CLEAN, KEPT_NOISY), strict=True):
                store.offer(part[: int(np.ceil(share * len(delayed)))], self.context.rng("buffer"))
        return parts

    def fine_tune(self, clean: Batch, unlabelled: Array) -> None:
        """MixMatch, in which the second head takes the guessed labels and the prior."""
        net, head, views, size = self.net, self.second_head, self.views, self.config.fit_minibatch or 64
        sgd, others = {"lr": self.config.fit_lr} | MOMENTUM, self.cycled(np.arange(len(unlabelled)), size)
        with net.using(torch.optim.SGD, **sgd), head.using(torch.optim.SGD, **sgd):
            for epoch in range(self.config.fit_epochs):
                weight = 3 * np.clip((epoch - WARM_UP_EPOCHS) / RAMP_EPOCHS, 0, 1)
                for rows, drawn in zip(self.shuffled(clean, size), others, strict=False):
                    inputs, targets = [views.weak(rows.x), views.weak(rows.x)], [self.one_hot(rows)] * 2
                    if len(drawn):
                        twice = unlabelled[np.tile(drawn, 2)]
                        inputs += [views.strong(twice)]
                        targets += [sharpen(mean_of_views(net.guess(views.weak(twice)), 2))] * 2
                    shares = self.context.rng("mixing").beta(4, 4, 1)
                    terms = mix_match(net, torch.cat(inputs), torch.cat(targets), 2 * len(rows), shares, head)
                    net.step(
                        terms.labelled + weight * terms.unlabelled + uniform_prior(terms.logits[:, : self.n_known])
                    )
                    head.apply_gradients()

    def relabel(self, revision: Revision) -> None:
        self.noisy.relabel(revision.rows)
        super().relabel(revision)

    def stored(self) -> Batch:
        return self.buffer.rows + self.noisy.rows

    def labelled(self) -> Batch:
        return self.buffer.rows

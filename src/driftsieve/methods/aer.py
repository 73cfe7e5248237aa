"""AER with ABS (Millunzi et al., "May the Forgetting Be with You", BMVC 2024)."""

import copy
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.methods.stages import consolidation
from driftsieve.methods.stages.schedule import StageConfig
from driftsieve.nn.losses import masked
from driftsieve.ops.eviction import asymmetric_victim, victim_chances


class AERConfig(TaskConfig, StageConfig):
    ace: bool = True
    """Hide the classes of other tasks from the loss of new rows."""
    alpha: float = Field(0.75, ge=0, lt=1)
    """α: the share of each minibatch, highest loss first, that is not offered to the buffer."""
    aer: bool = True
    """Alternate forgetting and learning epochs. Off, every epoch replays and inserts."""
    rollback: bool | None = None
    """Undo each even epoch's changes to the weights. By default only with `aer`; the authors' code always does."""
    eviction: Literal["abs", "lass", "reservoir"] = "abs"
    """The victim is drawn by asymmetric balanced sampling, by loss alone, or uniformly."""
    end_stage: Literal["none", "fit", "mixmatch", "puridiver"] = "none"
    """How the network is trained on the buffer after each task."""

    @model_validator(mode="after")
    def _ends_learning(self) -> Self:
        if self.aer and self.epochs % 2:
            raise ValueError("epochs must be even, since a task opens by forgetting and closes by learning")
        return self


class AER(NeuralMethod):
    """Replay makes a network memorise the buffer's wrong labels, so that they no longer have a high loss.

    So every other epoch goes without replay, during which they are forgotten first. The buffer is edited only then,
    and the weights are rolled back afterwards.
    """

    Options = AERConfig
    config: AERConfig

    def train(self, batch: Batch) -> None:
        for epoch in range(self.config.epochs):
            self.train_epoch(batch, epoch)

    def train_epoch(self, batch: Batch, epoch: int) -> None:
        """One pass over a task, and after the last the end stage."""
        config, even, last = self.config, epoch % 2 == 0, epoch == self.config.epochs - 1
        hidden, forgetting = self.absent_from(batch) & config.ace, config.aer and even
        first = not (self.seen or epoch)  # it has nothing to go back to
        undone = (config.aer if config.rollback is None else config.rollback) and even and not (first or last)
        weights = copy.deepcopy(self.net.module.state_dict()) if undone else None
        for rows in self.shuffled(batch, config.minibatch):
            self.step(rows, hidden, replay=not forgetting, insert=forgetting or not config.aer)
        if weights is not None:
            self.net.module.load_state_dict(weights)
        if last and config.end_stage != "none":
            with self.context.timed("end_stage"):
                consolidation.STAGES[config.end_stage](self, self.buffer.rows, config)

    def step(self, rows: Batch, hidden: Tensor, replay: bool, insert: bool) -> None:
        slots = self.buffer.draw(self.config.minibatch, self.context.rng("replay"))
        drawn = self.buffer.rows[slots]
        # Scores come first: they update batch statistics, on which a graph that awaits its gradient may depend.
        if len(drawn):
            self.buffer.notes["loss"][slots] = self._losses(drawn, torch.zeros_like(hidden))
        if insert:
            with self.context.timed("buffer"):
                self._insert(rows, self._losses(rows, hidden))
        loss = cross_entropy(masked(self.net(self.view(rows)), hidden), self.labels(rows))
        self.net.step(loss + self.loss_of(self.net, drawn) if replay and len(drawn) else loss)

    @torch.no_grad()
    def _losses(self, rows: Batch, hidden: Tensor) -> Array:
        logits = masked(self.net(self.views.plain(rows.x)), hidden)
        return cross_entropy(logits, self.labels(rows), reduction="none").cpu().numpy()

    def _insert(self, rows: Batch, losses: Array) -> None:
        """Offer the rows of smallest loss to the reservoir."""
        easiest = np.argsort(losses, kind="stable")[: max(round((1 - self.config.alpha) * len(rows)), 1)]
        victim = None if self.config.eviction == "reservoir" else self._victim
        self.buffer.offer(
            rows[easiest],
            self.context.rng("buffer"),
            victim,
            loss=losses[easiest],
            task=np.full(len(easiest), self.context.step),
        )

    def _victim(self) -> int:
        losses, rng = self.buffer.notes["loss"], self.context.rng("buffer")
        if self.config.eviction == "lass":
            return int(rng.choice(len(losses), p=victim_chances(losses, evict_high=True)))
        return asymmetric_victim(losses, self.buffer.notes["task"] == self.context.step, rng)

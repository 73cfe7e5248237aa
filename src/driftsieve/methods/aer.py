"""AER with ABS (Millunzi et al., "May the Forgetting Be with You", BMVC 2024)."""

from contextlib import nullcontext
from functools import partial
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.methods.stages import consolidation
from driftsieve.methods.stages.schedule import StageConfig
from driftsieve.nn.eviction import asymmetric_victim, high_loss_victim
from driftsieve.nn.losses import masked
from driftsieve.nn.resident import Pool, ScoredReservoir
from driftsieve.nn.steps import asymmetric_step, scoring_step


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
        config = self.config
        is_even = epoch % 2 == 0
        is_first = not (self.seen or epoch)  # it has nothing to go back to
        is_last = epoch == config.epochs - 1
        forgets = config.aer and is_even
        rolls_back = config.aer if config.rollback is None else config.rollback
        is_undone = rolls_back and is_even and not (is_first or is_last)
        with self.net.undone() if is_undone else nullcontext():
            self.pass_over(batch, replay=not forgets, insert=forgets or not config.aer)
        if is_last and config.end_stage != "none":
            with self.context.timed("end_stage"):
                consolidation.STAGES[config.end_stage](self, self.buffer.rows, config)

    def pass_over(self, batch: Batch, replay: bool, insert: bool) -> None:
        """Losses decide which rows are stored, so the buffer stays on the device from the first step to the last."""
        rows = self.buffer.rows + batch
        pool = Pool.of(rows, self.device)
        stored = ScoredReservoir(self.buffer, self.device)
        hidden = self.absent_from(batch) & self.config.ace
        for part in self.shuffled(np.arange(len(self.buffer), len(rows)), self.config.minibatch):
            places = self.views.tensor(part)
            new = pool.at(places)
            slots = stored.draw(self.config.minibatch, self.context.rng("replay"))
            drawn = pool.at(stored.places[slots])
            if len(slots):
                stored.losses.index_copy_(0, slots, self._losses(drawn, torch.zeros_like(hidden)))
            if insert:
                with self.context.timed("buffer"):
                    self._insert(stored, places, self._losses(new, hidden))
            inputs = [self.augmented(new.x), new.y]
            if replay and len(slots):
                inputs += [self.augmented(drawn.x), drawn.y]
            self.net.repeat(asymmetric_step, hidden, *inputs)
        stored.write_to(self.buffer, rows)

    def _losses(self, rows: Pool, hidden: Tensor) -> Tensor:
        logits = masked(self.net.repeat(scoring_step, self.views.plain(rows.x)), hidden)
        return cross_entropy(logits, rows.y, reduction="none")

    def _insert(self, stored: ScoredReservoir, places: Tensor, losses: Tensor) -> None:
        """Offer the rows of smallest loss to the reservoir."""
        count = max(round((1 - self.config.alpha) * len(places)), 1)
        easiest = losses.argsort(stable=True)[:count]
        victim = None if self.config.eviction == "reservoir" else partial(self._victim, stored)
        stored.offer(places[easiest], losses[easiest], self.context.step, self.context.rng("buffer"), victim)

    def _victim(self, stored: ScoredReservoir) -> Tensor:
        rng = self.context.rng("buffer")
        if self.config.eviction == "lass":
            return high_loss_victim(stored.losses, rng)
        return asymmetric_victim(stored.losses, stored.tasks == self.context.step, rng)

"""PuriDivER (Bang et al., CVPR 2022), and PuriDivER.ME, the AER paper's adaptation of it to many epochs."""

from collections.abc import Iterable

import numpy as np
import torch
from pydantic import Field
from torch import nn

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.methods.stages import consolidation
from driftsieve.methods.stages.schedule import StageConfig
from driftsieve.nn.mixing import cutmix_loss
from driftsieve.nn.net import cross_entropies, to_array
from driftsieve.ops.eviction import least_pure_or_diverse


class PuriDivERConfig(TaskConfig, StageConfig):
    diversity: float = Field(0.1, ge=0, le=1)
    """a0: the weight of diversity against purity, reached once the training loss is below 1."""
    augment_stream: bool = True
    """Whether new rows are augmented. The original, which makes one pass (`epochs=1`), leaves them plain."""
    copies: bool = False
    """Store a row anew in each epoch, as the AER paper's baseline does. Copies of easy rows then crowd out the rest."""

    def make_optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        if self.optimiser == "sgd":
            return torch.optim.SGD(parameters, self.learning_rate, **consolidation.NESTEROV)
        return super().make_optimiser(parameters)


class PuriDivER(NeuralMethod):
    """Evicts by a blend of loss and similarity to classmates, and fits the buffer semi-supervised after each task."""

    Options = PuriDivERConfig
    config: PuriDivERConfig

    def train(self, batch: Batch) -> None:
        for epoch, rows in self.minibatches(batch):
            loss = self._step(rows)
            if self._edits_buffer(epoch):
                with self.context.timed("buffer"):
                    self.update_buffer(rows, self.config.diversity / max(loss, 1))
        with self.context.timed("end_stage"):
            consolidation.puridiver(self, self.buffer.rows, self.config)

    def _edits_buffer(self, epoch: int) -> bool:
        return True

    def _step(self, rows: Batch) -> float:
        inputs = self.views.weak(rows.x) if self.config.augment_stream else self.views.plain(rows.x)
        if self.seen:
            replayed = self.replay()
            inputs, rows = torch.cat([inputs, self.views.strong(replayed.x)]), rows + replayed
        loss = cutmix_loss(self.net, inputs, self.labels(rows), self.context.rng("mixing"))
        self.net.step(loss)
        return loss.item()

    def update_buffer(self, rows: Batch, diversity: float) -> None:
        """Add all the rows, then drop the worst of the largest class until they fit."""
        if not self.config.copies:
            rows = rows[~np.isin(rows.ids, self.buffer.ids)]
        pool, rng = self.buffer.rows + rows, self.context.rng("buffer")
        sizes = np.bincount(pool.y)
        excess = np.zeros_like(sizes)
        for _ in range(len(pool) - self.buffer.capacity):
            excess[(sizes - excess + rng.random(len(sizes))).argmax()] += 1
        kept = np.ones(len(pool), bool)
        judged = np.flatnonzero(excess[pool.y])
        if len(judged):
            kept[judged] = self._survivors(pool[judged], excess, diversity)
        self.buffer.hold(pool[kept])

    def _survivors(self, rows: Batch, excess: Array, diversity: float) -> Array:
        """Similarity is taken on the features in which the class's head row exceeds the mean row."""
        features, logits = self.net.outputs(rows.x)
        losses, head = cross_entropies(logits, rows.y), to_array(self.net.module.head.weight)
        relevant, kept = head > head.mean(0), np.ones(len(rows), bool)
        for label in np.flatnonzero(excess):
            members = np.flatnonzero(rows.y == label)
            own = features[members][:, relevant[label]]
            for _ in range(excess[label]):
                left = kept[members]
                kept[members[left][least_pure_or_diverse(losses[members[left]], own[left], diversity)]] = False
        return kept


class PuriDivERME(PuriDivER):
    """Edits the buffer in a task's first epoch only, before memorisation has flattened the losses."""

    def _edits_buffer(self, epoch: int) -> bool:
        return epoch == 0

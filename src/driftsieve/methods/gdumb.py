"""GDumb (Prabhu, Torr and Dokania, ECCV 2020)."""

from typing import Literal

from driftsieve.core.batch import Batch
from driftsieve.memory.balanced import ClassBalanced
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.methods.stages.pairing import PairedConfig, fit_robustly
from driftsieve.methods.stages.schedule import restarts
from driftsieve.nn.mixing import cutmix_loss


class GDumbConfig(TaskConfig, PairedConfig):
    sampler: Literal["balanced", "reservoir"] = "balanced"
    """The authors' greedy class-balanced sampler, or the reservoir that Mammoth uses."""

    @property
    def learns_afresh(self) -> bool:
        return True


class GDumb(NeuralMethod):
    """Learns nothing from the stream: it fills a buffer, and trains a fresh network on that."""

    Options = GDumbConfig
    config: GDumbConfig
    buffer: ClassBalanced

    def __init__(self, config: GDumbConfig, context: Context) -> None:
        super().__init__(config, context)
        self.buffer = ClassBalanced(config.buffer_size)

    def train(self, batch: Batch) -> None:
        config, buffer = self.config, self.buffer
        with self.context.timed("buffer"):
            (buffer.offer_greedily if config.sampler == "balanced" else buffer.offer)(batch, self.context.rng("buffer"))
        self.net = self.new_net("fresh")
        if config.robust != "none":
            fit_robustly(self, [self.net, self.new_net("peer")], config)
            return
        for _ in restarts([self.net], config, slow_start=True, momentum=0.9, weight_decay=1e-6):
            for rows in self.shuffled(buffer.rows, config.fit_minibatch or 16):
                loss = cutmix_loss(self.net, self.view(rows), self.labels(rows), self.context.rng("mixing"))
                self.net.step(loss, clip=10)

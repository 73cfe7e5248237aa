"""DividERMix, the AER paper's pairing of DivideMix with replay. No code exists, so this is a reconstruction."""

from driftsieve.core.batch import Batch
from driftsieve.methods.base import Context
from driftsieve.methods.neural import NeuralMethod, TaskConfig
from driftsieve.methods.stages import dividemix
from driftsieve.methods.stages.schedule import StageConfig
from driftsieve.nn.net import Net


class DividERMixConfig(TaskConfig, StageConfig):
    pass


class DividERMix(NeuralMethod):
    """A warm-up of plain replay, then DivideMix on the task and the reservoir as the task found it."""

    Options = DividERMixConfig
    config: DividERMixConfig

    def __init__(self, config: DividERMixConfig, context: Context) -> None:
        super().__init__(config, context)
        self.peer = self.new_net("peer")

    def train(self, batch: Batch) -> None:
        config = self.config
        warm_up = max(min(config.fit_warm_up, config.epochs // 5), 1)
        for _ in range(warm_up):
            for rows in self.shuffled(batch, config.minibatch):
                joined = self.replay() + rows
                for net in self.nets:
                    net.step(dividemix.warm_up_loss(self, net, joined, config))
        pool = self.buffer.rows + batch
        for done in range(config.epochs - warm_up):
            dividemix.epoch(self, self.nets, pool, config, done, 2 * config.minibatch, len(self.buffer))
        with self.context.timed("buffer"):
            self.buffer.offer(batch, self.context.rng("buffer"), floor=self.floor)

    @property
    def deciders(self) -> list[Net]:
        return self.nets

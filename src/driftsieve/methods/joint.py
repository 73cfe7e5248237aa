"""Joint training, the upper bound."""

import sys

from driftsieve.core.batch import Batch
from driftsieve.memory.reservoir import Reservoir
from driftsieve.methods.base import Context
from driftsieve.methods.finetune import Finetune
from driftsieve.methods.neural import TaskConfig


class JointConfig(TaskConfig):
    @property
    def learns_afresh(self) -> bool:
        return True


class Joint(Finetune):
    """Keeps every row, with its noisy label, and trains a fresh network on them all. Its memory has no bound."""

    Options = JointConfig

    def __init__(self, config: JointConfig, context: Context) -> None:
        super().__init__(config, context)
        self.buffer = Reservoir(sys.maxsize)

    def train(self, batch: Batch) -> None:
        self.buffer.append(batch)
        if self.seen:
            self.net = self.new_net("net")
        super().train(self.buffer.rows)

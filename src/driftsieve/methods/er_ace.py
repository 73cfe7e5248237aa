"""ER-ACE (Caccia et al., ICLR 2022)."""

from driftsieve.core.batch import Batch
from driftsieve.methods.base import Context
from driftsieve.methods.neural import TaskConfig
from driftsieve.methods.replay import Replay
from driftsieve.nn.steps import asymmetric_step


class ERACE(Replay):
    """New rows compete among their own task's classes alone; only replay may push on the others.

    It has a cosine head, and does not replay during the first task.
    """

    Options = TaskConfig

    def __init__(self, config: TaskConfig, context: Context) -> None:
        super().__init__(config, context, cosine=True)

    def train(self, batch: Batch) -> None:
        self.hidden = self.absent_from(batch)
        with self.resident(batch) as placed:
            super().train(placed)

    def step(self, rows: Batch) -> None:
        inputs = [self.view(rows), self.labels(rows)]
        if self.seen:
            replayed = self.replay()
            inputs += [self.view(replayed), self.labels(replayed)]
        self.net.repeat(asymmetric_step, self.hidden, *inputs)

"""Experience replay (Chaudhry et al., 2019)."""

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod


class ExperienceReplay(NeuralMethod):
    """Every step joins new rows with rows from a reservoir.

    Under `drift` a batch is offered to the reservoir once, after training. Under `task` each minibatch is offered
    after its step, in every epoch.
    """

    def train(self, batch: Batch) -> None:
        for _, rows in self.minibatches(batch):
            self.step(rows)
            if self.config.learns_tasks:
                self.remember(rows)
        if not self.config.learns_tasks:
            self.remember(batch)

    def step(self, rows: Batch) -> None:
        self.net.step(self.loss_of(self.net, self.replay() + rows))

    def remember(self, rows: Batch) -> None:
        with self.context.timed("buffer"):
            self.buffer.offer(rows, self.context.rng("buffer"))

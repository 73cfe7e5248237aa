"""The loop of the methods that replay a plain reservoir."""

from abc import abstractmethod

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod


class Replay(NeuralMethod):
    """A subclass writes `step`.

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

    @abstractmethod
    def step(self, rows: Batch) -> None:
        """One update on new rows and on whatever is replayed."""

    def notes(self, rows: Batch) -> dict[str, Array]:
        """What to store with the rows."""
        return {}

    def remember(self, rows: Batch) -> None:
        with self.context.timed("buffer"):
            self.buffer.offer(rows, self.context.rng("buffer"), floor=self.floor, **self.notes(rows))

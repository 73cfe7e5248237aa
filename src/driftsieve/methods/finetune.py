"""Finetune, the lower bound."""

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod


class Finetune(NeuralMethod):
    """Cross-entropy on the new rows alone, from the weights so far."""

    def train(self, batch: Batch) -> None:
        for _, rows in self.minibatches(batch):
            self.fit_step(self.net, rows)

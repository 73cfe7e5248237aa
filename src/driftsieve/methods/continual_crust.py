"""ContinualCRUST (Mucllari et al., 2025): CRUST's selector (Mirzasoleiman et al., 2020) in a reconstructed loop."""

from itertools import islice

import numpy as np
from scipy.special import softmax

from driftsieve.core.batch import Batch
from driftsieve.methods.neural import NeuralMethod
from driftsieve.nn.net import to_array
from driftsieve.ops.medoids import greedy_medoids


class ContinualCRUST(NeuralMethod):
    """Right labels give clustered gradients, so it stores each class's medoids in gradient space.

    Two thirds of the epochs train on the batch and the buffer, and the rest on medoids that are chosen anew for each.
    """

    def train(self, batch: Batch) -> None:
        pool, epochs = self.buffer.rows + batch, self.config.epochs
        rows = pool
        for epoch in range(epochs):
            if epoch >= round(2 * epochs / 3):
                rows = self._coreset(pool, batch)
            for part in islice(self.cycled(rows, self.config.minibatch), self.steps_per_epoch(batch)):
                self.fit_step(self.net, part)
        self.buffer.hold(self._coreset(pool, batch) if rows is pool else rows)

    def _coreset(self, pool: Batch, batch: Batch) -> Batch:
        """An equal quota a class. A class that the batch lacks keeps its earliest picks."""
        with self.context.timed("buffer"):
            errors = softmax(self.net.outputs(pool.x).logits, axis=1)
            errors[np.arange(len(pool)), pool.y] -= 1
            slopes, classes = errors @ to_array(self.net.module.head.weight), np.unique(pool.y)
            quota, chosen = max(self.config.buffer_size // len(classes), 1), []
            for label in classes:
                members = np.flatnonzero(pool.y == label)
                chosen.append(members[greedy_medoids(slopes[members], quota) if label in batch.y else slice(quota)])
            return pool[np.concatenate(chosen)[: self.config.buffer_size]]

"""What a new row's class probably is, judged without fitting its own label."""

import numpy as np
import scipy

from driftsieve.core.arrays import Array, one_hot, unit_rows

PENALTY = 1.0
"""Of the ridge regression: as much as one row, whose features have unit length."""
TEMPERATURE = 0.12
"""Turns its scores, which are shrunk shares, into logits. A lower one overrules more right labels."""
REFITS = 3
"""Of the regression, each on the soft labels of the last. More would let rows confirm each other."""
NOISE_ROUNDS = 10
"""Of expectation–maximisation on the noise matrix, for each refit."""
RIGHT_ROWS = 10
"""Before any evidence, each class counts as having had so many right labels."""
STRAY_ROWS = 0.05
"""And so many of each label, so that no mistake is impossible."""


def left_out_scores(features: Array, targets: Array) -> Array:
    """Each row's scores by a ridge regression of all the other rows, in closed form."""
    inputs = np.column_stack([unit_rows(features - features.mean(0)), np.ones(len(features))])
    solved = scipy.linalg.solve(inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1]), inputs.T, assume_a="pos")
    leverage = np.einsum("ij,ji->i", inputs, solved)[:, None]
    return (inputs @ (solved @ targets) - leverage * targets) / (1 - leverage)


def soft_labels(features: Array, targets: Array, labels: Array, n_old: int) -> Array:
    """`targets`, with P(class | features, label) for all but the first `n_old` rows.

    Scores count from their mean over the new rows, so a label that draws the mistakes of all classes gains nothing.
    """
    targets = targets.copy()
    n_classes = targets.shape[1]
    given = one_hot(labels, n_classes)
    prior = RIGHT_ROWS * np.eye(n_classes) + STRAY_ROWS
    noise = 0.6 * np.eye(n_classes) + 0.4 / n_classes  # a start that doubts every label
    for _ in range(REFITS):
        scores = left_out_scores(features, targets)[n_old:]
        chances = scipy.special.softmax((scores - scores.mean(0)) / TEMPERATURE, axis=1)
        for _ in range(NOISE_ROUNDS):
            joint = chances * noise.T[labels[n_old:]]
            targets[n_old:] = joint / joint.sum(1, keepdims=True)
            counts = targets.T @ given + prior
            noise = counts / counts.sum(1, keepdims=True)
    return targets

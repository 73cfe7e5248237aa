"""What a new row's class probably is, judged without fitting its own label."""

import numpy as np
import scipy

from driftsieve.core.arrays import Array, unit_rows

PENALTY = 1.0
"""Of the ridge regression: as much as one row, whose features have unit length."""
TEMPERATURE = 0.1
"""Turns its scores, which are shrunk shares, into logits. On PACS a twelfth and an eighth did as well as each other."""


def left_out_scores(features: Array, targets: Array) -> Array:
    """Each row's scores by a ridge regression of all the other rows, in closed form."""
    inputs = np.column_stack([unit_rows(features - features.mean(0)), np.ones(len(features))])
    solved = scipy.linalg.solve(inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1]), inputs.T, assume_a="pos")
    leverage = np.einsum("ij,ji->i", inputs, solved)[:, None]
    return (inputs @ (solved @ targets) - leverage * targets) / (1 - leverage)


def soft_labels(features: Array, targets: Array, likelihood: Array) -> Array:
    """P(class | features, label) of the last rows, whose T(x)[:, ỹ] is `likelihood`.

    Scores count from their mean over those rows, so a label that draws the mistakes of all classes gains nothing.
    """
    scores = left_out_scores(features, targets)[-len(likelihood) :]
    chances = scipy.special.softmax((scores - scores.mean(0)) / TEMPERATURE, axis=1)
    joint = chances * likelihood
    return joint / joint.sum(1, keepdims=True)

import numpy as np
import pytest

from driftsieve.monitor.accuracy import assess_accuracy
from driftsieve.noise.estimate import LabelNoise

SYMMETRIC = np.array([[8, 1, 1], [1, 8, 1], [1, 1, 8]])
LEANING = np.array([[7, 3, 0], [0, 10, 0], [1, 0, 9]])


@pytest.mark.parametrize("tenths", [SYMMETRIC, LEANING])
def test_labels_that_follow_the_matrix_exactly_give_the_true_accuracy_and_recall(tenths):
    confusion = np.array([[30, 10, 0], [5, 15, 0], [0, 20, 20]])  # by true class and guess
    labels, guesses = np.divmod(np.repeat(np.arange(9), (tenths.T @ confusion).ravel()), 3)
    found = assess_accuracy(guesses, labels, LabelNoise(0.2, 0.2, 0.2, tenths / 10))
    assert found.clean == pytest.approx(0.65, abs=1e-4) and found.recall == pytest.approx([0.75, 0.75, 0.5], abs=1e-4)

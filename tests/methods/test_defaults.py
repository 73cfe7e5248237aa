"""Methods as a user gets them, with no option set."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import NEURAL, batch, driver

from driftsieve import StreamClassifier

BATCH = 300


@pytest.mark.slow
@pytest.mark.parametrize("method", NEURAL)
def test_two_batches_of_clean_digits_are_enough_for_80_percent_on_the_rest(method):
    (x, y), model = load_digits(return_X_y=True), StreamClassifier(method)
    for start in (0, BATCH):
        model.partial_fit(x[start : start + BATCH], y[start : start + BATCH])
    assert model.score(x[2 * BATCH :], y[2 * BATCH :]) >= 0.8


@pytest.mark.parametrize("copies", [False, True])
def test_puridiver_stores_a_row_once_unless_copies_are_asked_for(copies):
    method = driver("puridiver", copies=copies).method
    for _ in range(3):
        method.update_buffer(batch(10), 0.1)
    assert np.bincount(method.buffer.ids).tolist() == [3 if copies else 1] * 10

import numpy as np
import pytest
from support import blobs, flip

from driftsieve.memory.sums import RidgeSums
from driftsieve.methods.sieve.experts.sifting import sift
from driftsieve.noise.transition import estimate_noise, unmixing


def with_bias(x):
    return np.column_stack([np.ones(len(x)), x / x.shape[1] ** 0.5])


def sifted(seed, judged=True):
    """The head, and the noise matrix that it was fitted with."""
    x, y = blobs(600, seed=seed, spread=1.0, width=100)
    features, given, sums, found = with_bias(x), flip(y, 0.4, seed=seed), RidgeSums(np.inf), [np.eye(3)]
    sums.resize(3, 101, 0)
    sums.add(features, given, np.arange(600))

    def judge(scores):
        found.append((noise := estimate_noise(scores, given)).transition)
        return noise

    return sift(sums, features, given, np.zeros(600, bool), np.eye(3), judge if judged else None)[0], found[-1]


def test_sifting_removes_variance_that_a_solve_with_the_noise_matrix_leaves():
    x, y = blobs(2000, seed=99, spread=1.0, width=100)

    def accuracy(head, transition):
        return ((with_bias(x) @ head @ unmixing(transition)).argmax(1) == y).mean()

    gains = [accuracy(*sifted(seed)) - accuracy(*sifted(seed, judged=False)) for seed in range(4)]
    assert min(gains) > 0 and np.mean(gains) > 0.02


def test_its_scores_leave_out_each_rows_own_label_and_so_show_the_noise():
    assert np.mean([sifted(seed)[1].diagonal() for seed in range(4)]) == pytest.approx(0.6, abs=0.07)

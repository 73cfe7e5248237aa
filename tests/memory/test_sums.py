import numpy as np

from driftsieve.memory.sums import RidgeSums


def test_rough_leverages_keep_a_rare_leading_feature_and_are_close_elsewhere():
    features = np.random.default_rng(0).normal(size=(5000, 30))
    features[:, 0] = np.arange(5000) == 7
    sums = RidgeSums(np.inf)
    sums.resize(2, 30, 0)
    sums.add(features, np.zeros(5000, int), np.arange(5000))
    exact = np.einsum("ij,ji->i", features, np.linalg.solve(features.T @ features + np.eye(30), features.T))
    assert exact[7] > 0.49 and np.abs(sums.factor(1.0).rough_leverage(features, 5) - exact).max() < 0.01

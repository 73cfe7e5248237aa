from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from support import blobs

from driftsieve.core.arrays import one_hot, unit_rows
from driftsieve.ops.cover import covering_radius, greedy_cover, two_step_cover
from driftsieve.ops.density import density_ratio
from driftsieve.ops.discrepancy import cccp, cluster_discrepancies
from driftsieve.ops.neighbours import nearest, nearest_others
from driftsieve.ops.simplex import minimise_quadratic, project_to_simplex, step_example_weights

seeds = st.integers(0, 10_000)


def over_simplex(objective, size):
    on_simplex = {"type": "eq", "fun": lambda point: point.sum() - 1}
    return minimize(objective, np.full(size, 1 / size), bounds=[(0, 1)] * size, constraints=on_simplex, tol=1e-12).x


def test_without_noise_every_density_ratio_is_one():
    labels = np.array([0, 2, 1, 1])
    posterior = np.random.default_rng(0).dirichlet(np.ones(3), 4)
    assert density_ratio(posterior, labels, np.eye(3)[labels]) == pytest.approx(1)


def test_the_weighted_noisy_loss_has_the_clean_loss_as_its_mean():
    transition = np.array([[0.7, 0.2, 0.1], [0.0, 0.6, 0.4], [0.3, 0.1, 0.6]])
    clean, losses = np.array([0.5, 0.2, 0.3]), np.array([0.4, 2.0, 1.1])
    ratios = density_ratio(np.tile(clean, (3, 1)), np.arange(3), transition.T)
    assert (clean @ transition) @ (ratios * losses) == pytest.approx(clean @ losses)


@given(seeds, st.integers(1, 4))
def test_the_greedy_cover_is_within_twice_the_best_radius(seed, size):
    points = np.random.default_rng(seed).normal(size=(9, 2))
    best = min(cdist(points, points[list(chosen)]).min(1).max() for chosen in combinations(range(9), size))
    assert best - 1e-9 <= covering_radius(points, points[greedy_cover(points, size)]) <= 2 * best + 1e-3


def test_a_cover_of_duplicates_never_repeats_an_index():
    assert len(set(greedy_cover(np.ones((10, 3)), 6))) == 6


def test_the_two_step_cover_admits_a_share_of_new_rows_or_enough_to_fill_the_buffer():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(size=(20, 2)), rng.normal(0, 100, (30, 2))])
    full, short = two_step_cover(points, 30, 20, 0.2), two_step_cover(points, 30, 45, 0.2)
    assert (len(full), (full >= 20).sum()) == (20, 6)
    assert (len(short), (short >= 20).sum()) == (45, 25)


@given(seeds)
def test_the_projection_agrees_with_a_general_solver_and_fixes_the_simplex(seed):
    vector = np.random.default_rng(seed).normal(size=5)
    projected = project_to_simplex(vector)
    assert projected == pytest.approx(over_simplex(lambda point: ((point - vector) ** 2).sum(), 5), abs=1e-5)
    assert project_to_simplex(projected) == pytest.approx(projected)


def test_the_quadratic_minimum_agrees_with_a_general_solver():
    root = np.random.default_rng(0).normal(1, 1, size=(8, 6))
    matrix = root.T @ root
    assert minimise_quadratic(matrix) == pytest.approx(over_simplex(lambda w: w @ matrix @ w, 6), abs=1e-4)


def test_a_strong_pull_keeps_the_weights_near_uniform_and_a_weak_one_lets_them_follow_the_costs():
    def settle(pull):
        weights = np.full(10, 0.1)
        for _ in range(200):
            weights = step_example_weights(weights, np.linspace(0, 3, 10), 0.01, pull, 0.01)
        return weights

    assert np.abs(settle(10) - 0.1).max() < 0.025
    assert settle(0.01)[0] > 0.25 and settle(0.01)[-1] == 0


def discrepancy(shift):
    x, y = blobs(80)
    features = np.concatenate([x, x + shift * np.roll(x, 1, axis=1)])
    return cluster_discrepancies(features, np.tile(y, 2), np.ones(160), np.zeros(80, int), radius=2)[0]


def test_discrepancy_is_zero_from_itself_and_grows_with_the_shift():
    assert discrepancy(0) == pytest.approx(0, abs=1e-4)
    assert 0.02 < discrepancy(0.3) < discrepancy(1) < discrepancy(3)


@given(seeds)
def test_the_cccp_objective_never_rises(seed):
    rng = np.random.default_rng(seed)
    features, targets = unit_rows(rng.normal(size=(40, 5))), one_hot(rng.integers(3, size=40), 3)
    history = cccp(features, targets, rng.normal(size=(4, 40)) / 20, radius=3)
    assert (np.diff(history, axis=0) <= 1e-12).all()
    assert (history[-1] < history[0]).all()


def test_neighbours_match_exact_distances_and_never_include_the_point_itself():
    points = np.random.default_rng(0).normal(size=(300, 4)) / 2
    exact = np.sort(cdist(points[:20] + 0.01, points), axis=1)[:, :5]
    found = np.take_along_axis(cdist(points[:20] + 0.01, points), nearest(points[:20] + 0.01, points, 5), axis=1)
    assert found == pytest.approx(exact, rel=1e-3)
    assert not (nearest_others(np.zeros((6, 2)), 3) == np.arange(6)[:, None]).any()

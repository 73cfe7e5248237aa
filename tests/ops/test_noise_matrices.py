from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from support import blobs, flip

from driftsieve.nn.hoc_moments import fit_by_moments
from driftsieve.noise.transition import estimate_noise
from driftsieve.ops import hoc

LEANING = np.array([[0.7, 0.25, 0.05], [0.05, 0.8, 0.15], [0.3, 0.1, 0.6]])


def passed_through(transition, truth, rng):
    return (rng.random(len(truth))[:, None] > transition[truth].cumsum(1)[:, :-1]).sum(1)


@pytest.mark.parametrize("fit", [hoc.fit_by_em, fit_by_moments, partial(fit_by_moments, squared=True)])
def test_each_hoc_fit_recovers_a_lopsided_matrix_from_exact_moments(fit):
    prior = np.array([0.5, 0.3, 0.2])
    shares = np.einsum("k,ka,kb,kc->abc", prior, LEANING, LEANING, LEANING).ravel()
    found = fit(hoc.Triples(np.array(list(product(range(3), repeat=3))), shares), 3, False)
    assert found.transition == pytest.approx(LEANING, abs=0.02)
    assert found.prior == pytest.approx(prior, abs=0.03)


def test_hoc_finds_no_noise_in_clean_clusters_and_the_true_noise_in_noisy_ones():
    (x, y), rng = blobs(3000), np.random.default_rng(0)
    assert hoc.global_transition(x, y, 3, rng) == pytest.approx(np.eye(3), abs=0.01)
    assert hoc.global_transition(x, passed_through(LEANING, y, rng), 3, rng) == pytest.approx(LEANING, abs=0.08)


def test_local_matrices_tell_a_noisy_region_from_a_clean_one():
    x, y = blobs(2400)
    noisy = np.arange(2400) < 1200
    x[noisy, 5] += 6
    labels = np.where(noisy, flip(y, 0.4), y)
    own = hoc.label_likelihoods(x, labels, 3, np.random.default_rng(0))[np.arange(2400), labels]
    assert own[~noisy].mean() > 0.93
    assert own[noisy & (labels == y)].mean() < 0.72


def test_copies_of_a_row_do_not_hide_the_noise_from_hoc():
    x, y = blobs(600)
    x, labels = np.tile(x, (3, 1)), np.tile(flip(y, 0.4), 3)
    likelihood = hoc.label_likelihoods(x, labels, 3, np.random.default_rng(0), local=False)
    assert likelihood[np.arange(1800), labels].mean() == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("transition", [np.eye(3), 0.55 * np.eye(3) + 0.15, LEANING])
def test_the_noise_estimate_separates_noise_from_class_overlap(transition):
    rng = np.random.default_rng(0)
    clean = softmax(4 * rng.normal(size=(5000, 3)), axis=1)
    truth = (rng.random(5000)[:, None] > clean.cumsum(1)[:, :-1]).sum(1)
    assert (clean.argmax(1) != truth).mean() > 0.1
    found = estimate_noise(clean @ transition, passed_through(transition, truth, rng))
    assert found.transition == pytest.approx(transition, abs=0.1)


def test_a_label_that_draws_rows_from_every_class_is_not_taken_to_lose_its_own():
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=5000)
    transition = 0.62 * np.eye(6)
    transition[:, 0] += 0.38
    chances = softmax(2.5 * np.eye(6)[truth] + rng.normal(size=(5000, 6)), axis=1)
    found = estimate_noise(chances @ transition, passed_through(transition, truth, rng), is_table=False).transition
    assert found[0, 0] > 0.9 and found[1:, 0] == pytest.approx(0.38, abs=0.1)

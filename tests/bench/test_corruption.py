import numpy as np
import pytest
from scipy.stats import truncnorm

from driftsieve import InputError
from driftsieve.bench.corruption import NoiseSpec, corrupt, instance_distributions, symmetric_exactly

LABELS = np.arange(20_000) % 4


def matrix(noisy):
    return np.bincount(LABELS * 4 + noisy, minlength=16).reshape(4, 4) / 5000


@pytest.mark.parametrize(
    ("noise", "expected"),
    [
        ("sym:0.3", 0.6 * np.eye(4) + 0.1),
        ("pair:0.3", 0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1)),
        ("asym:0.3", 0.7 * np.eye(4) + 0.3 * np.eye(4)[[1, 0, 2, 0]]),
        ("inst:0", np.eye(4)),
    ],
)
def test_each_kind_has_its_transition_matrix(noise, expected):
    noisy = corrupt(LABELS, 4, NoiseSpec.parse(noise), np.random.default_rng(0), destination=np.array([1, 0, 2, 0]))
    assert matrix(noisy) == pytest.approx(expected, abs=0.02)


def test_exact_noise_flips_the_same_share_of_every_class():
    assert np.diag(matrix(symmetric_exactly(LABELS, 4, 0.4, np.random.default_rng(0)))).tolist() == [0.6] * 4


def test_instance_noise_flips_at_the_truncated_rate_to_where_the_input_says():
    inputs = np.tile(np.random.default_rng(1).normal(size=(10_000, 5)), (2, 1))
    shares = instance_distributions(LABELS, inputs, 4, 0.2, np.random.default_rng(0))
    assert shares.sum(1) == pytest.approx(1)
    wrong = shares * (1 - np.eye(4)[LABELS])
    wrong /= wrong.sum(1, keepdims=True)
    assert wrong[:10_000] == pytest.approx(wrong[10_000:])
    noisy = corrupt(LABELS, 4, NoiseSpec.parse("inst:0.2"), np.random.default_rng(0), inputs)
    assert (noisy != LABELS).mean() == pytest.approx(truncnorm.mean(-2, 8, 0.2, 0.1), abs=0.01)


@pytest.mark.parametrize("text", ["gauss:0.2", "sym", "sym:40", "sym:nan", "human"])
def test_a_bad_noise_is_refused(text):
    with pytest.raises(InputError):
        NoiseSpec.parse(text)

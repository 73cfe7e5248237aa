import numpy as np
import pytest
from scipy.stats import truncnorm

from driftsieve import InputError
from driftsieve.bench.corruption import NoiseSpec, corrupt, instance_distributions, mistakes, symmetric_exactly
from driftsieve.bench.learners import make_learner
from driftsieve.bench.trial import Trial
from driftsieve.data.frames import from_array
from driftsieve.model.settings import Runtime, Settings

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


def test_mistakes_go_by_the_day_by_the_source_or_in_one_direction():
    truth = np.random.default_rng(0).choice(3, 40_000, p=[0.2, 0.5, 0.3])

    def given(noise):
        return mistakes(truth, 3, NoiseSpec.parse(noise), np.random.default_rng(1), batch_size=2000)

    wrong = (given("days:0.3")[0] != truth).reshape(20, -1).mean(1)
    assert np.flatnonzero(wrong).tolist() == [2, 5, 8, 9, 14, 17]
    assert wrong[wrong > 0] == pytest.approx(2 / 3, abs=0.04)
    labels, sources = given("sources:0.5")
    assert np.bincount(sources, labels != truth) / np.bincount(sources) == pytest.approx(
        [0.5] * 2 + [0.05] * 3, abs=0.02
    )
    for noise, origin, destination in (("spurious:0.3", 1, 2), ("missed:0.3", 2, 1)):
        labels = given(noise)[0]
        assert (labels[truth == origin] == destination).mean() == pytest.approx(0.3, abs=0.02)
        assert (labels == truth)[truth != origin].all()


def test_a_tables_bad_days_are_its_own_batches_and_the_method_is_told_the_sources():
    x = np.random.default_rng(0).normal(size=(2000, 2))
    truth = (x[:, 0] > 0).astype(int)
    trial = Trial(from_array(x), truth, truth, n_classes=2, batch_size=100)
    wrong = trial.with_noise(NoiseSpec.parse("days:0.3"), Settings()).observed != truth
    assert np.flatnonzero(wrong.reshape(20, 100).any(1)).tolist() == [2, 5, 8, 9, 14, 17]
    noisy = trial.with_noise(NoiseSpec.parse("sources:0.5"), Settings())
    learner = make_learner(noisy, Settings(), Runtime())
    learner.learn(slice(0, 300), noisy.observed[:300])
    assert sorted(learner.model.monitor.sources.names) == list("01234")

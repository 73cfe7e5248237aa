import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support import blobs, flip

from driftsieve import StreamClassifier


def streamed(batches, **options):
    model = StreamClassifier(options=options)
    for x, y in batches:
        model.partial_fit(x, y)
    return model


@pytest.mark.parametrize(("noise", "n"), [(0, 40), (0.2, 200), (0.4, 200)])
def test_two_classes_are_still_known_after_twenty_batches_of_three_others(noise, n):
    batches = [blobs(n, (0, 1) if step < 20 else (2, 3, 4), step) for step in range(40)]
    model = streamed((x, flip(y, noise, 5, step)) for step, (x, y) in enumerate(batches))
    assert model.score(*blobs(400, (0, 1), 99)) >= 0.9
    assert model.score(*blobs(400, (2, 3, 4), 99)) >= 0.9


def test_it_follows_an_abrupt_change_that_the_long_memory_alone_does_not():
    batches = [(x, y if step < 12 else (y + 1) % 3) for step in range(15) for x, y in [blobs(300, seed=step)]]
    x, y = blobs(300, seed=99)
    assert streamed(batches).score(x, (y + 1) % 3) > 0.95
    assert streamed(batches, memory="long").score(x, y) > 0.95


def test_probabilities_are_calibrated_for_the_clean_labels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 4))
    chance = expit(4 * x[:, 0] - 2 * x[:, 1])
    y = (rng.random(9000) < chance).astype(int)
    model = StreamClassifier().fit(x[:7000], flip(y, 0.3, 2)[:7000])
    scores = model.predict_proba(x[7000:])
    assert scores.max(1).mean() == pytest.approx((scores.argmax(1) == y[7000:]).mean(), abs=0.04)
    assert scores.max(1).mean() > 0.8  # the noisy labels alone justify 0.7 at most


@pytest.mark.parametrize("memory", ["mixed", "long"])
def test_one_sided_noise_is_undone(memory):
    x, y = blobs(6000, (0, 1), spread=1.6)
    noisy = np.where(np.random.default_rng(0).random(6000) < 0.4, 0, y)
    corrected, plain = (streamed([(x, noisy)], memory=memory, correct_noise=on) for on in (True, False))
    test = blobs(3000, (0, 1), 99, spread=1.6)
    assert corrected.score(*test) > plain.score(*test) + 0.04
    assert corrected.noise_matrix_ == pytest.approx(np.array([[1, 0], [0.4, 0.6]]), abs=0.08)


def test_it_finds_a_rule_of_thresholds_among_idle_columns():
    x = np.random.default_rng(0).random((5000, 10))
    y = (x[:, 0] > 0.7) ^ ((x[:, 1] > 0.2) & (x[:, 1] < 0.5))
    assert StreamClassifier().fit(x[:4000], y[:4000]).score(x[4000:], y[4000:]) > 0.95


def test_a_row_among_many_equal_ones_is_scored_the_same_alone():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (1500, 4)).astype(float)
    model = StreamClassifier().fit(x, flip(x[:, 0].astype(int), 0.3, 2))
    alone = np.concatenate([model.predict_proba(x[row : row + 1]) for row in range(12)])
    assert alone == pytest.approx(model.predict_proba(x)[:12], abs=1e-9)


def test_it_takes_more_classes_than_its_forest_does():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(150, 12)), np.concatenate([rng.integers(50, size=500), rng.integers(150, size=2500)])
    x = centres[y] + rng.normal(0, 0.1, (3000, 12))
    assert StreamClassifier(batch_size=500).fit(x, y).score(centres, np.arange(150)) > 0.95


def test_it_beats_the_best_peer_on_a_real_noisy_stream(data, cli):
    pl.read_csv(data / "outdoor" / "outdoor.csv.gz").write_parquet("outdoor.parquet")
    runs = cli("evaluate", "outdoor.parquet", "--target", "label", "--noise", "sym:0.4", "--batch-size", 100, "--json")
    assert runs.lines[0]["accuracy"] > 0.58  # a windowed random forest reaches 0.546

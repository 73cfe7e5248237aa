import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import blobs, flip

from driftsieve import StreamClassifier


@pytest.mark.parametrize("rate", [0.0, 0.2, 0.4])
@pytest.mark.slow
def test_noise_and_clean_accuracy_are_estimated_on_separated_classes(rate):
    x, y = load_digits(return_X_y=True)
    errors = []
    for seed in range(5):
        given, model, right = flip(y, rate, 10, seed), StreamClassifier(random_state=seed), []
        for start in range(0, len(y), 200):
            rows = slice(start, start + 200)
            right += list(model.predict(x[rows]) == y[rows]) if start else []
            model.partial_fit(x[rows], given[rows])
        status, noise, accuracy = model.status(), (given != y).mean(), np.mean(right)
        errors.append([status["noise_rate"] - noise, status["clean_accuracy"] - accuracy])
        assert status["noise_interval"][0] <= noise <= status["noise_interval"][1]
        assert status["clean_accuracy_interval"][0] <= accuracy <= status["clean_accuracy_interval"][1]
        assert status["agreement"] > 3 * status["majority_baseline"] and min(status["recall"]) > 0.6
        assert [period["to_step"] for period in status["history"]][-1] == 9
    # An agreement on 1,600 rows has a standard error of up to 0.0125, and undoing the noise magnifies it.
    assert np.abs(errors).max() < 3 * 0.0125 / (1 - rate * 10 / 9) and np.abs(errors).mean(0).max() < 0.025


def test_overlap_is_not_called_noise(cli):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    StreamClassifier().fit(rng.normal(size=(3000, 3)) + 0.7 * y[:, None], y).save("model")
    status, shown = cli("status", "model", "--json").json, cli("status", "model")
    assert not status["noise_is_clear"] and status["noise_interval"][0] == 0
    assert "between 0.0% and" in shown.out and "cannot be told apart" in shown.err and "no better" not in shown.err


def test_a_model_that_knows_nothing_says_so():
    rng = np.random.default_rng(0)
    status = StreamClassifier().fit(rng.normal(size=(3000, 3)), rng.random(3000) < 0.3).status()
    assert any("no better" in warning for warning in status["warnings"]) and not status["noise_is_clear"]


def test_the_matrix_names_the_confused_pair():
    x, y = blobs(3000)
    given = np.where((y == 2) & (np.arange(3000) % 10 < 3), 0, y)
    model = StreamClassifier().fit(x, np.array(["c", "b", "a"])[given])
    assert model.noise_matrix_ == pytest.approx(np.array([[0.7, 0, 0.3], [0, 1, 0], [0, 0, 1]]), abs=0.05)


@pytest.mark.parametrize("method", ["sieve", "er"])
def test_a_rare_class_stays_in_the_buffer_and_balanced_weights_raise_its_recall(method):
    rng = np.random.default_rng(0)
    y = (rng.random(9000) < 0.01).astype(int)
    x = rng.normal(size=(9000, 4)) + 1.5 * y[:, None]
    given = (y * (rng.random(9000) > 0.2))[:6000]
    plain, balanced = (
        StreamClassifier(method, buffer_size=400, class_weight=weight).fit(x[:6000], given)
        for weight in (None, "balanced")
    )
    assert plain.learner_.driver.stored().y.sum() >= 10
    recalls = [model.predict(x[6000:][y[6000:] == 1]).mean() for model in (plain, balanced)]
    assert recalls[1] > max(recalls[0], 0.7) and plain.status()["pr_auc"] > 0.15

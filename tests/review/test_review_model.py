"""Labels whose mistakes follow from the inputs look like overlap, so only a review can undo them."""

import copy
import pickle

import numpy as np
import onnxruntime
import pytest
from support import blobs, flip

from driftsieve import StreamClassifier
from driftsieve.noise.survey import Clues, estimate_share

KINDS = {"window": {}, "sample": {"options": {"memory": "long"}}, "network": {"method": "er"}}


def leaning(n, seed=0):
    """The further a row of class 0 lies towards class 1, the more surely it is given that label."""
    x, y = blobs(n, seed=seed, spread=1.0)
    is_wrong = (y == 0) & (np.random.default_rng(seed).random(n) < 1 / (1 + np.exp(-2 * (x[:, 1] - x[:, 0] + 3))))
    return x, y, np.where(is_wrong, 1, y)


def reviewed(model, truth, n, seed=0):
    sheet = (model := copy.deepcopy(model)).review(n, random_state=seed)
    return model.correct(sheet.assign(reviewed=truth[sheet["id"].astype(int)]))


@pytest.fixture(scope="module")
def learnt():
    x, y, given = leaning(3000)
    return StreamClassifier(options={"memory": "long"}).fit(x, given), x, y, given


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_few_reviews_mend_all_that_was_learnt_and_later_batches(kind):
    (x, y, given), (test, truth) = leaning(4000), blobs(2000, seed=1, spread=1.0)
    model = StreamClassifier(**KINDS[kind]).fit(x[:3000], given[:3000])
    taught = reviewed(model, y, 150)
    assert taught.score(test, truth) > model.score(test, truth) + 0.04
    resumed = pickle.loads(pickle.dumps(taught))
    for own in (model, taught, resumed):
        own.partial_fit(x[3000:], given[3000:])
    assert taught.score(test, truth) > model.score(test, truth) + 0.04
    assert np.array_equal(resumed.predict_proba(test), taught.predict_proba(test))


def test_the_amended_memory_is_favoured_once_however_often_reviews_come(learnt):
    model, y = copy.deepcopy(learnt[0]), learnt[2]
    mixture = model.learner_.driver.method.mixture
    mixture.products = mixture.rows * np.eye(3)  # three opinions with the same record
    for seed in range(2):
        model = reviewed(model, y, 150, seed)
        assert model.learner_.driver.method.mixture.weights == pytest.approx(np.array([6, 1, 1]) / 8)


def test_the_audit_the_estimates_and_the_export_follow_the_review(learnt, tmp_path):
    model, x, y, given = learnt
    taught, wrong = reviewed(model, y, 200), given != y
    before, after = (own.audit(x, given).sort_values("id")["flagged"].to_numpy() for own in (model, taught))
    assert after[wrong].mean() > max(0.7, before[wrong].mean() + 0.2) and wrong[after].mean() > 0.7
    status = taught.status()
    assert taught.noise_rate_ == status["noise_rate"] == pytest.approx(wrong.mean(), abs=0.06)  # 2.5 standard errors
    assert model.noise_rate_ < status["noise_interval"][0]
    assert taught.noise_matrix_[0, 1] == pytest.approx(wrong[y == 0].mean(), abs=0.15)
    draws = [reviewed(model, y, 200, seed).status() for seed in range(8)]
    assert np.mean([own["noise_matrix"][0][1] for own in draws]) == pytest.approx(wrong[y == 0].mean(), abs=0.06)
    assert np.mean([own["noise_rate"] for own in draws]) == pytest.approx(wrong.mean(), abs=0.02)
    assert sum(own["noise_interval"][0] < wrong.mean() < own["noise_interval"][1] for own in draws) >= 6
    assert np.allclose(taught.noise_matrix_.sum(1), 1)
    taught.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = session.get_inputs()
    feed = {own.name: x[:50, int(own.name[1:])].astype(float) for own in inputs}
    assert np.allclose(session.run(["probabilities"], feed)[0], taught.predict_proba(x[:50]), atol=1e-4)


def test_picked_rows_prove_nothing_and_teach_only_if_they_look_like_a_sample(learnt):
    model, x, y, given = learnt
    suspects, mistakes = model.audit(x, given)["id"].to_numpy()[:200], np.flatnonzero(given != y)[:200]
    for rows, teaches in ((np.arange(200), True), (suspects, False), (mistakes, False)):
        own = copy.deepcopy(model).correct(x[rows], y[rows])
        assert (own.learner_.assessment.suspicion.review_model is not None) == teaches
        assert not (status := own.status())["estimates_from_reviews"] and "picked rather than drawn" in status["basis"]


def test_reviews_stop_counting_when_the_labels_change(learnt):
    model = reviewed(learnt[0], learnt[2], 200)
    x, y = blobs(5000, seed=2, spread=1.0)
    status = model.partial_fit(x, flip(y, 0.45)).status()
    assert not status["estimates_from_reviews"] and "the stream has moved on" in status["basis"]
    assert model.learner_.assessment.suspicion.review_model is None


@pytest.mark.parametrize("informed", [True, False])
def test_an_interval_holds_the_truth_however_wrong_the_model_is(informed):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 1.5, 20_000)
    has, expected = rng.random(20_000) < chance, chance if informed else rng.random(20_000) / 10
    rows, appeal, found = Clues(expected, expected[:, None]), 0.3 + chance, []
    for _ in range(400):
        drawn = rng.choice(20_000, 200, p=appeal / appeal.sum())
        found.append(estimate_share(rows, Clues(*(own[drawn] for own in rows)), has[drawn], 1 / appeal[drawn], 1.0))
    value, low, high = np.transpose(found)
    assert 0.92 < ((low < has.mean()) & (has.mean() < high)).mean() < 0.98 and abs(value.mean() - has.mean()) < 0.005
    assert ((high - low).mean() < 0.105) == informed


def test_the_interval_from_a_sheet_of_sixty_rows_holds_the_truth_nine_times_in_ten():
    x, y = blobs(400, range(2), spread=1.0)
    given = np.where(np.arange(400) % 5, y, 1 - y)
    model = StreamClassifier(batch_size=200).fit(x, given)
    lows, highs = np.transpose([reviewed(model, y, 60, seed).status()["noise_interval"] for seed in range(20)])
    assert ((lows < 0.2) & (highs > 0.2)).sum() >= 18

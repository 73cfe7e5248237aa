import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score
from support import flip

from driftsieve.monitor.curves import curves
from driftsieve.monitor.outlook import expected_accuracy, prediction_alert
from driftsieve.noise.estimate import LabelNoise

RNG = np.random.default_rng(0)
CHANCE = RNG.beta(0.5, 1, 40_000)
SCORES, TRUTH = np.column_stack([1 - CHANCE, CHANCE]), (RNG.random(len(CHANCE)) < CHANCE).astype(int)


def noise(rate):
    return LabelNoise(rate, rate, rate, np.array([[1 - rate, rate], [rate, 1 - rate]]))


@pytest.mark.parametrize(("rate", "within"), [(0.0, 1e-4), (0.2, 0.03)])
def test_the_curves_are_those_of_the_true_labels(rate, within):
    found = curves(SCORES, flip(TRUTH, rate, 2), noise(rate), ["no", "yes"])
    rarer = found["precision_recall"][0]
    point = next(point for point in rarer["points"] if point["threshold"] == 0.3)
    assert rarer["label"] == "yes"
    assert point["precision"] == pytest.approx(precision_score(TRUTH, CHANCE >= 0.3), abs=within)
    assert point["recall"] == pytest.approx(recall_score(TRUTH, CHANCE >= 0.3), abs=within)
    sure, kept = next(cut for cut in found["accuracy_coverage"] if cut["min_confidence"] == 0.8), SCORES.max(1) >= 0.8
    assert sure["coverage"] == kept.mean()
    assert sure["accuracy"] == pytest.approx((SCORES.argmax(1) == TRUTH)[kept].mean(), abs=within)
    assert all(band["accuracy"] == pytest.approx(band["confidence"], abs=0.03) for band in found["reliability"])


def test_a_model_that_always_overrates_itself_is_marked_down_by_as_much():
    bold = SCORES**3 / (SCORES**3).sum(1, keepdims=True)
    expected = expected_accuracy(
        bold[5000:].max(1).mean(), bold[:5000], TRUTH[:5000], (bold.argmax(1) == TRUTH)[:5000].mean()
    )
    assert expected == pytest.approx((bold.argmax(1) == TRUTH)[5000:].mean(), abs=0.015)
    assert bold.max(1).mean() > expected + 0.08


def test_only_an_unusual_mix_of_predictions_is_an_alert():
    guesses, steps = np.arange(4000) % 4 // 3, np.arange(4000) // 200
    assert prediction_alert(guesses, steps, np.array([140, 60]), ["no", "yes"]) is None
    alert = prediction_alert(guesses, steps, np.array([20, 180]), ["no", "yes"])
    assert alert["column"] is None and alert["message"] == '90% of the predictions are "yes", was 25%'

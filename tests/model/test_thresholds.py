"""Stored decision rules."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score

from driftsieve import InputError, StreamClassifier
from driftsieve.model.thresholds import NEVER, solve

SCORES = np.arange(20, 0, -1) / 20
POSITIVE = np.isin(np.arange(20), [0, 1, 2, 4, 5, 7, 11, 15]).astype(float)


@pytest.mark.parametrize(
    ("rule", "predicted"),
    [
        ("recall:0.75", 8),
        ("recall:1", 16),
        ("share:0.25", 5),
        ("share:0", 0),
        ("f1", 8),
        ("precision:0.5", 16),
        ("precision:0.88", 3),
    ],
)
def test_a_goal_is_met_with_the_rows_counted_by_hand(rule, predicted):
    assert (solve(rule, SCORES, POSITIVE, np.ones(20)) <= SCORES).sum() == predicted


def test_a_class_that_no_recent_row_has_is_never_predicted():
    assert solve("recall:0.8", SCORES, 0 * POSITIVE, np.ones(20)) == NEVER


def test_a_row_of_weight_two_counts_as_two_rows():
    weights = np.arange(20) % 3 + 1
    repeated = SCORES.repeat(weights), POSITIVE.repeat(weights), np.ones(weights.sum())
    for rule in ("recall:0.6", "precision:0.5", "share:0.4", "f1"):
        assert solve(rule, SCORES, POSITIVE, weights) == solve(rule, *repeated)


def frauds(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2)).round(3)
    is_fraud = 1.3 * x[:, 0] + rng.logistic(size=rows) > 3.6
    return pl.DataFrame(x, ["a", "b"]).with_columns(label=np.where(is_fraud, "fraud", "fine"))


@pytest.mark.parametrize(
    ("rule", "measure", "goal"), [("recall:0.8", recall_score, 0.8), ("precision:0.2", precision_score, 0.2)]
)
def test_a_stored_goal_is_met_on_later_rows(rule, measure, goal):
    past, later = frauds(7000, 0), frauds(8000, 1)
    model = StreamClassifier(threshold={"fraud": rule}).fit(past.drop("label"), past["label"])
    assert measure(later["label"], model.predict(later), pos_label="fraud") == pytest.approx(goal, abs=0.05)


def test_a_recall_is_of_the_true_classes_when_labels_are_wrong():
    past, later = frauds(7000, 0), frauds(8000, 1)
    truth, wanted = (np.array(rows["a"] + rows["b"] / 2 > 0.8) for rows in (past, later))
    given = truth ^ (np.random.default_rng(2).random(7000) < 0.2)
    model = StreamClassifier(threshold={True: "recall:0.7"}).fit(past.select("a"), given)
    # To find 70% of the given labels would take nearly every true one. The noise is estimated a little low.
    assert 0.65 < recall_score(wanted, model.predict(later.select("a"))) < 0.85


def test_the_verdict_names_a_threshold_which_every_face_then_follows(cli):
    frauds(4000, 0).write_csv("past.csv")
    later = frauds(500, 1)
    later.write_csv("later.csv")
    cli("learn", "model", "past.csv", "--target", "label")
    verdict = cli("status", "model", "--json").json["verdict"]
    assert (verdict["level"], verdict["next"]) == ("act", "driftsieve learn model --threshold fraud=f1")
    plain = [row["prediction"] for row in cli("predict", "model", "later.csv").rows]
    cli(*verdict["next"].split()[1:])
    made = [row["prediction"] for row in cli("predict", "model", "later.csv").rows]
    assert plain.count("fraud") < 10 < made.count("fraud") and "threshold for fraud" in cli("status", "model").out
    assert StreamClassifier.load("model").predict(later).tolist() == made
    assert cli("score", "model", "later.csv", "--json").json["accuracy"] == (later["label"] == pl.Series(made)).mean()
    cli("export", "model", "-o", "model.onnx", "--with-rows")
    inputs = {name: later[name].to_numpy() for name in "ab"}
    assert onnxruntime.InferenceSession("model.onnx").run(["prediction"], inputs)[0].tolist() == made
    assert [row["prediction"] for row in cli("predict", "model", "later.csv", "--threshold", "none").rows] == plain
    shares = cli("predict", "model", "later.csv", "--threshold", "fraud=share:0.5").rows
    assert 200 < [row["prediction"] for row in shares].count("fraud") < 300


@pytest.mark.parametrize("rule", [1.5, "recall", "recall:80", "best", -0.1])
def test_a_rule_that_is_none_is_refused(rule):
    with pytest.raises(InputError, match="precision:P"):
        StreamClassifier(threshold={1: rule}).fit([[0], [1]], [0, 1])

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import t
from sklearn import metrics

from driftsieve.ops.comparison import BLOCKS, Predictions, compare, measures


def predictions(labels, skill, seed=0, n_classes=2, decimals=8):
    scores = (np.random.default_rng(seed).random((len(labels), n_classes)) + skill * np.eye(n_classes)[labels]) + 0.1
    return Predictions.likeliest((scores / scores.sum(1, keepdims=True)).round(decimals))


def draw_labels(rows, shares):
    return np.random.default_rng(9).choice(len(shares), rows, p=shares)


@pytest.mark.filterwarnings("ignore:The y_pr")
@pytest.mark.parametrize("decimals", [1, 8])
def test_the_measures_are_scikit_learns_with_ties_and_without(decimals):
    labels = draw_labels(400, [0.6, 0.3, 0.1])
    made = predictions(labels, 0.4, n_classes=3, decimals=decimals)
    is_label = np.eye(3)[labels]
    assert measures(made, labels) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, made.decisions),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, made.decisions),
            "log_loss": metrics.log_loss(labels, made.probabilities),
            "auroc": metrics.roc_auc_score(is_label, made.probabilities),
            "pr_auc": metrics.average_precision_score(is_label, made.probabilities),
        }
    )


def test_the_interval_is_the_jackknife_over_consecutive_blocks():
    labels = draw_labels(20_000, [0.7, 0.3])
    model, rival = predictions(labels, 0.4), predictions(labels, 0.2, seed=1)
    kept = [np.delete(np.arange(20_000), block) for block in np.split(np.arange(20_000), BLOCKS)]
    ours = [measures(model[rows], labels[rows]) for rows in kept]
    theirs = [measures(rival[rows], labels[rows]) for rows in kept]
    for name, found in compare(model, rival, labels)["difference"].items():
        without = [a[name] - b[name] for a, b in zip(ours, theirs, strict=True)]
        margin = t.ppf(0.975, BLOCKS - 1) * np.sqrt((BLOCKS - 1) * np.var(without))
        assert found["value"] == pytest.approx(measures(model, labels)[name] - measures(rival, labels)[name])
        assert found["high"] - found["low"] == pytest.approx(2 * margin, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "shares", "span"), [(100, [0.5, 0.5], 0), (2000, [0.95, 0.05], 40)])
def test_the_interval_covers_the_truth_in_90_to_99_percent_of_draws(rows, shares, span, monkeypatch):
    benchmarks = Path(__file__).parents[2] / "benchmarks"
    monkeypatch.syspath_prepend(benchmarks)
    coverage = runpy.run_path(benchmarks / "intervals.py")["coverage"]
    for name, share in coverage(rows, shares, span, draws=400, population=300_000).items():
        assert 0.9 <= share <= 0.99, name


def test_the_sentence_says_ahead_behind_or_too_close():
    labels = draw_labels(2000, [0.5, 0.5])
    good, poor = predictions(labels, 0.6), predictions(labels, 0.1, seed=1)
    assert compare(good, poor, labels, ("a", "b"))["sentence"].startswith("On 2,000 rows, a is ahead of b: accuracy +")
    assert compare(poor, good, labels, ("a", "b"))["sentence"].startswith("On 2,000 rows, a is behind b: accuracy -")
    assert "too close to call" in compare(good, good, labels)["sentence"]
    assert "though" not in compare(good, poor, labels)["sentence"]


def test_the_sentence_names_a_measure_that_says_the_opposite():
    labels = draw_labels(2000, [0.5, 0.5])
    timid = Predictions.likeliest(0.49 + 0.02 * np.eye(2)[labels])
    assert compare(timid, predictions(labels, 0.6), labels)["sentence"].endswith("though it is behind in log loss.")


def test_a_rare_class_is_not_judged_by_accuracy():
    labels = draw_labels(2000, [0.95, 0.05])
    model = predictions(labels, 0.5)
    assert compare(model, predictions(labels, 0.1), labels)["measure"] == "pr_auc"
    never = compare(model, Predictions.likeliest(np.eye(2)[0 * labels]), labels)
    assert (never["measure"], never["outcome"]) == ("balanced_accuracy", "ahead")
    assert list(never["difference"]) == ["accuracy", "balanced_accuracy"]


def test_rows_without_an_opinion_are_left_out_for_both():
    labels = draw_labels(300, [0.5, 0.5])
    model, rival = predictions(labels, 0.4), predictions(labels, 0.2, seed=1)
    rival.probabilities[:100] = np.nan
    assert compare(model, rival, labels) == compare(model[100:], rival[100:], labels[100:])
    assert compare(model[:105], rival[:105], labels[:105]) is None
    assert set(measures(rival[:100], labels[:100]).values()) == {None}


@pytest.mark.parametrize("positives", [0, 1, 2])
def test_a_class_that_hardly_occurs_decides_nothing(positives):
    labels = (np.arange(200) < positives).astype(int)
    model, rival = predictions(labels, 0.5), predictions(labels, 0.5)
    rival.probabilities[:positives] = [0.99, 0.01]
    assert compare(model, rival, labels)["outcome"] == "close"

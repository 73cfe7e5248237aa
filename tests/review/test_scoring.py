"""`score` against another model, an incumbent and a threshold."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from driftsieve import StreamClassifier
from driftsieve.review import scoring


def rows(count, seed):
    """The label follows a + b. `old` is a probability that knows only a."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, count)).round(3)
    is_late = a + b + 0.5 * rng.normal(size=count) > 0.5
    old = (1 / (1 + np.exp(0.7 - 1.4 * a))).round(4)
    label, guess = (np.where(flags, "late", "fine") for flags in (is_late, old > 0.5))
    return pl.DataFrame({"a": a, "b": b, "label": label, "old": old, "guess": guess, "day": np.arange(count)})


@pytest.fixture
def test(cli):
    rows(600, 0).select("a", "b", "label").write_csv("train.csv")
    cli("learn", "model", "train.csv", "--target", "label")
    frame = rows(500, 1)
    frame.write_csv("test.csv")
    return frame


def score(cli, *flags, model="model"):
    return cli("score", model, "test.csv", "--json", *flags).json


def test_the_measures_and_their_differences_from_an_incumbent_are_scikit_learns(cli, test):
    predicted = cli("predict", "model", "test.csv").rows
    sure = np.array([float(row["confidence"]) for row in predicted])
    ours = np.where([row["prediction"] == "late" for row in predicted], sure, 1 - sure)
    is_late = (test["label"] == "late").to_numpy()
    found = score(cli, "--incumbent", "late=old")
    known = {"log_loss": metrics.log_loss, "auroc": metrics.roc_auc_score, "pr_auc": metrics.average_precision_score}
    for name, measure in known.items():
        assert found[name] == pytest.approx(measure(is_late, ours), abs=2e-3)
        assert found["difference"][name]["value"] == pytest.approx(found[name] - measure(is_late, test["old"]))
    assert "the model is ahead of the incumbent" in cli("score", "model", "test.csv", "--incumbent", "late=old").out
    assert "difference" not in score(cli)


def test_an_incumbents_empty_cell_is_no_opinion_and_its_unknown_label_is_wrong(cli, test):
    guesses = [None] * 100 + ["other"] * 100 + test["label"].to_list()[200:]
    test.with_columns(guess=pl.Series(guesses)).write_csv("test.csv")
    found = score(cli, "--incumbent", "guess")
    assert (found["rows"], found["comparison"]["rows"], found["comparison"]["rival"]["accuracy"]) == (500, 400, 0.75)
    assert list(found["difference"]) == ["accuracy", "balanced_accuracy"]


def test_a_rival_with_other_columns_and_classes_gets_the_figures_that_it_gets_alone(cli, test):
    for name, frame in (("other.csv", rows(600, 2).select("a", "day", "label")), ("test.csv", test)):
        frame.with_columns(label=pl.when(pl.col("a") < -1).then(pl.lit("early")).otherwise("label")).write_csv(name)
    cli("learn", "other", "other.csv", "--target", "label")
    ours, theirs = score(cli), score(cli, model="other")
    forth, back = score(cli, "--against", "other"), score(cli, "--against", "model", model="other")
    assert len(forth["difference"]) == 5
    for name, difference in forth["difference"].items():
        assert difference["value"] == pytest.approx(ours[name] - theirs[name])
        assert difference["low"] == pytest.approx(-back["difference"][name]["high"])
    test.drop("day").write_csv("test.csv")
    assert "For other: test.csv lacks" in cli("score", "model", "test.csv", "--against", "other", expect=2).err


@pytest.mark.parametrize(("model", "rival"), [("model", "model@1"), ("model@1", "model")])
def test_a_commit_that_only_renamed_a_class_makes_no_difference(cli, test, model, rival):
    cli("classes", "model", "--rename", "late=slow")
    found = score(cli, "--against", rival, model=model)
    assert [difference["value"] for difference in found["difference"].values()] == pytest.approx([0] * 5)
    assert f"{model} against {rival} is too close to call" in found["comparison"]["sentence"]


def test_a_given_threshold_overrides_the_stored_one_and_moves_no_ranking(cli, test):
    plain, eager = score(cli), score(cli, "--threshold", "late=0.1")
    assert eager["classes"][1]["recall"] > plain["classes"][1]["recall"] and eager["auroc"] == plain["auroc"]
    assert [own["threshold"] for own in eager["classes"]] == [None, 0.1]
    cli("learn", "model", "--threshold", "late=0.1")
    assert score(cli) == eager and score(cli, "--threshold", "none") == plain


def test_the_interval_follows_the_time_column_and_not_the_files_order(cli, test):
    rows(600, 0).drop("old", "guess").write_csv("timed.csv")
    cli("learn", "timed", "timed.csv", "--target", "label", "--time", "day", "--ignore", "day")
    in_order = score(cli, "--incumbent", "guess", model="timed")["difference"]
    test.sample(fraction=1, shuffle=True, seed=0).write_csv("test.csv")
    assert score(cli, "--incumbent", "guess", model="timed")["difference"] == in_order


def test_a_model_that_has_an_incumbent_is_compared_with_it(cli, test):
    rows(600, 0).drop("guess", "day").write_csv("shadow.csv")
    cli("learn", "shadow", "shadow.csv", "--target", "label", "--incumbent", "late=old")
    assert score(cli, model="shadow") == score(cli, "--incumbent", "late=old", model="shadow")


def test_python_gives_the_commands_figures(cli, test):
    model = StreamClassifier.load("model")
    x, y = test.drop("label"), test["label"]
    flags = "--incumbent", "late=old", "--threshold", "late=recall:0.9"
    assert model.compare(x, y, incumbent={"late": "old"}, threshold={"late": "recall:0.9"}) == score(cli, *flags)
    weaker = StreamClassifier().fit(rows(600, 2).select("a", "old"), rows(600, 2)["label"])
    assert "the model is ahead of its rival" in model.compare(x, y, against=weaker)["comparison"]["sentence"]


def test_a_long_input_is_compared_on_evenly_spaced_rows_and_counted_whole(cli, test, monkeypatch):
    whole = score(cli)
    monkeypatch.setattr(scoring, "KEPT_PROBABILITIES", 300)
    thinned = score(cli, "--incumbent", "late=old")
    test.gather_every(4).write_csv("test.csv")
    assert thinned["comparison"] == score(cli, "--incumbent", "late=old")["comparison"]
    assert (thinned["rows"], thinned["accuracy"]) == (500, whole["accuracy"])


def test_a_rival_that_cannot_be_compared_is_refused(cli, test):
    refusals = {
        "one rival at a time": ["--against", "model", "--incumbent", "guess"],
        '"lat", which is no class': ["--incumbent", "lat=old"],
        'no incumbent column "older"': ["--incumbent", "late=older"],
        "no probability": ["--incumbent", "late=a"],
        "either one column of labels": ["--incumbent", "late=old", "--incumbent", "guess"],
    }
    for message, flags in refusals.items():
        assert message in cli("score", "model", "test.csv", *flags, expect=2).err
    test.head(5).write_csv("test.csv")
    assert "needs 10 labelled rows" in cli("score", "model", "test.csv", "--against", "model", expect=2).err
    test.with_columns(label=None).write_csv("test.csv")
    assert "no labelled rows" in cli("score", "model", "test.csv", "--against", "model", expect=2).err

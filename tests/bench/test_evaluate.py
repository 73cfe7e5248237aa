"""`evaluate` with seeds, an incumbent, a user's own code and a page, and a sweep on the same table."""

import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from driftsieve import StreamClassifier
from driftsieve.bench.results import read_results
from driftsieve.methods import registry

LOGISTIC = "sklearn.linear_model:LogisticRegression"
OWN_CODE = """
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from driftsieve.methods.sieve.method import Sieve

pipeline = make_pipeline(StandardScaler(), LinearSVC())
seen = []


class Copy(Sieve):
    pass


class Spy:
    def partial_fit(self, x, y, classes):
        seen.append((x.shape, y.tolist()))

    def predict(self, x):
        return np.zeros(len(x))
"""


@pytest.fixture
def frame(cli, monkeypatch):
    """The label follows a + b. `old` is a probability that knows b, which the table lacks."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(registry, "_added", {})
    monkeypatch.delitem(sys.modules, "own_code", raising=False)
    Path("own_code.py").write_text(OWN_CODE)
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1000)).round(3)
    old = (1 / (1 + np.exp(-1.5 * b))).round(4)
    frame = pl.DataFrame({"a": a, "old": old, "label": np.where(a + b + rng.normal(0, 0.3, 1000) > 0, "late", "fine")})
    frame.write_csv("rows.csv")
    return frame


def runs(cli, *flags):
    return cli("evaluate", "rows.csv", "--target", "label", "--batch-size", 250, "--json", *flags).lines


def test_each_seed_has_its_own_noise_and_is_compared_with_the_first_methods_run_of_that_seed(cli, frame):
    found = runs(cli, "--noise", "sym:0.2", "--seeds", 2, "--seed", 5)
    assert [(run["method"], run["seed"]) for run in found] == [
        ("sieve", 5),
        ("sieve", 6),
        ("majority", 5),
        ("majority", 6),
    ]
    assert found[0]["noise_rate"] == found[2]["noise_rate"] != found[1]["noise_rate"]
    assert runs(cli, "--noise", "sym:0.2", "--seed", 6)[0]["log_loss"] == found[1]["log_loss"]
    for first, run in zip(found[:2] * 2, found, strict=True):
        assert len(run["difference"]) == 5
        for name, difference in run["difference"].items():
            assert difference["low"] <= difference["value"] <= difference["high"]
            assert difference["value"] == pytest.approx(run[name] - first[name])


def test_the_incumbent_is_scored_on_the_same_rows_and_the_model_starts_from_it_as_learn_does(cli, frame):
    sieve, incumbent, _ = runs(cli, "--incumbent", "late=old")
    is_late = (frame["label"] == "late")[250:]
    assert (incumbent["method"], incumbent["rows"]) == ("incumbent", 750)
    assert incumbent["auroc"] == pytest.approx(metrics.roc_auc_score(is_late, frame["old"][250:]))
    model = StreamClassifier(incumbent={"late": "old"})
    made = []
    for batch in frame.iter_slices(250):
        made += [model.predict_proba(batch.drop("label"))] if hasattr(model, "classes_") else []
        model.partial_fit(batch.drop("label"), batch["label"])
    assert sieve["log_loss"] == pytest.approx(metrics.log_loss(is_late, np.concatenate(made)), abs=1e-4)
    alone, same, _ = runs(cli, "--incumbent", "late=old", "--ignore", "old")
    assert alone["log_loss"] == runs(cli, "--ignore", "old")[0]["log_loss"] and same["auroc"] == incumbent["auroc"]


def test_an_incumbents_labels_may_be_empty_or_unknown(cli, frame):
    guesses = frame["label"].to_list()[:700] + [None] * 150 + ["other"] * 150
    frame.select("label", a=pl.col("a") * 0 + np.arange(1000) % 7, guess=pl.Series(guesses)).write_csv("rows.csv")
    sieve, incumbent, _ = runs(cli, "--incumbent", "guess")
    assert (sieve["rows"], incumbent["rows"], incumbent["accuracy"], incumbent["auroc"]) == (750, 600, 0.75, None)
    assert sieve["history"][1]["accuracy"] == 1 and list(incumbent["difference"]) == ["accuracy", "balanced_accuracy"]


def test_a_scikit_learn_classifier_takes_options_beside_a_method(cli, frame):
    free, _ = runs(cli, "--method", LOGISTIC)
    tied, sieve, _ = runs(cli, "--method", f"{LOGISTIC},sieve", "--set", "C=0.0001", "--set", "neighbours=false")
    assert free["accuracy"] > 0.9 and free["log_loss"] < 0.3 < 0.6 < tied["log_loss"] and sieve["accuracy"] > 0.85


def test_code_in_the_working_folder_runs_without_packaging_but_is_no_method_of_a_stored_model(cli, frame):
    assert "no method" in cli("learn", "m", "rows.csv", "--target", "label", "--method", "own_code:Copy", expect=2).err
    sieve, copy, pipeline, _ = runs(cli, "--method", "sieve,own_code:Copy,own_code:pipeline")
    assert copy["log_loss"] == sieve["log_loss"]
    assert pipeline["accuracy"] > 0.9 and pipeline["log_loss"] is None


def test_partial_fit_gets_each_batch_once_with_its_observed_labels_and_a_fixed_width(cli, frame):
    frame.with_columns(given=pl.col("a") > 0, city=pl.format("c{}", pl.int_range(1000) // 100)).write_csv("rows.csv")
    frame = pl.read_csv("rows.csv").with_columns(given=pl.when("given").then(pl.lit("late")).otherwise(pl.lit("fine")))
    frame.write_csv("rows.csv")
    runs(cli, "--method", "own_code:Spy", "--noise", "human:given", "--delay", 1)
    shapes, labels = zip(*sys.modules["own_code"].seen, strict=True)
    assert len(set(shapes)) == 1 and np.ravel(labels).tolist() == (frame["a"][:750] > 0).to_list()


def test_a_refitted_classifier_never_sees_the_batch_that_it_predicts(cli):
    batch = np.arange(1000) // 250
    pl.DataFrame({"at": batch + 0.5, "label": 3 - batch}).write_csv("rows.csv")
    run = runs(cli, "--method", "sklearn.tree:DecisionTreeClassifier")[0]
    assert (run["rows"], run["accuracy"]) == (750, 0)


@pytest.mark.slow
def test_only_the_default_method_holds_a_batch(cli):
    x = np.random.default_rng(0).normal(size=3000)
    pl.DataFrame({"x": x, "label": (x > 0) ^ (np.arange(3000) >= 2750)}).write_csv("rows.csv")
    command = "evaluate", "rows.csv", "--target", "label", "--batch-size", 250, "--method"
    assert "held" in cli(*command, "sieve").err
    assert "held" not in cli(*command, "er").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "own_code:Absent"], "cannot be loaded"),
        (["--method", "absent:Class"], "No module named"),
        (["--method", "pathlib:Path"], "neither a driftsieve Method nor a classifier"),
        (["--method", LOGISTIC, "--set", "CC=1"], 'option "CC"'),
        (["--method", LOGISTIC, "--set", "C=-1"], "failed in fit"),
        (["--method", "incumbent"], "--incumbent"),
        (["--incumbent", "lat=old"], "no class"),
        (["--incumbent", "late=a"], "no probability"),
        (["-o", "rows.csv"], "rows.csv"),
        (["-o", "-"], "needs a file"),
    ],
)
def test_a_mistake_is_one_message(cli, frame, flags, message):
    refused = cli("evaluate", "rows.csv", "--target", "label", *flags, expect=2)
    assert message in refused.err and not refused.out


def test_the_page_has_the_printed_sentences_and_a_chart_for_each_measure(cli, frame):
    frame.write_csv("<b>.csv")
    flags = "--target", "label", "--method", LOGISTIC, "--incumbent", "late=old", "--seeds", 2, "-o", "page.html"
    printed = cli("evaluate", "<b>.csv", *flags).out
    page = Path("page.html").read_text("utf-8")
    sentences = printed.split("\n\n")[1].splitlines()
    assert f"{LOGISTIC} is ahead of incumbent" in sentences[0] and all(sentence in page for sentence in sentences)
    assert len(re.findall("<img", page)) == 5 and "<b>" not in page


@pytest.mark.slow
def test_a_sweep_on_the_users_table_gives_evaluates_figures_and_runs_again_when_the_file_changes(cli, frame):
    Path("own.toml").write_text(f"""
        scenarios = ["mine"]
        methods = ["sieve", "{LOGISTIC} C=0.01", "own_code:Copy", "incumbent"]
        noise = ["sym:0.2"]
        score = "auroc"
        details = ["log_loss", "purity"]
        tables.mine = {{ file = "rows.csv", target = "label", batch_size = 250, incumbent = {{ late = "old" }} }}
    """)
    table = cli("sweep", "own.toml").out
    swept = {run["method"]: run for run in read_results(Path("results/own/results.jsonl")).values()}
    flags = "--method", f"sieve,{LOGISTIC},own_code:Copy", "--set", "C=0.01", "--incumbent", "late=old"
    for run in runs(cli, *flags, "--noise", "sym:0.2")[:4]:
        assert swept[run["method"]]["log_loss"] == pytest.approx(run["log_loss"])
        assert f"| {100 * run['auroc']:.1f} | {run['log_loss']:.2f} | – |" in table
    assert Path("results/own/accuracy.png").exists()
    assert "0 runs made" in cli("sweep", "own.toml").err
    frame.head(900).write_csv("rows.csv")
    assert "1 run made" in cli("sweep", "own.toml", "--method", "incumbent").err
    Path("rows.csv").unlink()
    assert "needs a file that exists" in cli("sweep", "own.toml", expect=2).err

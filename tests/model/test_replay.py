"""Rebuilding a model, and changing its columns."""

import numpy as np
import polars as pl
import pytest
from model.test_forgetting import PROBE, alike, days, taught
from support import orders, quick, snapshot

from driftsieve import StreamClassifier


def test_a_rebuild_without_changes_gives_the_same_model():
    model = taught(days())
    assert alike(model.rebuild(), model)


@pytest.mark.parametrize("method", ["er", "aer"])
def test_a_rebuild_with_another_method_equals_that_method_on_the_same_calls(method):
    model = taught(days(), gate=False)
    before = model.predict_proba(PROBE)
    rebuilt = model.rebuild(method=method, options=quick(method))
    assert rebuilt.get_params()["method"] == method and alike(rebuilt, taught(days(), method, gate=False))
    assert model.method == "sieve" and np.array_equal(model.predict_proba(PROBE), before)


def test_the_command_rebuilds_with_other_columns_in_place_or_into_a_new_folder(cli):
    for day in range(2):
        orders(80, day).with_columns(zip=10115 + pl.int_range(80) % 4).write_csv(f"day{day}.csv")
    roles = ["--target", "label", "--id", "order"]
    changes = ["--type", "zip=category", "--ignore", "member", "--set", "random_features=8"]
    cli("learn", "model", "day0.csv", "day1.csv", *roles)
    cli("learn", "twin", "day0.csv", "day1.csv", *roles, *changes)
    cli("predict", "model", "day1.csv", "--track")
    before = snapshot("model")
    cli("rebuild", "model", "-o", "new", *changes)
    assert "holds a model" in cli("rebuild", "model", "-o", "new", expect=2).err
    assert '"zpi"' in cli("rebuild", "model", "--type", "zpi=category", expect=2).err
    assert snapshot("model") == before and cli("status", "new", "--json").json["tracked_rows"] == 80
    cli("rebuild", "model", *changes)
    expected = cli("predict", "twin", "day1.csv", "--proba").out
    assert (
        cli("predict", "new", "day1.csv", "--proba").out
        == cli("predict", "model", "day1.csv", "--proba").out
        == expected
    )
    assert cli("predict", "model@1", "day1.csv", "--proba").out != expected
    assert "already learnt" in cli("learn", "new", "day1.csv").err


def risks(rows, seed):
    amount, risk = np.random.default_rng(seed).normal(size=(2, rows))
    return pl.DataFrame({"amount": amount, "risk": risk, "label": np.where(0.3 * amount + risk > 0, "stop", "pass")})


def accuracy(folder):
    probe = risks(2000, 99)
    return StreamClassifier.load(folder).score(probe, probe["label"])


@pytest.mark.parametrize("past", [1000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_an_added_column_is_as_good_within_three_thousand_rows_as_one_that_was_always_there(cli, past):
    risks(past, 0).drop("risk").write_csv("before.csv")
    risks(200, 1).write_csv("first.csv")
    risks(3000, 2).write_csv("after.csv")
    cli("learn", "model", "before.csv", "--target", "label")
    assert '--type "risk=number"' in cli("learn", "model", "first.csv").err
    assert '"rsik"' in cli("learn", "model", "after.csv", "--type", "rsik=number", expect=2).err
    cli("learn", "model", "after.csv", "--type", "risk=number")
    cli("learn", "new", "after.csv", "--target", "label")
    assert accuracy("model") > accuracy("new") - 0.02 > 0.95
    cli("forget", "model", "--file", "first.csv")
    cli("rebuild", "model", "-o", "rebuilt")
    assert min(accuracy("model"), accuracy("rebuilt")) > accuracy("new") - 0.02


def test_a_dropped_column_is_no_longer_needed_and_a_retyped_one_reads_words(cli):
    def day(number, codes):
        frame = orders(300, number).with_columns(code=np.random.default_rng(number).choice(codes, 300))
        return frame.with_columns(label=pl.col("code").is_in(["2", "B7"]))

    day(0, ["1", "2", "3"]).write_csv("first.csv")
    day(1, ["1", "2", "A9", "B7"]).write_csv("second.csv")
    cli("learn", "model", "first.csv", "--target", "label", "--id", "order")
    cli("learn", "model", "second.csv", "--ignore", "city", "--type", "code=category")
    probe = day(2, ["A9", "B7"]).drop("city")
    probe.write_csv("probe.csv")
    assert cli("score", "model", "probe.csv", "--json").json["accuracy"] > 0.95
    columns = cli("status", "model", "--json").json["columns"]
    assert columns["code"] == "category" and "city" not in columns
    for command in (
        "check model probe.csv",
        "review model",
        "report model -o r.html",
        "export model -o m.onnx --with-rows",
    ):
        cli(*command.split(), expect=int(command.startswith("check")))


def test_column_types_add_a_column_to_a_fitted_estimator():
    model = StreamClassifier().fit(risks(300, 0).select("amount"), risks(300, 0)["label"])
    model.set_params(column_types={"risk": "number"}).partial_fit(risks(2000, 1).drop("label"), risks(2000, 1)["label"])
    assert model.score(risks(500, 2).drop("label"), risks(500, 2)["label"]) > 0.95

import numpy as np
import polars as pl
import pytest
from support import snapshot

from driftsieve import DriftsieveWarning, StreamClassifier


def day(number, rows=400):
    """`temp` decides the label, and `load` and `carrier` do not."""
    rng = np.random.default_rng(number)
    temp = rng.normal(54, 9, rows).round(1)
    frame = pl.DataFrame({"load": rng.normal(100, 20, rows), "temp": temp, "carrier": rng.choice(["ua", "dl"], rows)})
    return frame, np.where(temp + rng.normal(0, 5, rows) > 54, "fine", "late")


@pytest.fixture(scope="module")
def fitted():
    model = StreamClassifier()
    for number in range(8):
        model.partial_fit(*day(number))
    return model


@pytest.fixture
def check(cli, fitted):
    fitted.save("model")

    def run(frame, *flags, expect):
        frame.write_csv("today.csv")
        return cli("check", "model", "today.csv", *flags, expect=expect)

    return run


def test_an_ordinary_file_passes_with_the_accuracy_to_expect_and_nothing_changes(check, fitted):
    (frame, truth), before = day(9, 3000), snapshot("model")
    result = check(frame, "--json", expect=0).json
    assert result["rows"] == 3000 and result["alerts"] == [] and snapshot("model") == before
    assert result["expected_accuracy"] == pytest.approx(fitted.score(frame, truth), abs=0.03)
    assert result["predictions"]["late"] == pytest.approx((fitted.predict(frame) == "late").mean())
    assert fitted.check(frame) == result | {"expected_accuracy": pytest.approx(result["expected_accuracy"])}


def test_a_broken_feed_is_named_column_by_column_with_the_one_that_matters_first(check, cli, fitted):
    frame = day(9)[0].with_columns((pl.col("temp") - 32) / 1.8, pl.col("carrier") + "2", load=None)
    result = check(frame, "--json", expect=1).json
    found = [(alert["column"], alert["kind"]) for alert in result["alerts"]]
    assert found[0] == ("temp", "scale") and found[-1] == (None, "predictions") and result["expected_accuracy"] is None
    assert set(found[1:-1]) == {("carrier", "unseen"), ("load", "gaps")}
    assert "temp: median 12" in (text := check(frame, expect=1).out) and "withheld" in text
    (warning,) = cli("predict", "model", "today.csv").err.splitlines()
    assert all(name in warning for name in frame.columns)
    with pytest.warns(DriftsieveWarning, match="unlike those learnt"):
        fitted.predict(frame)


def test_what_predict_would_refuse_is_an_alert_and_another_table_is_an_error(check):
    frame = day(9)[0].drop("load").with_columns(pl.col("temp").cast(str))
    frame[3, "temp"] = "warm!"
    alerts = check(frame, "--json", expect=1).json["alerts"]
    assert [(alert["column"], alert["kind"]) for alert in alerts] == [("temp", "bad cells"), ("load", "missing")]
    assert alerts[0]["message"] == 'temp: 1 cell that cannot be read, "warm!" at today.csv, line 5'
    assert [alert["kind"] for alert in check(day(9)[0].head(0), "--json", expect=1).json["alerts"]] == ["empty"]
    assert "lacks the columns" in check(pl.DataFrame({"other": [1], "thing": [2]}), expect=2).err


def test_a_bad_cell_stops_a_file_unless_it_is_to_be_a_gap(cli, fitted):
    fitted.save("model")
    frame = day(9)[0].with_columns(pl.col("temp").cast(str), label=day(9)[1])
    for name, cell in (("gaps.csv", None), ("bad.csv", "warm!")):
        frame[[3, 70], "temp"] = cell
        frame.write_csv(name)
    assert "--bad-cells gap" in cli("predict", "model", "bad.csv", expect=2).err
    read = cli("predict", "model", "bad.csv", "--bad-cells", "gap")
    assert read.out == cli("predict", "model", "gaps.csv").out
    assert '"temp" has 2 cells that cannot be read, the first "warm!" at bad.csv, line 5' in read.err
    learnt = cli("learn", "model", "bad.csv", "--target", "label", "--bad-cells", "gap", "--json").json
    assert (learnt["learnt"], learnt["bad_cells"]) == (400, {"temp": 2})
    status = cli("status", "model", "--json").json
    assert (status["gaps"], status["gaps_counted_in"]) == ({"temp": 2}, 3600)
    with pytest.warns(DriftsieveWarning, match="2 cells that cannot be read"):
        StreamClassifier.load("model").set_params(bad_cells="gap").predict(frame)


def test_an_ambiguous_number_is_no_bad_cell(cli):
    day(0)[0].with_columns(pl.col("load", "temp").cast(int), label=day(0)[1]).write_csv("a.csv", separator=";")
    pl.DataFrame({"load": ["1,234"], "temp": [50], "carrier": ["ua"]}).write_csv("b.csv", separator=";")
    cli("learn", "model", "a.csv", "--target", "label")
    assert "--decimal" in cli("predict", "model", "b.csv", "--bad-cells", "gap", expect=2).err


def test_a_new_class_is_announced_with_its_twin_and_the_gate_holds_back_a_replacement(cli, fitted):
    fitted.save("model")
    frame, labels = day(9)
    frame.with_columns(label=np.where(labels == "late", "laet", labels)).write_csv("rows.csv")
    held = cli("learn", "model", "rows.csv", "--target", "label", "--gate", expect=2).err
    assert '"laet" has taken the place of "late"' in held
    learnt = cli("learn", "model", "rows.csv", "--target", "label", "--json", "--force")
    assert '"laet" looks like "late"' in learnt.err and 'New class: "laet"' in learnt.err
    assert (learnt.json["learnt"], learnt.json["commit"], learnt.json["new_classes"]) == (400, 2, ["laet"])
    assert "class" in [event["kind"] for event in learnt.json["events"]]
    again = cli("learn", "model", "rows.csv", "--json").json
    assert (again["learnt"], again["commit"], again["new_classes"], again["events"]) == (0, 2, [], [])

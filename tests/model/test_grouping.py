from pathlib import Path
from string import ascii_letters

import numpy as np
import polars as pl
import pytest

from driftsieve import DriftsieveWarning, StreamClassifier
from driftsieve.model import intake, learning, update
from driftsieve.model.grouping import mixing_times, sortedness


def in_a_row(n_classes=5, each=600):
    """Neighbouring classes overlap a little, so a model that has lost one gives its place to the next."""
    y = np.repeat(np.arange(n_classes), each)
    return (y[:, None] + np.random.default_rng(0).normal(0, 0.3, (len(y), 2))).round(3), y


def test_sortedness_is_one_for_runs_and_falls_with_the_share_of_labels_drawn_anew():
    rng = np.random.default_rng(0)
    y = np.repeat([3, 1, 2, 0], [4000, 500, 2500, 3000])
    assert sortedness([None, *y]) == 1
    for share in (0.1, 0.5, 1.0):
        edited = np.where(rng.random(len(y)) < share, rng.permutation(y), y)
        assert sortedness(edited.tolist()) == pytest.approx(1 - share, abs=0.04)


@pytest.mark.parametrize(
    "labels",
    ["a" * 20 + "b" * 20 + "a" * 20, "a" * 30, ascii_letters, "aabb", ""],
    ids=["returns", "one class", "one row each", "few rows", "empty"],
)
def test_other_orders_are_left_alone(labels):
    assert mixing_times(list(labels), "rows.csv", 0) is None


@pytest.mark.parametrize("edited", [0, 60])
def test_rows_sorted_by_class_and_a_column_do_as_well_as_shuffled_ones_and_raise_no_event(edited):
    x, truth = in_a_row()
    x = x[np.lexsort((x[:, 0], truth))]
    shuffled = np.random.default_rng(0).permutation(3000)
    y = truth.copy()
    y[shuffled[:edited]] = 2
    with pytest.warns(DriftsieveWarning, match="sorted by class"):
        model = StreamClassifier(batch_size=300).fit(x, y)
    reference = StreamClassifier(batch_size=300).fit(x[shuffled], y[shuffled])
    assert model.score(x, truth) > reference.score(x, truth) - 0.01
    assert not model.drift_events_


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_a_file_of_several_blocks_is_mixed_across_them_as_it_is_in_python(cli, monkeypatch, form):
    for module in (intake, learning, update):
        monkeypatch.setattr(module, "BACKLOG_BATCH_SIZE", 2000)
    x, y = in_a_row(3, 1500)
    frame = pl.DataFrame(x)
    getattr(frame.with_columns(label=pl.Series(y).scatter([7, 3000], None), id=np.arange(4500)), f"write_{form}")(
        "rows"
    )
    learnt = cli("learn", "model", "rows", "--target", "label", "--id", "id", "--json")
    assert learnt.err.count("sorted by class") == 1 and (learnt.json["learnt"], learnt.json["unlabelled"]) == (4498, 2)
    ledger = StreamClassifier.load("model").learner_.ledger
    assert np.bincount(ledger.entries.given[:900]) == pytest.approx([300] * 3, abs=45)  # three standard errors
    audit = cli("audit", "model", "rows").rows
    assert "memorised" not in audit[0] and all(int(row["given"]) == int(row["id"]) // 1500 for row in audit)


def test_a_time_column_keeps_the_order(cli):
    x, y = in_a_row(2, 300)
    pl.DataFrame(x).with_columns(label=y, at=np.arange(600)).write_csv("rows.csv")
    assert (
        "sorted" not in cli("learn", "model", "rows.csv", "--target", "label", "--time", "at", "--batch-size", 100).err
    )
    assert StreamClassifier.load("model").learner_.ledger.entries.given.tolist() == y.tolist()


def write_by_class(pattern, day=0, n_classes=3):
    """A day's rows, in a file for each class."""
    x, y = in_a_row(n_classes, 200)
    for label in range(n_classes):
        path = Path(pattern.format(day=day, label=label))
        path.parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(x[y == label] + day / 1000).with_columns(label=label).write_csv(path)
    return x, y


def given_labels():
    return StreamClassifier.load("model").learner_.ledger.entries.given


@pytest.mark.parametrize("inputs", [["rows"], ["rows/0.csv", "rows/1.csv", "rows/2.csv"]], ids=["folder", "named"])
def test_a_file_for_each_class_is_learnt_as_one_shuffled_input_and_only_once(cli, inputs):
    x, y = write_by_class("rows/{label}.csv")
    assert "hold one class each" in cli("learn", "model", *inputs, "--target", "label", "--batch-size", 100).err
    assert np.bincount(given_labels()[-150:]).min() > 30
    assert (StreamClassifier.load("model").predict(pl.DataFrame(x)).astype(int) == y).mean() > 0.95
    assert cli("learn", "model", *inputs, "--json").json["learnt"] == 0


def test_days_that_are_split_by_class_keep_their_order_and_each_file_can_be_forgotten(cli):
    for day in range(3):
        write_by_class("rows/day{day}/{label}.csv", day, 2)
    cli("learn", "model", "rows", "--target", "label")
    history = StreamClassifier.load("model").history()
    assert list(history["name"]) == [f"rows/day{day}/0.csv + rows/day{day}/1.csv" for day in range(3)]
    cli("forget", "model", "--file", "day1/1.csv")
    assert sorted(np.bincount(given_labels())) == [400, 600]
    cli("forget", "model", "--file", "rows/day2")
    assert sorted(np.bincount(given_labels())) == [200, 400]


@pytest.mark.parametrize("layout", ["a file for each class", "one file of several blocks"])
@pytest.mark.parametrize("gone", ["shop=3", "label=1"])
def test_rows_that_were_shuffled_are_forgotten_exactly(cli, monkeypatch, layout, gone):
    for module in (intake, learning, update):
        monkeypatch.setattr(module, "BACKLOG_BATCH_SIZE", 1000)
    x, y = in_a_row(2, 1100)
    frame = pl.DataFrame(x).with_columns(shop=np.arange(len(y)) % 7, label=y)
    column, value = gone.split("=")
    for name, rows in {"all": frame, "rest": frame.filter(pl.col(column) != int(value))}.items():
        Path(name).mkdir()
        for number, part in enumerate(rows.partition_by("label") if "each" in layout else [rows]):
            part.write_csv(f"{name}/{number}.csv")
        cli("learn", f"{name}-model", name, "--target", "label")
    cli("forget", "all-model", "--where", gone)
    forgot, never = (StreamClassifier.load(f"{name}-model") for name in ("all", "rest"))
    assert forgot.learner_.ledger.entries.content.tolist() == never.learner_.ledger.entries.content.tolist()
    assert forgot.predict_proba(frame) == pytest.approx(never.predict_proba(frame), abs=1e-9)


def test_new_files_among_the_known_ones_of_each_class_are_learnt_together(cli):
    for day in range(2):
        write_by_class("rows/{label}/day{day}.csv", day)
        assert cli("learn", "model", "rows", "--target", "label", "--json").json["learnt"] == 600
    assert np.bincount(given_labels()[-150:]).min() > 30


def test_an_error_names_the_file_and_line_that_a_mixed_row_came_from(cli):
    write_by_class("first{label}.csv")
    cli("learn", "model", "first0.csv", "first1.csv", "--target", "label")
    write_by_class("later{label}.csv", 1)
    with open("later1.csv", "a") as file:
        file.write("many,1,1\n")
    assert "later1.csv, line 202" in cli("learn", "model", "later0.csv", "later1.csv", expect=2).err

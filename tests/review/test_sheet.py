import copy
import csv
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from support import blobs, flip, orders, same, snapshot

from driftsieve import InputError, StreamClassifier
from driftsieve.monitor import ledger
from driftsieve.review.sheet import picture

SWAP = {"late": "fine", "fine": "late"}


def read(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8"))))


def write(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def sheet(cli):
    """Sixty drawn rows, with the true label filled in."""
    frame = orders(400).with_columns(order=pl.int_range(400).cast(pl.String).str.zfill(5), given=pl.lit("=1+1"))
    wrong = pl.int_range(400) % 5 == 0
    frame.with_columns(label=pl.when(wrong).then(pl.col("label").replace(SWAP)).otherwise("label")).write_csv("day.csv")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "order", "--batch-size", 200)
    cli("review", "model", "-n", 60, "-o", "sheet.csv")
    truth, rows = dict(frame[["order", "label"]].iter_rows()), read("sheet.csv")
    assert {row["reviewed"] for row in rows} == {""}
    return [row | {"reviewed": truth[row["id"]]} for row in rows]


def test_a_sheet_shows_each_rows_own_cells_as_text_and_offers_no_row_twice(cli, sheet):
    source = {row["order"]: row for row in read("day.csv")}
    assert list(sheet[0])[:4] == ["id", "given", "suggested", "reviewed"] and "label" not in sheet[0]
    assert all(row["city"] == source[row["id"]]["city"] and row["row.given"] == "'=1+1" for row in sheet)
    assert all(row["given"] == source[row["id"]]["label"] for row in sheet)
    rest = cli("review", "model", "-n", 1000)
    assert sorted(row["id"] for row in sheet + rest.rows) == sorted(source) and "Only 340" in rest.err
    assert cli("review", "model").rows == []
    assert "may hold a reviewer's work" in cli("review", "model", "-o", "sheet.csv", expect=2).err


def test_a_sheet_that_is_half_filled_sorted_and_saved_by_a_spreadsheet_teaches_the_same(cli, sheet):
    half = sheet[:30] + [row | {"reviewed": ""} for row in sheet[30:]]
    write("plain.csv", half)
    saved = [row | {"id": str(int(row["id"])), "reviewed": row["reviewed"].title()} for row in half]
    write("saved.csv", sorted(saved, key=lambda row: row["city"]), "utf-16", delimiter=";")
    write("bare.csv", [{"id": row["id"], "reviewed": row["reviewed"]} for row in half])
    states, wrong = [], sum(row["given"] != row["reviewed"] for row in sheet[:30])
    for name in ("plain.csv", "saved.csv", "bare.csv"):
        assert f"Replaced {wrong} label" in cli("correct", "model", name).out
        states.append(StreamClassifier.load("model").learner_.state())
        cli("rollback", "model", "--to", 2)
    assert wrong and same(states[0], states[1]) and same(states[0], states[2])


def test_the_rest_of_a_sheet_may_follow_and_a_repeat_changes_nothing(cli, sheet):
    assert not (status := cli("status", "model", "--json").json)["estimates_from_reviews"]
    assert "follow from the inputs are unseen" in status["basis"] and status["reviews_needed"] >= 100
    write("first.csv", sheet[:25])
    write("all.csv", sheet)
    cli("correct", "model", "first.csv")
    assert "25 had been corrected before" in cli("correct", "model", "all.csv").out
    before, status = snapshot("model"), cli("status", "model", "--json").json
    cli("correct", "model", "all.csv")
    assert snapshot("model") == before and status["reviewed_rows"] == 60 and status["estimates_from_reviews"]
    assert status["noise_rate"] == pytest.approx(0.2, abs=0.11)  # three standard errors
    assert "60 reviewed rows that were drawn" in cli("status", "model", "--all").out
    marked = {row["id"] for row in cli("audit", "model", "day.csv").rows if row["was_reviewed"] == "true"}
    assert marked == {row["id"] for row in sheet}


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"reviewed": "laet"}, 'no class "laet". Did you mean "late"?'),
        ({"id": "nope"}, 'the id "nope" is not that of'),
        ({"id": "nope", "ticket": ""}, 'the id "nope" is not that of'),
        ({"ticket": "t5x00000000"}, "from another model"),
    ],
)
def test_a_slip_is_named_with_its_line_and_nothing_changes(cli, sheet, slip, message):
    write("filled.csv", [*sheet[:9], sheet[9] | slip, *sheet[10:]])
    before, error = snapshot("model"), cli("correct", "model", "filled.csv", expect=2).err
    assert message in error and "line 11" in error and snapshot("model") == before


def test_another_model_refuses_the_sheet_and_an_empty_one_is_pointed_out(cli, sheet):
    write("filled.csv", sheet)
    cli("learn", "other", "day.csv", "--target", "label", "--id", "order")
    assert "from another model" in cli("correct", "other", "filled.csv", expect=2).err
    assert 'no cell of the column "reviewed" is filled' in cli("correct", "model", "sheet.csv").err


@pytest.mark.parametrize("flags", [(), ("--data", "day.csv"), ("--column", "suggested")])
@pytest.mark.parametrize("audited", [(), ("day.csv",)])
def test_an_untouched_audit_changes_nothing_even_after_the_model_has(cli, sheet, audited, flags):
    cli("audit", "model", *audited, "-o", "audit.csv")
    assert pl.read_csv("audit.csv")["flagged"].sum() > 10
    for _ in range(2):
        before = snapshot("model")
        outcome = cli("correct", "model", "audit.csv", *flags)
        assert "Add a column named reviewed" in outcome.err and "Replaced 0 labels, confirmed 0" in outcome.out
        assert snapshot("model") == before
        orders(200, 7).with_columns(given=pl.lit("")).write_csv("later.csv")
        cli("learn", "model", "later.csv")


@pytest.mark.parametrize("column", ["given", "suggested"])
@pytest.mark.parametrize("flags", [(), ("--data", "day.csv")])
def test_of_an_audit_only_the_edited_cell_counts_even_if_it_names_a_third_class(cli, sheet, column, flags):
    cli("classes", "model", "--add", "unsure")
    cli("audit", "model", "day.csv", "-o", "audit.csv")
    audit = pl.read_csv("audit.csv", infer_schema=False)
    audit[0, column] = "unsure"
    audit.write_csv("audit.csv")
    assert "Replaced 1 label, confirmed 0" in cli("correct", "model", "audit.csv", *flags).out
    status = cli("status", "model", "--json").json
    assert status["reviewed_rows"] == dict(zip(status["classes"], status["class_counts"], strict=True))["unsure"] == 1


def test_a_misspelt_reviewed_label_is_refused(cli, sheet):
    Path("fixes.csv").write_text("id,label\n00001,ltae\n")
    assert 'Did you mean "late"' in cli("correct", "model", "fixes.csv", expect=2).err


def test_the_pool_is_bounded_and_can_be_emptied(cli):
    orders(300).with_columns(note=pl.lit("private")).write_csv("day.csv")
    cli("learn", "model", "day.csv", "--target", "label", "--ignore", "order", "--review-pool", 50, "--batch-size", 40)
    rows = cli("review", "model", "-n", 100).rows
    assert sorted(int(row["id"]) for row in rows) == list(range(250, 300)) and "order" not in rows[0]
    cli("learn", "model", "day.csv", "--review-pool", 0)
    assert not StreamClassifier.load("model").learner_.history.entries
    assert "--review-pool" in cli("review", "model", expect=2).err


def test_a_verdict_still_counts_once_its_row_has_left_the_ledger_and_features_were_added(monkeypatch):
    monkeypatch.setattr(ledger, "MAX_ROWS", 300)
    frame = orders(500)
    x, y = frame.drop("label", "order"), frame["label"].to_numpy()
    model = StreamClassifier().fit(x[:250], y[:250])
    sheet = model.review(40)
    model.partial_fit(x[250:].with_columns(city=pl.col("city") + "-Nord"), y[250:])
    model.correct(sheet.assign(reviewed=y[sheet["id"].astype(int)]))
    assert model.status()["reviewed_rows"] == 40 > model.learner_.ledger.entries.trusted.sum() > 0


def test_over_several_sheets_the_chances_still_weigh_the_rows_fairly():
    x, y = blobs(300, spread=1.5)
    model = StreamClassifier().fit(x, flip(y, 0.3))
    sizes = []
    for seed in range(20):
        twin = copy.deepcopy(model)
        for _ in range(3):
            twin.review(40, random_state=seed)
        sizes.append((1 / twin.learner_.monitor.reviews.asked.chance).sum())
    assert np.mean(sizes) == pytest.approx(300, rel=0.04)
    with pytest.raises(InputError, match="from 1 to 10,000 rows"):
        model.review(0)


@pytest.mark.slow
@pytest.mark.parametrize("as_files", [True, False])
def test_images_are_shown_by_their_path_or_a_thumbnail(tmp_path, as_files):
    y = np.arange(30) % 2
    images = list((np.random.default_rng(0).integers(0, 60, (30, 8, 8, 3)) + 190 * y[:, None, None, None]).astype("u1"))
    if as_files:
        for number, image in enumerate(images):
            Image.fromarray(image).save(tmp_path / f"{number}.png")
    x = pl.DataFrame({"image": [str(tmp_path / f"{n}.png") for n in range(30)]}) if as_files else np.array(images)
    model = StreamClassifier("er", options={"network": "convnet", "width": 2, "epochs": 1}).fit(x, y)
    sheet = model.review(5)
    row, column = sheet.iloc[0], sheet.columns[4]
    assert (row[column] == str(tmp_path / f"{row['id']}.png")) == as_files
    shown = np.asarray(Image.open(io.BytesIO(picture(model.learner_, row["ticket"], column))))
    assert (shown.mean() > 128) == row["given"]
    assert model.correct(sheet.assign(reviewed=sheet["given"])).status()["reviewed_rows"] == 5


def test_score_judges_a_saved_model_and_says_what_it_could_not(cli, sheet):
    trusted = orders(200, 1).with_columns(given=pl.lit("=1+1"))
    labels = ["lost", None, *trusted["label"][2:]]
    trusted.with_columns(label=pl.Series(labels)).write_csv("trusted.csv")
    before, found = snapshot("model"), cli("score", "model", "trusted.csv", "--json")
    predicted = [row["prediction"] for row in cli("predict", "model", "trusted.csv").rows]
    assert found.json["accuracy"] == sum(a == b for a, b in zip(predicted, labels, strict=True)) / 199
    assert found.json["passed_over"] == 1 and 'no class "lost"' in found.err and snapshot("model") == before
    assert "rows that the model has learnt" in (learnt := cli("score", "model", "day.csv")).err
    assert "balanced accuracy" in learnt.out

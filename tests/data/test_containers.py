"""Nested records, annotation exports, folders, and files without a header."""

import gzip
import io
import json
import zipfile
from collections import UserList, deque
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from PIL import Image
from support import orders, pictures

from driftsieve import DriftsieveWarning, InputError, StreamClassifier
from driftsieve.data.files import Source
from driftsieve.data.frames import as_table

RECORDS = [
    {"order": {"amount": n * 7 % 50 + 0.5, "to": {"city": "xyz"[n % 3] * 2}}, "v": [n % 5, n * 0.5]}
    | ({"coupon": "spring"} if n % 9 == 0 else {})
    | {"label": "big" if n * 7 % 50 > 24 else "small"}
    for n in range(60)
]
NESTED_TYPES = {"order.amount": "number", "order.to.city": "category", "v": "vector", "coupon": "category"}


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def cells(name, **choices):
    table = Source(Path(name), name, **choices).whole()
    return {name: values.to_list() for name, values in table.columns.items()}


def status(cli, model="model"):
    return cli("status", model, "--json").json


def test_objects_and_structs_become_the_same_dotted_columns(cli):
    write_lines("rows.jsonl", RECORDS)
    pl.DataFrame(RECORDS, strict=False).write_parquet("rows.parquet")
    answers = []
    for name in ("rows.jsonl", "rows.parquet"):
        cli("learn", f"{name}.model", name, "--target", "label")
        assert status(cli, f"{name}.model")["columns"] == NESTED_TYPES
        answers.append(cli("predict", f"{name}.model", "rows.jsonl").out)
    assert answers[0] == answers[1]
    model = StreamClassifier.load("rows.jsonl.model")
    for form in (pd.DataFrame(RECORDS), pa.Table.from_pylist(RECORDS), iter(RECORDS)):
        assert np.array_equal(model.predict_proba(form), model.predict_proba(RECORDS))
    cli("learn", "model", "rows.parquet", "--target", "label", "--ignore", "order")
    assert list(status(cli)["columns"]) == ["v", "coupon"]


def test_a_record_alone_may_lack_an_optional_key_and_a_usual_one_is_missed_aloud(cli):
    write_lines("rows.jsonl", RECORDS)
    cli("learn", "model", "rows.jsonl", "--target", "label")
    write_lines("one.jsonl", RECORDS[1:2])
    alone = cli("predict", "model", "one.jsonl")
    assert not alone.err and alone.rows[0] | {"id": "1"} == cli("predict", "model", "rows.jsonl").rows[1]
    write_lines("one.jsonl", [{"v": [1, 2]}])
    assert 'lacks "order.' in cli("predict", "model", "one.jsonl").err
    write_lines("one.jsonl", [{"other": 1}])
    assert "lacks the columns" in cli("predict", "model", "one.jsonl", expect=2).err


def test_a_model_that_learnt_an_object_as_a_category_goes_on_doing_so(cli):
    spelt = [json.dumps({"kind": kind}) for kind in ("a", "b")]
    StreamClassifier().fit({"meta": spelt * 10}, ["x", "y"] * 10).save("model")
    write_lines("rows.jsonl", [{"meta": {"kind": "b"}}, {"meta": {"kind": "a"}}])
    assert [row["prediction"] for row in cli("predict", "model", "rows.jsonl").rows] == ["y", "x"]


def task(number, *votes):
    def result(choices):
        return [{"from_name": "size", "type": "choices", "value": {"choices": choices}}]

    annotations = [{"completed_by": {"id": 1, "email": who}, "result": result(choices)} for who, choices in votes]
    return {"id": number, "data": {"amount": number}, "annotations": annotations, "created_at": "2024-01-01"}


@pytest.mark.parametrize("flags", [(), ("--target", "annotations"), ("--target", "size")])
def test_label_studio_gives_a_row_a_vote_and_its_annotators_are_no_feature(cli, flags):
    tasks = [task(1, ("ann", ["small"]), ("bob", ["big"])), task(2), task(3, ("bob", ["big"]))]
    Path("export.json").write_text(json.dumps(tasks, indent=2))
    assert cells("export.json")["annotator"] == ["ann", "bob", None, "bob"]
    learnt = cli("learn", "model", "export.json", *flags)
    assert "Learnt 2 rows" in learnt.out and "1 further vote" in learnt.err
    assert {own["source"]: own["labels"] for own in status(cli)["sources"]} == {"ann": 1, "bob": 2}
    assert status(cli)["columns"] == {"amount": "number"} and sorted(status(cli)["classes"]) == ["big", "small"]
    assert len(cli("predict", "model", "export.json").rows) == len(cli("audit", "model", "export.json").rows) == 3
    Path("export.json").write_text(json.dumps([task(1, ("ann", ["small", "red"]))]))
    assert 'several labels, "small", "red"' in cli("learn", "model", "export.json", expect=2).err


def test_label_studios_flat_export_keeps_its_bookkeeping_out_of_the_features(cli):
    rows = [
        {"id": n, "amount": n, "size": "ab"[n % 2], "annotator": 1, "annotation_id": n, "lead_time": 2} for n in (1, 2)
    ]
    pl.DataFrame(rows).write_csv("export.csv")
    cli("learn", "model", "export.csv", "--target", "size")
    assert list(status(cli)["columns"]) == ["amount"]


def test_doccanos_files_are_named_after_their_annotators(cli):
    with zipfile.ZipFile("export.zip", "w") as archive:
        for who, label in (("ann", "good"), ("bob", "bad")):
            archive.writestr(f"{who}.jsonl", json.dumps({"id": 1, "text": who, "label": [label], "Comments": []}))
    assert cells("export.zip")["annotator"] == ["ann", "bob"]
    cli("learn", "model", "export.zip")
    assert list(status(cli)["columns"]) == ["text"] and sorted(status(cli)["classes"]) == ["bad", "good"]
    Path("ann.csv").write_text("id,text,label,Comments\n1,ann,good#bad,\n")
    assert "several labels" in cli("learn", "model", "ann.csv", expect=2).err


def test_a_target_whose_rows_are_nearly_all_classes_is_pointed_out(cli):
    orders(40).write_csv("day.csv")
    assert "nearly every row is its own class" in cli("learn", "model", "day.csv", "--target", "order").err
    with pytest.warns(DriftsieveWarning, match="nearly every row is its own class"):
        StreamClassifier().fit(np.eye(30), [f"c{row}" for row in range(30)])


def test_a_folder_is_its_files_in_order_and_only_a_new_one_is_learnt_later(cli):
    Path("days").mkdir()
    for day in (1, 2, 10):
        orders(30, day).write_csv(f"days/day{day}.csv")
    Path("days/notes.md").write_text("notes")
    assert "notes.md" in cli("learn", "model", "days", "--target", "label", "--id", "order").err
    cli("learn", "listed", *(f"days/day{day}.csv" for day in (1, 2, 10)), "--target", "label", "--id", "order")
    answers = cli("predict", "model", "days")
    assert answers.out == cli("predict", "listed", "days").out
    assert [row["id"] for row in answers.rows[::30]] == ["o1-0", "o2-0", "o10-0"]
    orders(20, 11).write_parquet("days/day11.parquet")
    assert "Learnt 20 rows" in cli("learn", "model", "days").out


def test_partitions_give_columns_that_a_single_file_may_lack(cli):
    frame = orders(60).drop("order")
    frame.write_parquet("rows", partition_by="city", mkdir=True)
    for part in Path("rows").glob("*/*"):
        pl.read_parquet(part, hive_partitioning=False).drop("city", strict=False).write_parquet(part)
    Path("rows/_SUCCESS").touch()
    assert cells("rows")["city"] == sorted(frame["city"])
    cli("learn", "model", "rows", "--target", "label")
    assert [row["id"] for row in cli("predict", "model", "rows").rows] == list(map(str, range(60)))
    assert not cli("predict", "model", part).err
    frame.drop("city").write_csv("plain.csv")
    assert 'lacks "city"' in cli("predict", "model", "plain.csv").err
    assert cli("evaluate", "rows", "--target", "label", "--json").lines[0]["rows"] == 54


@pytest.mark.parametrize("form", [UserList, deque, tuple, iter, pa.array, np.array, pd.Series, pd.Index, pl.Series])
def test_any_sequence_of_texts_is_a_column_of_texts(form):
    assert as_table(form(["a b", "c d"])).columns["text"].to_list() == ["a b", "c d"]


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_images_in_a_hugging_face_parquet_file_are_learnt(cli, image_encoder):
    x, y = pictures(20)
    table = pa.table({"image": [{"bytes": png(pixels), "path": None} for pixels in x], "label": y})
    pl.DataFrame(table).write_parquet("rows.parquet")
    cli("learn", "model", "rows.parquet", "--target", "label", "--encoder", image_encoder, "--image-size", 32)
    assert [row["prediction"] for row in cli("predict", "model", "rows.parquet").rows] == y.tolist()
    model = StreamClassifier.load("model")
    assert (
        model.score(table, table["label"]) == model.score(table.to_pandas(), y) == model.score(table["image"], y) == 1
    )


def test_a_file_without_a_header_is_refused_or_read_whole_with_the_flag(cli):
    Path("rows.data").write_text("901,1,1,2\n902,7,8,4\n903,2,1,2\n904,8,9,4\n")
    for target in ("class", "4"):
        assert "--no-header" in cli("learn", "model", "rows.data", "--target", target, expect=2).err
    assert "Learnt 4 rows" in cli("learn", "model", "rows.data", "--no-header", "--target", "x3", "--id", "x0").out
    Path("ask.data").write_text("7,1,1\n8,8,8\n")
    rows = cli("predict", "model", "ask.data", "--no-header").rows
    assert [(row["id"], row["prediction"]) for row in rows] == [("7", "2"), ("8", "4")]
    assert "--no-header" in cli("predict", "model", "ask.data", expect=2).err
    assert cli("evaluate", "rows.data", "--no-header", "--target", "x3", "--json").lines[0]["rows"] == 3
    cli("audit", "model", "rows.data", "--no-header", "-o", "audit.csv")
    Path("fixes.csv").write_text("id,label\n901,4\n")
    assert "Replaced 1 label" in cli("correct", "model", "fixes.csv", "--data", "rows.data", "--no-header").out


def test_a_first_row_is_no_header_although_its_name_is_like_no_other(cli):
    names = [first + second for first in "abcdef" for second in "uvwxyz"]
    Path("rows.csv").write_text("".join(f"{name},{row}.5,{['no', 'yes'][row % 2]}\n" for row, name in enumerate(names)))
    assert "--no-header" in cli("learn", "model", "rows.csv", "--target", "no", expect=2).err


def test_a_header_of_years_or_positions_is_still_a_header(cli):
    for header in ("2023,2024,label", "0,1,2"):
        Path("day.csv").write_text(f"{header}\n5,6,1\n7,8,0\n")
        assert list(cells("day.csv")) == header.split(",")


def test_arff_keeps_its_quotes_gaps_sparse_rows_and_nominal_types(cli):
    head = "% notes\n@RELATION r\n@attribute 'the sum' numeric\n"
    head += "@attribute grade {1,2}\n@attribute class {a,'b, c'}\n@data\n"
    Path("rows.arff").write_bytes(gzip.compress((head + "1.5, 2, 'b, c'\n?,1,a\n{1 2}\n").encode()))
    assert cells("rows.arff") == {"the sum": ["1.5", "", "0"], "grade": ["2", "1", "2"], "class": ["b, c", "a", "a"]}
    cli("learn", "model", "rows.arff", "--target", "class")
    assert status(cli)["columns"] == {"the sum": "number", "grade": "category"}


def test_a_workbook_gives_its_only_visible_sheet_or_the_named_one_with_every_digit(cli):
    with xlsxwriter.Workbook("book.xlsx") as book:
        clock = book.add_format({"num_format": "hh:mm"})
        for name, value in (("old", 1), ("March", 3.25e-10), ("April", 0.123456789012)):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["dose", "at", "label"]), sheet.write_row(1, 0, [value, None, name])
            sheet.write(1, 1, 0.5, clock)
        book.worksheets()[1].activate(), book.worksheets()[0].hide(), book.worksheets()[2].hide()
    assert float(cells("book.xlsx")["dose"][0]) == 3.25e-10
    assert float(cells("book.xlsx", sheet="april")["dose"][0]) == 0.123456789012
    cli("learn", "model", "book.xlsx", "--target", "label", "--sheet", "April")
    assert status(cli)["classes"] == ["April"] and status(cli)["columns"]["at"] == "time"
    assert 'Did you mean "April"' in cli("predict", "model", "book.xlsx", "--sheet", "Aprl", expect=2).err


@pytest.mark.parametrize(
    ("columns", "content"),
    [
        ("ab", "a,b\n9,1\n,\n1,1\n"),
        ("a", "a\n9\n\n1\n\n"),
        ("a", 'a\n9\n""\n1\n'),
        ("ab", '{"a":9,"b":1}\n{}\n{"a":1}\n'),
    ],
)
def test_a_row_of_empty_cells_keeps_its_number(cli, columns, content):
    StreamClassifier().fit({name: [1, 9] * 9 if name == "a" else [1] * 18 for name in columns}, ["lo", "hi"] * 9).save(
        "m"
    )
    Path("ask").write_text(content)
    rows = cli("predict", "m", "ask").rows
    assert [row["id"] for row in rows] == ["0", "1", "2"] and [row["prediction"] for row in rows[::2]] == ["hi", "lo"]


def test_the_limits_of_files_hold_in_python():
    with pytest.raises(InputError, match="the limit is 20,000"):
        StreamClassifier().fit(np.zeros((2, 20_001)), [0, 1])
    with pytest.raises(InputError, match="longer than 1,000,000"):
        StreamClassifier().fit({"note": ["a", "b" * 1_000_001]}, [0, 1])

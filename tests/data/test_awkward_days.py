"""Files that are readable, but odd."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import orders, same

from driftsieve import StreamClassifier
from driftsieve.data.files import Source


def learn(cli, text, *flags, expect=0):
    Path("day.csv").write_text(text, "utf-8")
    return cli("learn", "model", "day.csv", "--target", "label", *flags, expect=expect)


def test_one_label_in_three_spellings_and_classes_that_look_like_gaps_or_numbers(cli):
    for text in ("x,label\n1,1\n2,NA\n3,007\n", "x,label\n4,1.0\n5,None\n", 'x,label\ninf,"1"\n6,7\n'):
        learn(cli, text)
    assert sorted(cli("status", "model", "--json").json["classes"]) == ["007", "1", "7", "None"]


@pytest.mark.parametrize("rows", ["1,a\n", "1,a\n2,a\n3,a\n", "".join(f"{n},class {n}\n" for n in range(40))])
def test_every_command_takes_a_first_batch_of_one_row_one_class_or_all_classes(cli, rows):
    learn(cli, "x,label\n" + rows)
    assert (
        len(cli("predict", "model", "day.csv").rows) == len(cli("audit", "model", "day.csv").rows) == rows.count("\n")
    )
    assert "not known until a second batch" in cli("status", "model").out
    cli("audit", "model")
    cli("report", "model", "-o", "page.html")
    cli("export", "model", "-o", "model.onnx", "--with-rows")
    assert "no labelled rows" in learn(cli, "x,label\n").err
    assert cli("predict", "model", "day.csv").out == "id,prediction,confidence\n"
    assert cli("audit", "model", "day.csv").out == "id,given,suggested,score,flagged\n"


def test_marks_for_a_missing_label_are_counted_and_not_learnt_unless_declared(cli):
    rows = "".join(f"{row},{['NA', 'NULL', '?', 'EU', 'AS'][row % 5]}\n" for row in range(0, 150, 3))
    assert "no label, in 30 of 50 rows" in learn(cli, "x,label\n" + rows).err
    assert sorted(cli("status", "model", "--json").json["classes"]) == ["AS", "EU"]
    assert "30 rows of 3 classes" in cli("learn", "new", "day.csv", "--target", "label", "--class", "NA").out


def test_identifiers_copies_of_the_label_and_measurements_are_pointed_out(cli):
    day = orders(100).with_columns(code=pl.col("label").replace({"late": "7", "fine": "3"}))
    warnings = learn(cli, day.with_columns(row=pl.int_range(100) + 5001).write_csv()).err
    assert '"order" looks like an identifier' in warnings and '"code" looks like a copy of the label' in warnings
    assert '"row" looks like an identifier' in warnings and warnings.count("warning") == 3
    assert "looks like a measurement" in cli("learn", "other", "day.csv", "--target", "amount").err


@pytest.mark.parametrize("classes", [["sold", "open"], ["sold", "open", "withdrawn"]])
def test_a_column_that_is_filled_only_for_one_outcome_is_pointed_out(cli, classes):
    rows = (
        f"{row if row % 7 else ''},{row * 3 if row % len(classes) == 0 else ''},{classes[row % len(classes)]}\n"
        for row in range(200, 0, -1)
    )
    warnings = learn(cli, "views,price,label\n" + "".join(rows)).err
    assert '"price" is filled for some classes' in warnings and '"views"' not in warnings


def test_audit_flags_a_label_that_the_model_has_never_seen(cli):
    learn(cli, orders(100).write_csv(), "--id", "order")
    orders(20, 1).with_columns(label=pl.when(pl.int_range(20) == 3).then(pl.lit("ltae")).otherwise("label")).write_csv(
        "new.csv"
    )
    audit = cli("audit", "model", "new.csv")
    assert 'no class "ltae"' in audit.err and (audit.rows[0]["id"], audit.rows[0]["flagged"]) == ("o1-3", "true")


cells = st.text(st.sampled_from('ab1é ,;"\n'), max_size=4)


@given(st.lists(st.tuples(cells, cells), max_size=8), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(200, 330))
def test_cells_and_line_numbers_are_read_back_wherever_they_fall_among_plain_rows(tmp_path_factory, odd, end, at):
    rows = [(f"x{number}", "plain") for number in range(400)]
    rows[at:at] = odd
    path, lines, line = tmp_path_factory.mktemp("file") / "rows.csv", [], 2
    with path.open("w", encoding="utf-8", newline="") as file:
        for row in [("first", "second"), *rows]:
            file.write(
                ",".join('"' + cell.replace('"', '""') + '"' if set(cell) & set(',"\n') else cell for cell in row) + end
            )
    for row in rows:
        lines.append(line)
        line += 1 + "".join(row).count("\n")
    read = [
        (place, (first or "").strip(), (second or "").strip())
        for table in Source(path, "rows", ["first"], most_rows=25).tables()
        for place, first, second in zip(table.places, *table.columns.values(), strict=True)
    ]
    expected = [(line, first.strip(), second.strip()) for line, (first, second) in zip(lines, rows, strict=True)]
    assert read == [row for row in expected if row[1] or row[2]]


@given(
    st.lists(
        st.tuples(st.floats(), st.none() | st.text(max_size=3), st.sampled_from([1, "a", 2.5, True])),
        min_size=1,
        max_size=12,
    )
)
@pytest.mark.filterwarnings("ignore::driftsieve.DriftsieveWarning")
def test_any_small_model_is_the_same_after_save_and_load(tmp_path_factory, rows):
    numbers, words, labels = map(list, zip(*rows, strict=True))
    frame = pl.DataFrame({"number": numbers, "word": pl.Series(words, dtype=pl.String), "one": 1})
    model = StreamClassifier(options={"random_features": 8}, column_types={"word": "category"}).fit(frame, labels)
    model.save(folder := tmp_path_factory.mktemp("model"))
    loaded = StreamClassifier.load(folder)
    assert same(loaded.learner_.state(), model.learner_.state())
    assert np.isfinite(scores := loaded.predict_proba(frame)).all() and np.array_equal(
        scores, model.predict_proba(frame)
    )

"""Files as reports, databases, joins and annotation tools leave them."""

import json
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftsieve import DriftsieveWarning, InputError
from driftsieve.data.files import Source
from driftsieve.data.frames import as_table

ROWS = [(f"shop {row % 3}", str(row + 1), ("high", "low")[row % 2]) for row in range(30)]
HEADER = ("shop", "amount", "label")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name="rows", wanted=("label",), **choices):
    """The header and the rows."""
    tables = list(Source(Path(name), name, wanted, **choices).tables())
    rows = (zip(*(cells.fill_null("") for cells in table.columns.values()), strict=True) for table in tables)
    return [tuple(tables[0].columns), *(row for part in rows for row in part)]


def write(rows, delimiter=",", end="\n"):
    Path("rows").write_text("\n".join(map(delimiter.join, rows)) + end)


@pytest.mark.parametrize("most_rows", [17, 30, 1000])
@pytest.mark.parametrize("total", [("Total", "465", ""), ("", "465", "Grand total"), ("SUMME:", "15.5", "30")])
def test_a_last_row_of_totals_is_left_out(total, most_rows):
    write([HEADER, *ROWS, total])
    with pytest.warns(DriftsieveWarning, match="line 32 is a total"):
        assert read(most_rows=most_rows) == [HEADER, *ROWS]


def test_subtotals_are_told_by_their_sums():
    write([HEADER, *ROWS[:10], ("Jan Total", "55", ""), *ROWS[10:], ("Feb Total", "410", ""), ("Total", "465", "")])
    with pytest.warns(DriftsieveWarning, match="as are 2 more"):
        assert read() == [HEADER, *ROWS]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shop", ["shop 1", ""])
def test_a_class_or_a_name_that_says_total_is_data(shop):
    rows = [HEADER, (shop, "3", "total"), *ROWS, ("Total Energies", "8", "low"), (shop, "9", "total")]
    write(rows)
    assert read() == rows


@pytest.mark.parametrize("copies", [1, 20])
def test_a_last_line_that_was_cut_off_in_its_label_is_left_out(copies):
    rows = [HEADER, *ROWS * copies]
    write([*rows, ("shop 1", "5", "hi")], end="")
    with pytest.warns(DriftsieveWarning, match='cut off at the label "hi"'):
        assert read() == rows
    for label, end in (("high", ""), ("new", ""), ("hi", "\n")):
        write([*rows, ("shop 1", "5", label)], end=end)
        assert read()[-1] == ("shop 1", "5", label)


quoting = st.sampled_from(['"quick" indeed', '"open', 'shut"', '5" nail', '"', 'a ""b', "plain"])


@given(st.lists(st.tuples(quoting, quoting), min_size=1, max_size=4), st.sampled_from([0, 198, 250]))
def test_no_row_of_a_file_with_tabs_vanishes_into_a_plain_quote(tmp_path_factory, odd, at):
    rows = [HEADER, *ROWS * 10]
    rows[at + 1 : at + 1] = [(first, "1", last) for first, last in odd]
    path = tmp_path_factory.mktemp("tabs") / "rows"
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    assert read(str(path)) == rows


def test_a_file_with_tabs_may_still_quote_its_cells():
    rows = [HEADER, ("two\nlines", "1", "low"), ('a "b"\tc', "2", "two\nlines"), *ROWS]
    pl.DataFrame(rows[1:], HEADER, orient="row").write_csv("rows", separator="\t")
    assert read() == rows


def test_rows_that_quotes_join_into_one_cell_are_pointed_out():
    write([HEADER, *ROWS, ('"big', "1", "low"), ROWS[0], ('nail 5"', "2", "high")])
    with pytest.warns(DriftsieveWarning, match="lines 32 to 34 look like rows"):
        read()


@pytest.mark.filterwarnings("error")
def test_a_sentence_with_a_comma_and_a_line_end_is_one_cell():
    Path("rows").write_text('text,label\n"Late, again;\nsorry",low\n')
    assert read() == [("text", "label"), ("Late, again;\nsorry", "low")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("shop,amount,shop,label,label", "{0},{1},{0},{2},{2}", HEADER),
        (",Unnamed: 0,shop,amount,label", "{1},{1},{0},{1},{2}", HEADER),
        ("shop,amount,label,,", "{0},{1},{2},note,", HEADER),
        ("shop,amount,label", "{1},{0},{1},{2}", HEADER),
        ("x,x,label", "{0},{1},{2}", ("x", "x.1", "label")),
    ],
)
def test_nameless_and_repeated_columns_do_not_stop_a_file(header, row, names):
    lines = [row.format(cells[0], number, cells[2]) for number, cells in enumerate(ROWS * 10)]
    Path("rows").write_text("\n".join([header, *lines, header, ""]))
    assert read() == [names, *((cells[0], str(number), cells[2]) for number, cells in enumerate(ROWS * 10))]


def test_a_repeated_column_that_the_model_uses_is_kept_although_it_happens_to_be_a_copy():
    write([("x", "x"), ("1", "1")])
    assert read(wanted=["x", "x.1"], with_labels=False) == [("x", "x.1"), ("1", "1")]


def annotation(number, task, choice, **more):
    result = [{"from_name": "size", "value": {"choices": [choice]}}]
    return {"id": number, "result": result, "completed_by": number, "task": {"id": task, "data": {"kg": task}}} | more


VOTES = [annotation(9, 1, "big"), annotation(10, 2, "big"), annotation(11, 1, "big"), annotation(13, 2, "small")]
VOTES.append(annotation(12, 1, "small", ground_truth=True))
SETTLED = [("id", "kg", "annotator", "size"), ("1", "1", "12", '["small"]')]
SETTLED += [("2", "2", "10", '["big"]'), ("2", "2", "13", '["small"]')]


def test_an_annotation_that_is_the_ground_truth_is_not_outvoted():
    tasks = [
        vote["task"] | {"annotations": [own for own in VOTES if own["task"] == vote["task"]]} for vote in VOTES[:2]
    ]
    Path("rows").write_text(json.dumps(tasks))
    assert read() == SETTLED


@pytest.mark.parametrize("suffix", ["", ".json"])
def test_label_studios_storage_is_one_input_that_changes_with_each_annotation(suffix):
    Path("rows").mkdir()
    digests = set()
    for vote in VOTES:
        Path("rows", f"{vote['id']}{suffix}").write_text(json.dumps(vote, indent=2))
        digests.add(Source(Path("rows"), "rows").digest())
    assert read() == SETTLED and len(digests) == len(VOTES)
    Path("rows/14").write_text('{"id": 14, "res')
    with pytest.raises(InputError, match="the file 14 holds no whole annotation"):
        read()


def test_minus_one_is_no_label_where_hugging_face_says_so():
    features = {"label": {"_type": "ClassLabel", "names": ["a", "b"]}, "x": {"_type": "Value"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table := pa.table({"x": [-1, 2], "label": [1, -1]}, metadata=metadata), "rows")
    for own in (Source(Path("rows"), "rows").whole(), as_table(table)):
        assert own.labels("label") == [1, None] and own.labels("x") == [-1, 2]

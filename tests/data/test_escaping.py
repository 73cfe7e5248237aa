import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from driftsieve.data.escaping import as_text, from_text, from_texts


@given(st.lists(st.text("=+-@'1a\t (|", max_size=5)))
@example(["'+ve", "''=1", "'", "'tis"])
def test_any_text_reads_back_unchanged(texts):
    written = [as_text(text) for text in texts]
    assert [from_text(cell) for cell in written] == texts
    assert from_texts(pl.Series([*written, None], dtype=pl.String)).to_list() == [*texts, None]


@pytest.mark.parametrize("text", ["+ve", "-ve", "-", "-1.5e+3", "-1,5", "+44 (0)20 7946-0958", "+two words", "-5%"])
def test_a_signed_word_or_number_is_not_escaped(text):
    assert as_text(text) == text
    assert from_text("'" + text) == text


@pytest.mark.parametrize("text", ["=1+1", " =1", "@SUM(A1)", "+SUM(A1)", "-2+3", "+cmd|' /C calc'!A0", "\t1", "-a\n=1"])
def test_a_formula_is_escaped(text):
    assert as_text(text) == "'" + text


def test_labels_and_ids_that_predict_wrote_are_learnt_as_they_were(cli):
    labels = ["=1+1", "+ve", "'=quoted"]
    rows = [{"id": f"+44 20 {row}", "size": row % 3, "label": labels[row % 3]} for row in range(90)]
    pl.DataFrame(rows).write_ndjson("rows.jsonl")
    cli("learn", "model", "rows.jsonl", "--target", "label", "--id", "id")
    cli("predict", "model", "rows.jsonl", "--keep", "size", "-o", "out.csv")
    written = pl.read_csv("out.csv")
    assert written["id"][0] == "+44 20 0" and written["prediction"][:3].to_list() == ["'=1+1", "+ve", "''=quoted"]
    cli("learn", "second", "out.csv", "--target", "prediction", "--id", "id")
    assert sorted(cli("status", "second", "--json").json["classes"]) == sorted(labels)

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

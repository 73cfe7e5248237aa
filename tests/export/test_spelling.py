import unicodedata
from functools import cache

import numpy as np
import onnxruntime
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from driftsieve.encoders.category import Boolean, Category
from driftsieve.export.spelling import category_inputs, lowered
from driftsieve.ops.graph import Graph

COLUMNS = [
    Category("plain", 1.0),
    Category("answers", 1.0, answers=["n.a.", "none"]),
    Category("untidy", 1.0, ignores_stray_marks=False),
    Boolean("boolean", 1.0),
]
AWKWARD = "aAeTyßẞİΣσǅ01٣-.,;。 \t\xa0\u200b\u0301\u0302\u0323\u0345\u0651\u064eâệ\u1100\u1161\u11a8가\u212b😀\0"


@cache
def session():
    graph = Graph()
    cells = graph.input("cells", object)
    spelt = category_inputs(graph, COLUMNS, {column.name: cells for column in COLUMNS})
    for column in COLUMNS:
        graph.output(column.name, spelt[column.name], object)
    graph.output("lowered", lowered(cells), object)
    return onnxruntime.InferenceSession(graph.model({}).SerializeToString())


def assert_spelt_alike(texts):
    found = session().run([column.name for column in COLUMNS], {"cells": np.array(texts, object)})
    for column, cells in zip(COLUMNS, found, strict=True):
        assert cells.tolist() == column.parse(pl.Series(texts), None).tolist(), column.name


@settings(max_examples=300)
@given(st.lists(st.text(AWKWARD, max_size=7), min_size=1, max_size=20))
@example([""])
@example(["Hauptstraße", " N.A. ", "NONE", "n/a", "\\N", "Yes", "1.0", "-12,00", "012.0", "1.50", "...", "a b  c ;"])
def test_onnx_spells_a_cell_as_the_column_does(texts):
    assert_spelt_alike(texts)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_every_character_is_folded_and_composed_alike(form):
    characters = [chr(code) for code in range(0x30000) if unicodedata.category(chr(code)) not in ("Cs", "Cn", "Co")]
    assert_spelt_alike(["o" + unicodedata.normalize(form, character) for character in characters])


def test_the_words_among_numbers_are_lowered_as_python_does():
    words = ["", " Inconnu ", "ÜBER", "ΆΓΝΩΣΤΟΣ ΤΌΠΟΣ", "Σ", "İ"]
    (found,) = session().run(["lowered"], {"cells": np.array(words, object)})
    assert found.tolist() == [word.strip().lower() for word in words]

"""Columns are matched by name, and can be added, dropped and retyped in a model that has learnt."""

import numpy as np
import polars as pl
import pytest

from driftsieve import InputError, StreamClassifier
from driftsieve.data.frames import as_table
from driftsieve.data.joining import joined
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder

ROWS = {"amount": np.arange(60) / 7, "shop": np.arange(60) % 30, "city": ["Oslo", "Rome", "Bern"] * 20}


def learn(encoder, columns, declared=None):
    table = as_table(columns)
    encoder.infer(table, declared or {}, MediaChoices())
    encoder.adapt(encoder.parse(table))
    return encode(encoder, columns)


def encode(encoder, columns):
    return encoder.encode_all(encoder.parse(as_table(columns)))


@pytest.fixture
def encoder():
    encoder = TableEncoder(with_sparse=True)
    learn(encoder, ROWS)
    return encoder


def test_a_column_never_stands_in_for_another_that_differs_only_in_case():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), ["Temp", "temp", "wind"])
    model = StreamClassifier().fit(frame, frame["temp"] > 0)
    with pytest.raises(InputError, match='lacks the column "temp"'):
        model.predict(frame.drop("temp"))
    with pytest.raises(InputError, match='lacks "temp"'):
        model.predict([{"Temp": 2.0, "wind": 0.0}])
    assert np.array_equal(model.predict_proba(frame.rename({"wind": "WIND"})), model.predict_proba(frame))


def test_a_misspelt_key_is_refused_and_not_read_as_a_gap(encoder):
    with pytest.raises(InputError, match='lacks "amount", which every learnt row had, and has "amuont"'):
        encode(encoder, [{"amuont": 1, "shop": 2, "city": "Oslo"}])


def test_an_array_for_a_model_of_named_columns_is_pointed_out(recwarn):
    x = np.random.default_rng(0).normal(size=(40, 2))
    StreamClassifier().fit(x, x[:, 0] > 0).predict(x)
    assert not recwarn
    with pytest.warns(UserWarning, match='X does not have valid feature names.* "a", "b", in that order'):
        StreamClassifier().fit(pl.DataFrame(x, ["a", "b"]), x[:, 0] > 0).predict(x)


def test_files_are_joined_without_merging_names_that_differ_only_in_case():
    tables = [as_table({"T": [1], "t": [2], "a": [3]}), as_table({"t": [5], "T": [4], "A": [6]})]
    columns = joined(tables, "both").columns
    assert {name: cells.to_list() for name, cells in columns.items()} == {"T": [1, 4], "t": [2, 5], "a": [3, 6]}


def test_settings_that_are_repeated_change_nothing(encoder):
    before = encoder.state()
    assert not encoder.change_columns({"AMOUNT": "number-codes", "city": "category"}, ["note"])
    assert encoder.state() == before


def test_an_added_column_appends_features_that_are_zero_for_earlier_rows(encoder):
    before = encode(encoder, ROWS).x
    assert encoder.change_columns({"risk": "number"}, [])
    with pytest.raises(InputError, match='no input column "risk"'):
        learn(encoder, ROWS, {"risk": "number"})
    learn(encoder, ROWS | {"risk": np.arange(60.0)}, {"risk": "number"})
    earlier = encode(encoder, ROWS | {"risk": [None] * 60}).x
    assert earlier.shape[1] > before.shape[1]
    assert np.array_equal(earlier, np.pad(before, [(0, 0), (0, earlier.shape[1] - before.shape[1])]))


def test_a_dropped_column_is_not_needed_and_the_other_features_keep_their_places(encoder):
    before = encode(encoder, ROWS)
    is_city = np.equal(encoder.owners, "city")
    assert encoder.coded == ["city", "shop"] and encoder.change_columns({}, ["City"])
    restored = TableEncoder(with_sparse=True)
    restored.restore(encoder.state())
    after = encode(restored, {name: ROWS[name] for name in ("amount", "shop")})
    assert np.array_equal(after.x, before.x * ~is_city) and np.array_equal(after.codes, before.codes * [0, 1])


def test_a_number_that_is_declared_a_category_gets_a_feature_for_each_value(encoder):
    width = len(encoder.layout)
    assert encoder.change_columns({"shop": "category"}, [])
    x = learn(encoder, ROWS | {"shop": ["7", "north"] * 30}, {"shop": "category"}).x
    assert encoder.kinds["shop"] == "category" and x[:2, width:].tolist() == [[1, 0], [0, 1]]


def test_the_last_column_cannot_be_dropped(encoder):
    with pytest.raises(InputError, match="no column to learn from"):
        encoder.change_columns({}, list(ROWS))

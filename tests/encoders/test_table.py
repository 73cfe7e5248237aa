import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftsieve import StreamClassifier
from driftsieve.data.frames import as_table
from driftsieve.encoders.inference import infer_kind
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder


def encode(encoder, columns, learn=True):
    table = as_table(columns)
    if learn:
        encoder.infer(table, {}, MediaChoices())
        encoder.adapt(encoder.parse(table))
    return encoder.encode(encoder.parse(table))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2.5", "NA"], "number"),
        (["01234", "99999"], "category"),
        (["1", "2", "3+"], "category"),
        (["Yes", "no", ""], "boolean"),
        (["2024-01-31", "31 Jan 2024"], "date"),
        (["", "null"], None),
        ([f"user-{row}" for row in range(60)], "identifier"),
        (["a/cat.JPG", "b/dog.png"], "image"),
        (["the parcel came two days late", "all was fine, thank you"], "text"),
        (["Bachelor of Arts in History"] * 9, "category"),
    ],
)
def test_types_are_told_from_cells(cells, kind):
    assert infer_kind(pl.Series(cells)) == kind


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 1e3, 1e9]), st.sampled_from([0, 1]), st.booleans()), min_size=2, max_size=5
    )
)
def test_a_learnt_feature_never_changes_its_meaning(phases):
    encoder, rng, learnt = TableEncoder(), np.random.default_rng(0), []
    for step, (level, spread, gap) in enumerate(phases):
        values = level + spread * rng.normal(size=30)
        values[:2] = np.nan if gap else values[:2]
        columns = {"value": values, "code": [f"c{step}-{row % 25}" for row in range(30)]}
        learnt.append((columns, encode(encoder, columns)))
    for columns, then in learnt:
        now = encode(encoder, columns, learn=False)
        assert np.isfinite(now).all() and np.array_equal(now[:, : then.shape[1]], then)


def test_ever_new_categories_take_a_bounded_number_of_features():
    encoder = TableEncoder()
    widths = [encode(encoder, {"code": [f"{step}-{row % 20}x" for row in range(40)]}).shape[1] for step in range(30)]
    assert widths[-1] == widths[5] == 128


@pytest.mark.parametrize("at_first", [5.0, None, "far away"])
def test_a_column_is_learnt_although_it_was_constant_empty_or_on_another_scale_at_first(at_first):
    rng, model = np.random.default_rng(0), StreamClassifier(gate=False)  # or a change of scale would be held
    first = rng.normal(size=200) if at_first == "far away" else pl.Series([at_first] * 200, dtype=pl.Float64)
    model.partial_fit(pl.DataFrame({"idle": rng.normal(size=200), "late": first}), rng.integers(2, size=200))
    late = 1e8 + rng.normal(size=1500) if at_first == "far away" else rng.normal(5, 1, 1500)
    frame, y = pl.DataFrame({"idle": rng.normal(size=1500), "late": late}), (late > np.median(late)).astype(int)
    assert model.partial_fit(frame[:1200], y[:1200]).score(frame[1200:], y[1200:]) > 0.95


@pytest.mark.parametrize("word", ["None", "NA", "-"])
@pytest.mark.parametrize("others", [["mild", "severe"], ["yes", "no"]])
def test_a_word_that_may_be_an_answer_is_not_the_empty_cell(word, others):
    cells, y = {"pain": [word, "", *others] * 25, "ward": [1] * 100}, [1, 0, 0, 1] * 25
    assert StreamClassifier().fit(cells, y).score(cells, y) == 1


def test_a_category_is_the_same_with_a_stray_mark_and_a_gap_word_that_was_never_learnt_is_a_gap():
    x = encode(encoder := TableEncoder(), {"level": ["very high", "Very High.", "very\u00a0high\u200b", ""]})
    assert x.tolist() == [[1, 0], [1, 0], [1, 0], [0, 1]]
    assert encode(encoder, {"level": ["NA", "null"]}, learn=False).tolist() == [[0, 1], [0, 1]]


def test_weekends_and_gaps_are_features():
    days = np.datetime64("2024-01-01") + np.arange(900)
    frame = pl.DataFrame({"day": days, "value": np.where(np.arange(900) % 5 == 0, np.nan, 1.0)})
    y = ~np.is_busday(days) ^ (np.arange(900) % 5 == 0)
    assert StreamClassifier().fit(frame[:800], y[:800]).score(frame[800:], y[800:]) > 0.95


def test_a_rows_hash_ignores_format_and_tells_swapped_values_apart():
    encoder = TableEncoder()
    encode(encoder, {"a": [1.0, 2.0], "b": [2.0, 1.0]})
    typed, text = ({"a": [1, 2], "b": [2, 1]}, {"b": ["2.0", "1"], "a": ["1", " 2"]})
    first, second = (encoder.parse(as_table(columns)).hashes() for columns in (typed, text))
    assert first.tolist() == second.tolist() and first[0] != first[1]


def test_a_copy_learns_while_the_original_stays_as_it_is():
    def learn(encoder, columns):
        table = as_table(columns)
        encoder.infer(table, {"tags": "tags", "size": "number-codes"}, MediaChoices())
        encoder.adapt(encoder.parse(table))

    encoder = TableEncoder(with_sparse=True)
    learn(encoder, {"size": ["0.1", "0.2"] * 20, "colour": ["red"] * 40, "tags": ["a|b"] * 40, "late": [None] * 40})
    before = json.dumps(encoder.state())
    twin = encoder.copy()
    sizes = ["refused", *map(str, range(5000, 5039))]
    learn(twin, {"size": sizes, "colour": ["none"] * 40, "tags": ["c"] * 40, "late": [1.5] * 40})
    assert len(twin.columns["size"].ranges) == 2 and twin.columns["size"].word_slots
    assert json.dumps(encoder.state()) == before

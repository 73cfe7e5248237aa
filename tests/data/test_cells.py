import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftsieve.data import cells, dates
from driftsieve.encoders.inference import infer_kind


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        (" 1,234.5 ", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("0,125", None, 0.125),
        ("－１２．５", ".", -12.5),
        ("−2e3", ".", -2000),
        ("(12.50)", ".", -12.5),
        ("$1,200", ".", 1200),
        ("12%", ".", 0.12),
        ("N/A", ".", np.nan),
        ("inf", ".", np.nan),
    ],
)
def test_numbers_as_people_spell_them(text, mark, value):
    values, bad = cells.numbers(pl.Series([text]), mark)
    assert values[0] == pytest.approx(value, nan_ok=True) and not bad[0]


@pytest.mark.parametrize(("text", "mark"), [("12 EUR", "."), ("1,234", None), ("1.2.3", "."), ("1,2,3", ".")])
def test_what_is_not_surely_a_number_is_marked(text, mark):
    assert cells.numbers(pl.Series([text]), mark)[1][0]


@given(
    st.lists(st.sampled_from(["1", "-0.5", "1.250", "1.25", "2e3", "007", "1,5", "NA", "", None, "1\n2"]), min_size=1)
)
def test_plain_numbers_have_the_type_and_the_decimal_mark_that_they_have_with_spaces_around(texts):
    plain = pl.Series(texts, dtype=pl.String)
    assert cells.decimal_mark([plain]) == cells.decimal_mark([plain + " "])
    assert infer_kind(plain) == infer_kind(plain + " ")


@given(
    st.datetimes(datetime.datetime(1971, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+02:00", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d-%b-%y %H:%M:%S"]
        + ["%B %d, %Y %I:%M:%S %p"] * 2
    ),
)
def test_dates_give_their_local_clock_time(moment, pattern):
    expected = moment.replace(microsecond=0, tzinfo=datetime.UTC).timestamp()
    assert dates.dates(pl.Series([moment.strftime(pattern)]), day_first=True)[0][0] == expected


@pytest.mark.parametrize(
    "pattern", [["b", None, "", "a", "b"], [None], [str(number) for number in range(255)] + [None]]
)
@pytest.mark.parametrize("repeats", [1, 5000])
def test_a_column_is_its_distinct_values_at_their_places(pattern, repeats):
    texts = (pattern * repeats)[:6000]
    values, index = cells.distinct(pl.Series(texts, dtype=pl.String))
    assert len(set(values)) == len(values) and [values[place] for place in index] == texts

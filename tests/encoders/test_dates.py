"""A date is the same however it is written, and what is no date is never taken for one."""

import datetime

import numpy as np
import polars as pl
import pytest

from driftsieve import InputError, StreamClassifier
from driftsieve.data import dates
from driftsieve.data.frames import as_table
from driftsieve.encoders.inference import judge
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder

MIDNIGHT = datetime.datetime(2024, 1, 31, tzinfo=datetime.UTC).timestamp()
DAYS = pl.Series(np.datetime64("2024-01-01") + np.arange(60))
SECONDS = DAYS.dt.epoch("s")
IN_DIGITS = {
    "compact": DAYS.dt.strftime("%Y%m%d").cast(pl.Int64),
    "compact with a time": DAYS.dt.strftime("%Y%m%d000000").cast(pl.Int64),
    "seconds": SECONDS,
    "milliseconds": SECONDS * 1000,
    "nanoseconds": SECONDS * 10**9,
    "serial": pl.Series(np.arange(60) + 45_292),
}


def read(name, cells, later=None, **types):
    encoder = TableEncoder()
    encoder.infer(as_table({name: cells}), types, MediaChoices())
    return encoder.parse(as_table({name: cells if later is None else later})).values[name].tolist()


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("January 31st, 2024", 0),
        ("31st of January 2024", 0),
        ("Wednesday, 31 January 2024", 0),
        ("31JAN2024", 0),
        ("31-Jan-24", 0),
        ("2024-Jan-31", 0),
        ("2024.01.31", 0),
        ("2024年1月31日", 0),
        ("2024-W05-3", 0),
        ("Jan 2024", -720),
        ("Q1 2024", -720),
        ("Jan. 31, 2024 at 2:30 p.m.", 14.5),
        ("Jan 31 2024 2pm", 14),
        ("14:30 31/01/2024", 14.5),
        ("31.01.2024 - 14:30 Uhr", 14.5),
        ("31JAN2024:14:30:00", 14.5),
        ("20240131 143000", 14.5),
    ],
)
def test_ordinary_spellings_of_a_date(text, hours):
    assert dates.dates(pl.Series([text]), day_first=True)[0].tolist() == [MIDNIGHT + 3600 * hours]


@pytest.mark.parametrize(
    "text", ["May", "12", "2024", "1.2.3", "3rd", "Jan 5", "2023-24", "1234-05", "Mon 2024", "30/02/2024", "01/31/2024"]
)
def test_what_would_have_to_be_guessed_is_no_date(text):
    assert dates.dates(pl.Series([text]), day_first=True)[1].all()


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.String])
@pytest.mark.parametrize("form", IN_DIGITS)
def test_dates_in_digits_are_told_by_the_columns_name_or_declared(form, dtype):
    cells = IN_DIGITS[form].cast(dtype)
    assert read("orderDate", cells) == read("c", cells, c="date") == SECONDS.to_list()


def test_without_a_telling_name_only_compact_dates_are_dates():
    verdicts = {form: judge(cells, "price") for form, cells in IN_DIGITS.items()}
    assert verdicts["compact"].kind == "date" and verdicts["serial"] == ("number", "", "")
    assert (verdicts["seconds"].kind, verdicts["seconds"].other) == ("number", "date")
    assert judge(IN_DIGITS["serial"], "response_time").kind == judge(SECONDS // 10**6, "date").kind == "number"


def test_a_time_since_1970_is_an_instant_and_zero_is_a_gap():
    assert read("c", ["2024-01-01 09:00+09:00"], [MIDNIGHT]) == [MIDNIGHT + 9 * 3600]
    assert read("created_at", SECONDS, [45_000, -86_400, 0]) == pytest.approx([45_000, -86_400, np.nan], nan_ok=True)
    with pytest.raises(InputError, match="column of dates"):
        read("c", DAYS, [12])


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%Y%m%d"])
def test_a_stock_phrase_among_dates_is_a_gap_that_is_told_from_an_empty_cell(pattern):
    cells = [*DAYS.dt.strftime(pattern), *["Not sent yet", ""] * 20]
    y = [0] * 60 + [1, 0] * 20
    model = StreamClassifier().fit({"sent": cells, "ward": [1] * 100}, y)
    assert model.status()["columns"]["sent"] == "date"
    assert model.predict({"sent": ["not sent yet", "", "2024-02-01"], "ward": [1] * 3}).tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="column of dates"):
        model.predict({"sent": ["soon"], "ward": [1]})

"""What earlier formats stored of columns and classes becomes settings that read the same cells alike."""

import datetime

import numpy as np
import polars as pl
import pytest

from driftsieve.core.labels import Vocabulary
from driftsieve.data.frames import as_table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder
from driftsieve.store.format_2_columns import convert

HOURS = pl.Series([datetime.timedelta(hours=hours) for hours in (1, 2, 5)])


def converted(kind="number", centre=0.0, types=None, classes=None, **fields):
    """The state of a model with one column, `c`."""
    column = {"name": "c", "gain": 1.0} | ({"ranges": [[0, None, None]]} if kind != "category" else {}) | fields
    layout = {"gain": [1.0], "centre": [centre], "scale": [centre / 2]}
    encoder = {"kinds": [["c", kind]], "columns": [[kind, column]], "layout": layout, "owners": ["c"], "coded": []}
    return convert(
        {
            "encoder": encoder,
            "settings": {"types": types or {}, "ignore": []},
            "monitor": {"timeline": None},
            "classes": classes or {"labels": [], "spellings": []},
        }
    )


def encoder_of(state):
    encoder = TableEncoder()
    encoder.restore(state["encoder"])
    return encoder


def parsed(encoder, cells):
    return encoder.parse(as_table({"c": cells})).values["c"].tolist()


@pytest.mark.parametrize("learnt", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_durations_are_read_in_the_unit_that_was_learnt_however_they_are_stored(learnt, unit):
    encoder = encoder_of(converted(centre=3 * 3600 * learnt))
    cells = HOURS.dt.cast_time_unit(unit)
    assert parsed(encoder, cells) == pytest.approx(np.array([1, 2, 5]) * 3600 * learnt)
    encoder.infer(as_table({"c": cells}), {}, MediaChoices())
    assert parsed(encoder, [datetime.timedelta(seconds=1)]) == [learnt]


def test_a_column_of_format_2_goes_on_reading_seconds():
    assert parsed(encoder_of(converted(centre=1e9, as_stored=False)), HOURS) == [3600, 7200, 18000]


def test_times_move_to_one_clock_once_a_zone_has_been_learnt():
    encoder = encoder_of(converted("date", as_stored=True))
    encoder.infer(as_table({"c": ["1970-01-01 01:00+05:00"]}), {}, MediaChoices())
    assert parsed(encoder, ["1970-01-01 09:00+05:00", "1970-01-01 04:00Z"]) == [9 * 3600] * 2


def test_a_number_that_was_declared_a_category_stays_a_number_with_codes():
    state = converted(types={"C": "category"}, takes_any_word=True)
    assert not encoder_of(state).change_columns(state["settings"]["types"], [])


@pytest.mark.parametrize(
    ("slots", "budget", "read"),
    [({"inc.": 0}, 8, "inc."), ({"inc": 0}, 1, "inc."), ({"inc": 0}, 8, "inc")],
    ids=["learnt with its stop", "perhaps hashed with it", "learnt without"],
)
def test_a_category_is_read_as_it_was_learnt(slots, budget, read):
    encoder = encoder_of(converted("category", slots=slots, budget=budget))
    assert parsed(encoder, ["Inc.", "None", "NA"]) == [read, "", ""]


def test_a_class_with_a_thousands_mark_is_found_by_its_name():
    classes = Vocabulary()
    classes.restore(converted(classes={"labels": ["1,000"], "spellings": [["1", 0]], "from_text": True})["classes"])
    assert classes.find(["1,000"]).tolist() == [0]

"""Numbers, times and vectors mean the same however they are spelt or stored."""

import datetime
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driftsieve import DriftsieveWarning, InputError, StreamClassifier
from driftsieve.data.files import Source
from driftsieve.data.frames import as_table
from driftsieve.encoders.inference import judge
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder

AMOUNTS = (np.arange(60) * 137 % 900 + 1).tolist()
INSTANTS = pd.date_range("2024-03-01 05:30", periods=90, freq="29h", tz="America/New_York")
WALL_CLOCK = (INSTANTS.tz_localize(None) - pd.Timestamp(0)).total_seconds().tolist()


def learnt(data, **types):
    encoder, table = TableEncoder(), as_table(data)
    with warnings.catch_warnings(action="ignore"):
        encoder.infer(table, types, MediaChoices())
        encoder.adapt(encoder.parse(table))
    return encoder


def parsed(encoder, data):
    (values,) = encoder.parse(as_table(data)).values.values()
    return values


def read(cells):
    """The column's type and values."""
    encoder = learnt({"c": cells})
    return encoder.kinds["c"], parsed(encoder, {"c": cells}).tolist()


@pytest.mark.parametrize(
    "form",
    ["{} EUR", "USD {}", "USD{}", "{}kg", "R$ {}", "{} zł", "Rs. {}", "{} °C", "{} km/h", "{} m2", "{} sq ft", "{}円",
     "{} widgets", "{:03}", "{},00 kr.", "${}/month", "{} years old", "${} USD", "kg {}", "KES {}", "TZS {}",
     "USD ${}", '{}"', "{} m^2", "{} m3/h", "{} l/100km", "{} (kg)", "{},-", "{}‰", "{} dB(A)", "{} kg CO2",
     "{} (est.)", "{} EUR (net)"],
)  # fmt: skip
def test_a_number_with_a_currency_a_unit_or_padding_is_that_number(form):
    assert read([form.format(amount) for amount in AMOUNTS]) == ("number", AMOUNTS)


def test_signs_plurals_and_marks_survive_a_unit():
    days = ["1 day", "-2 days", "(3 days)", "1,200.5 Days", "7"]
    assert read(days) == ("number", [1, -2, -3, 1200.5, 7])
    assert read(["-EUR 5", "EUR -6", "EUR 1.200,50", "EUR 1.300"]) == ("number", [-5, -6, 1200.5, 1300])


@pytest.mark.parametrize("word", ["unknown", "Not Available", "k.A.", "refused", "<0.5"])
@pytest.mark.parametrize("every", [2, 7])
def test_a_word_that_recurs_among_numbers_is_a_gap_and_a_close_call(word, every):
    cells = [amount if row % every else None for row, amount in enumerate(AMOUNTS)]
    texts = [word if cell is None else str(cell) for cell in cells]
    kind, values = read(texts)
    assert kind == "number" and np.array_equal(values, np.array(cells, float), equal_nan=True)
    assert word in judge(pl.Series(texts)).doubt


@pytest.mark.parametrize(
    ("cells", "kind", "other"),
    [
        ([*map(str, AMOUNTS), "07"], "number", "category"),
        ([f"{amount * 97:05}" for amount in AMOUNTS * 2], "category", "number"),
        ([f"{amount} {['kg', 'km'][amount % 2]}" for amount in AMOUNTS * 2], "category", "number"),
        ([f"{amount}{'k' * (amount % 3 == 0)}" for amount in AMOUNTS * 2], "category", "number"),
        ([f"{'V' * (amount % 4 == 0)}{amount}" for amount in AMOUNTS * 2], "category", "number-codes"),
        ([f"Store {amount}" for amount in AMOUNTS * 2], "category", None),
        ([f"{amount}{'ABC'[amount % 3]}" for amount in AMOUNTS * 2], "category", None),
        ([f"pH {amount / 100}" for amount in AMOUNTS * 2], "category", "number"),
        ([f"{amount % 9} kg" for amount in AMOUNTS], "category", "number"),
        ([*"0123456789", "unknown"] * 20, "number", "category"),
        ([f"KES {amount}" for amount in AMOUNTS], "number", None),
        (["36 months", "60 months"] * 20, "category", None),
        (["1", "2", "3", "unknown"] * 20, "category", None),
        ([f"{month:02}" for month in range(1, 13)] * 3, "category", None),
    ],
)
def test_a_close_call_names_the_other_type_and_a_clear_one_is_quiet(cells, kind, other):
    verdict = judge(pl.Series(cells))
    assert (verdict.kind, verdict.other if verdict.doubt else None) == (kind, other)


def test_the_flag_that_a_close_call_names_settles_it(cli):
    pl.DataFrame({"n": [*map(str, AMOUNTS), "07"], "label": np.arange(61) % 2}).write_csv("day.csv")
    assert '--type "n=category"' in cli("learn", "first", "day.csv", "--target", "label").err
    assert "warning" not in cli("learn", "second", "day.csv", "--target", "label", "--type", "n=category").err


def test_any_word_before_the_numbers_is_their_unit_if_the_user_says_that_they_are_numbers():
    encoder = learnt({"c": [f"pH {amount / 100}" for amount in AMOUNTS]}, c="number")
    assert parsed(encoder, {"c": ["pH 7.25", "6"]}).tolist() == [7.25, 6]
    with pytest.raises(InputError, match='"Store 7"'):
        parsed(encoder, {"c": ["Store 7"]})


def test_another_unit_is_refused_until_the_user_says_to_ignore_units():
    encoder = learnt({"c": [f"{amount} kg" for amount in AMOUNTS]})
    with pytest.raises(InputError, match=r'"5 km", but its numbers have the unit "kg".*"c=number"'):
        parsed(encoder, {"c": ["5 km"]})
    encoder.override({"c": "number"})
    with pytest.warns(DriftsieveWarning, match="not converted"):
        assert parsed(encoder, {"c": ["5 km", "6", "7KG"]}).tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("unit", "other", "value"),
    [
        ("kg", "500 g", 0.5),
        ("kg", "10 lbs", 4.5359237),
        ("min", "2 hours", 120),
        ("cm", "1.5m", 150),
        ("€", "3 EUR", 3),
    ],
)
def test_a_unit_with_a_fixed_ratio_is_converted_in_the_first_rows_and_later(unit, other, value):
    cells = [f"{amount} {unit}" for amount in AMOUNTS]
    assert read([*cells, *[other] * 9]) == ("number", pytest.approx([*AMOUNTS, *[value] * 9]))
    assert parsed(learnt({"c": cells}), {"c": [other]}).tolist() == pytest.approx([value])


@pytest.mark.parametrize("form", ["${}", "{} USD", "${} USD", "${}/month"])
@pytest.mark.parametrize("other", ["¥3000", "3000 €", "EUR 3000", "R$ 3000"])
def test_another_currency_is_refused(form, other):
    cells = [form.format(amount) for amount in AMOUNTS]
    encoder = learnt({"c": cells})
    assert parsed(encoder, {"c": ["$5", "6", "7 USD"]}).tolist() == [5, 6, 7]
    with pytest.raises(InputError, match="Convert it"):
        parsed(encoder, {"c": ["$5", other]})


def test_two_currencies_in_the_first_rows_are_refused():
    with pytest.raises(InputError, match='"€5", but its numbers have the unit'):
        learnt({"c": [*(f"${amount}" for amount in AMOUNTS), "€5"]})


def test_codes_that_gain_letters_are_learnt_beside_the_digits_and_exported(tmp_path):
    model = StreamClassifier().fit({"road": list(map(str, AMOUNTS))}, np.where(np.array(AMOUNTS) > 450, "a", "b"))
    with pytest.warns(DriftsieveWarning, match='"V57", which is read as a code'):
        model.partial_fit({"road": ["V57", "E11.9", "890", "5"] * 30}, list("abab") * 30).save(tmp_path / "model")
        model = StreamClassifier.load(tmp_path / "model")
        asked = {"road": ["v57", "E11.9", "880", "7"]}
        assert model.predict(asked).tolist() == list("abab")
        expected = model.predict_proba(asked)
    model.export(tmp_path / "model.onnx", with_rows=True)
    inputs = {"road": np.array([np.nan, np.nan, 880, 7]), "road.code": np.array(["V57", "E11.9", "", ""], object)}
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], inputs)[0]
    assert exported == pytest.approx(expected, abs=1e-4)


def test_any_word_becomes_a_code_with_the_flag_on_the_same_model(cli):
    Path("a.csv").write_text("item,label\n12,a\n14,b\n")
    Path("b.csv").write_text("item,label\n12,a\nPOST,b\n")
    cli("learn", "model", "a.csv", "--target", "label")
    assert '--type "item=number-codes"' in cli("learn", "model", "b.csv", expect=2).err
    assert "Learnt 2 rows" in cli("learn", "model", "b.csv", "--type", "item=number-codes").out
    assert len(cli("predict", "model", "b.csv").rows) == 2


def with_gap(values, *types):
    return [pd.Series([*values, None], dtype=kind) for kind in types]


SECONDS = [datetime.timedelta(seconds=1), datetime.timedelta(seconds=90)]
DAYS = [datetime.datetime(1970, 1, 2), datetime.datetime(1970, 1, 3)]
CLOCKS = [datetime.time(0, 1), datetime.time(13, 30)]
STORED = {
    ("number", 1, 2): [
        *with_gap([1, 2], "Int8", "UInt64", "Float32", "float32", object, "int16[pyarrow]", "Sparse[float]", "string"),
        *with_gap([Decimal(1), Decimal(2)], object, pd.ArrowDtype(pa.decimal128(5, 2))),
        *(pl.Series([1, 2, None]).cast(kind) for kind in (pl.UInt8, pl.Int128, pl.Float32, pl.Decimal(9, 3))),
        np.array([1, 2, np.nan], np.float16),
        np.ma.array([1, 2, 3], mask=[0, 0, 1]),
    ],
    ("number", 1, 90): [
        *with_gap(SECONDS, "timedelta64[s]", "timedelta64[ns]", object, "duration[ms][pyarrow]"),
        *(pl.Series([*SECONDS, None], dtype=pl.Duration(unit)) for unit in ("ms", "us", "ns")),
    ],
    ("date", 86_400, 172_800): [
        *with_gap(DAYS, "datetime64[s]", "datetime64[ns]", "datetime64[ms, UTC]", object, "timestamp[s][pyarrow]"),
        *with_gap([day.date() for day in DAYS], object, "date32[pyarrow]", "date64[pyarrow]", "period[D]"),
        *(pl.Series([*DAYS, None]).cast(kind) for kind in (pl.Date, pl.Datetime("ms"), pl.Datetime("ns"))),
        np.array([*DAYS, None], "datetime64[D]"),
    ],
    ("time", 60, 48_600): [
        *with_gap(CLOCKS, object, "time32[s][pyarrow]", "time64[ns][pyarrow]"),
        pl.Series([*CLOCKS, None]),
        ["00:01", "13:30:00.0", ""],
        ["0h01", "13:30 Uhr", ""],
        ["12:01 am", "1:30 P.M.", "unknown"],
    ],
    ("boolean", "true", "false"): [
        *with_gap([True, False], "boolean", object, "bool[pyarrow]"),
        pl.Series([True, False, None]),
    ],
    ("category", "1", "2"): [
        pd.Series(pd.Categorical([1, 2, None])),
        pd.Categorical([1.0, 2.0, None], ordered=True),
        *(pl.Series(["1", "2", None], dtype=kind) for kind in (pl.Categorical, pl.Enum(["1", "2"]))),
    ],
    ("category", "ab", "cd"): [
        *with_gap(["ab", "cd"], object, "string[python]", "string[pyarrow]", "large_string[pyarrow]", "category"),
        *with_gap([b"ab", b"cd"], object, "binary[pyarrow]"),
        pd.Series(["ab", "cd", None], dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        pl.Series([b"ab", b"cd", None]),
    ],
}


@pytest.mark.parametrize(("meaning", "cells"), [(key, cells) for key, forms in STORED.items() for cells in forms])
def test_a_typed_column_with_a_gap_means_the_same_however_it_is_stored(meaning, cells):
    kind, (*values, gap) = read(cells)
    assert (kind, *values) == meaning and (gap == "" or np.isnan(gap))


IN_ZONES = {
    "utc": INSTANTS.tz_convert("UTC"),
    "fixed offset": INSTANTS.tz_convert(datetime.timezone(datetime.timedelta(hours=5, minutes=30))),
    "dateutil": INSTANTS.tz_convert("dateutil/Europe/Paris"),
    "arrow": pd.Series(INSTANTS).astype("timestamp[s, Asia/Tokyo][pyarrow]"),
    "polars": pl.Series(INSTANTS).dt.convert_time_zone("Australia/Sydney").dt.cast_time_unit("ms"),
    "objects": [at.tz_convert(["UTC", "Asia/Dubai"][row % 2]).to_pydatetime() for row, at in enumerate(INSTANTS)],
    "iso": [at.isoformat() for at in INSTANTS],
    "z": INSTANTS.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%SZ"),
    "abbreviation": INSTANTS.tz_convert("Europe/Oslo").strftime("%Y-%m-%d %H:%M:%S %Z"),
    "region": INSTANTS.tz_convert("Europe/Oslo").strftime("%d %b %Y %H:%M Europe/Oslo"),
    "java": INSTANTS.tz_convert("Europe/Oslo").strftime("%Y-%m-%dT%H:%M%z[Europe/Oslo]"),
    "mail": INSTANTS.tz_convert("America/Denver").strftime("%a, %d %b %Y %H:%M:%S %z"),
    "unix": INSTANTS.tz_convert("America/Los_Angeles").strftime("%a %b %d %H:%M:%S %Z %Y"),
    "twelve hours": INSTANTS.tz_convert("Etc/GMT-2").strftime("%B %d, %Y %I:%M %p UTC+2"),
    "compact": INSTANTS.tz_convert("UTC").strftime("%Y%m%dT%H%M%SZ"),
    "web server": INSTANTS.tz_convert("Europe/Oslo").strftime("%d/%b/%Y:%H:%M:%S %z"),
    "decimal comma": INSTANTS.strftime("%Y-%m-%d %H:%M:%S,000"),
    "written out": INSTANTS.tz_convert("America/Los_Angeles").strftime("%Y-%m-%d %I:%M %p Pacific Time"),
    "standard time": INSTANTS.tz_convert("Etc/GMT+6").strftime("%Y-%m-%d %H:%M Central Standard Time"),
    "no zone": INSTANTS.tz_localize(None),
}


@pytest.mark.parametrize("form", IN_ZONES)
@pytest.mark.parametrize("first", [pd.Series(INSTANTS), IN_ZONES["iso"]], ids=["typed", "offsets"])
def test_the_same_instant_in_any_zone_is_read_on_the_clock_that_was_learnt(first, form):
    cells = pd.Series(IN_ZONES[form]) if isinstance(IN_ZONES[form], pd.Index) else IN_ZONES[form]
    assert parsed(learnt({"t": first}), {"t": cells}).tolist() == WALL_CLOCK
    assert learnt({"t": cells}).kinds == {"t": "date"}


@pytest.mark.parametrize(("unit", "start"), [("M", "2024-05-01"), ("Q", "2024-04-01"), ("W", "2024-05-13")])
def test_a_period_is_its_first_day(unit, start):
    assert read(pd.period_range("2024-05-15", periods=1, freq=unit)) == read([start])


def through_parquet(table, folder):
    pq.write_table(table, folder / "rows.parquet")
    return Source(folder / "rows.parquet", "rows").whole().columns["c"]


@pytest.mark.parametrize("unit", ["Y", "Q", "M", "W", "D", "h", "min"])
def test_a_period_in_parquet_is_what_it_was_in_pandas(unit, tmp_path):
    periods = pd.Series(pd.PeriodIndex(["2024-05-15 13:45", "1961-01-02 00:00"], freq=unit))
    assert read(through_parquet(pa.table(periods.to_frame("c")), tmp_path)) == read(periods)


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+02:00", "Asia/Kathmandu"])
def test_arrow_and_parquet_may_have_any_offset_for_a_zone(zone, tmp_path):
    encoder, table = learnt({"c": pd.Series(INSTANTS)}), pa.table({"c": pa.array(INSTANTS, pa.timestamp("s", zone))})
    assert parsed(encoder, table).tolist() == WALL_CLOCK
    assert parsed(encoder, {"c": through_parquet(table, tmp_path)}).tolist() == WALL_CLOCK


def test_an_extension_type_is_what_it_stores_and_a_type_that_cannot_be_read_is_one_message(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS)
    cells = through_parquet(pa.table({"c": tensors}), tmp_path)
    assert np.array_equal(parsed(learnt({"c": cells}), {"c": cells})["data"], VECTORS.astype(np.float32))
    with pytest.raises(InputError, match="Cast it"):
        as_table(pa.table({"c": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}))


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (pa.array([Decimal("1.25"), None, Decimal(3)], pa.decimal256(76, 38)), "number", [1.25, np.nan, 3]),
        (pa.array(["1.25", None, "3"], pa.string_view()), "number", [1.25, np.nan, 3]),
        (pa.array([7, None, 3]).dictionary_encode(), "category", ["7", "", "3"]),
    ],
)
def test_an_arrow_column_means_the_same_in_arrow_and_in_pandas(cells, kind, values):
    table = pa.table({"c": cells})
    for data in (table, table.to_batches()[0], table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)):
        encoder = learnt(data)
        assert encoder.kinds["c"] == kind
        np.testing.assert_equal(parsed(encoder, data).tolist(), values)


def test_a_zone_that_cannot_be_placed_is_pointed_out():
    with pytest.warns(DriftsieveWarning, match="learnt times had no zone"):
        assert parsed(learnt({"t": ["2024-01-01"]}), {"t": ["1970-01-01 01:00+05:00"]}).tolist() == [3600]
    with pytest.warns(DriftsieveWarning, match="zone is not known"):
        assert parsed(learnt({"t": IN_ZONES["iso"]}), {"t": ["1970-01-01 01:00 XYZ"]}).tolist() == [3600]
    assert parsed(learnt({"t": ["10:00+02:00"]}), {"t": ["23:00Z", "09:00"]}).tolist() == [3600, 9 * 3600]


def test_columns_may_have_names_that_are_not_strings():
    x = np.random.default_rng(0).normal(size=(80, 3))
    for names in ([2, 0, 1], [1.5, None, (1, 2)], pd.MultiIndex.from_product([["a"], [1, 2, 3]])):
        frame = pd.DataFrame(x, columns=names)
        model = StreamClassifier(column_types={frame.columns[0]: "number"}).fit(frame, x[:, 0] > 0)
        assert np.array_equal(model.predict_proba(frame.iloc[:, [1, 2, 0]]), model.predict_proba(frame))
    model = StreamClassifier().fit(frame := pd.DataFrame(x), x[:, 0] > 0)
    assert np.array_equal(model.predict_proba(frame[[2, 0, 1]]), model.predict_proba(x))


VECTORS = np.random.default_rng(0).normal(size=(40, 5)).round(3)


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([*VECTORS, None]),
        pd.Series([*VECTORS.tolist(), np.nan]),
        pd.Series([*VECTORS.tolist(), None], dtype=pd.ArrowDtype(pa.list_(pa.float32()))),
        pl.Series([*VECTORS.tolist(), []]),
        pl.Series([*VECTORS.tolist(), None], dtype=pl.Array(pl.Float32, 5)),
        [*map(str, VECTORS.tolist()), ""],
        [*map(str, VECTORS), "NA"],
    ],
)
def test_a_list_of_numbers_is_a_vector(cells):
    values = parsed(learnt({"v": cells}), {"v": cells})["data"]
    assert np.array_equal(values[:-1], VECTORS.astype(np.float32)) and np.isnan(values[-1]).all()


def test_a_vector_of_another_length_is_refused_and_ragged_lists_are_named():
    with pytest.raises(InputError, match="not a list of 5 numbers"):
        parsed(learnt({"v": list(VECTORS)}), {"v": [[1.0, 2.0]]})
    with pytest.warns(DriftsieveWarning, match='"v" holds .* left out'):
        StreamClassifier().fit({"v": [[1] * (1 + row % 3) for row in range(30)], "x": AMOUNTS[:30]}, [0, 1] * 15)


@pytest.mark.parametrize("width", [6, 80])
def test_vectors_and_times_of_day_are_learnt_and_exported(width, tmp_path):
    rng = np.random.default_rng(0)
    side, minutes = rng.integers(2, size=300), rng.integers(1440, size=300)
    vectors, is_night = side[:, None] + rng.normal(0, 0.3, (300, width)), (minutes < 240) | (minutes > 1200)
    frame = pl.DataFrame({"v": vectors, "at": [f"{at // 60}:{at % 60:02}" for at in minutes]})
    assert StreamClassifier().fit(frame[:200, ["v"]], side[:200]).score(vectors[200:], side[200:]) == 1
    model = StreamClassifier().fit(frame[:200], (y := side + 2 * is_night)[:200])
    assert model.score(frame[200:], y[200:]) > 0.85
    model.export(tmp_path / "model.onnx", with_rows=True)
    inputs = {"v": vectors[200:].astype(np.float32), "at": minutes[200:] * 60.0}
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], inputs)[0]
    assert exported == pytest.approx(model.predict_proba(frame[200:]), abs=1e-4)

import re

import numpy as np
import polars as pl
import pytest
from support import same

from driftsieve.data.frames import as_table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder
from driftsieve.monitor import categories
from driftsieve.monitor.profile import KEPT_ROWS, Profile
from driftsieve.monitor.readings import Readings, read

DEPOTS = np.array([f"d{number}" for number in range(12)])


def day(number, rows=500):
    """The weather wanders and is warmer at noon, weekends are busier, and each depot lies in one region."""
    rng = np.random.default_rng(number)
    dawn, depot = rng.normal(rng.normal(50, 5), 4, rows), rng.integers(0, 12, rows)
    return pl.DataFrame(
        {
            "amount": rng.normal(50, 10, rows),
            "dawn": dawn,
            "noon": dawn + rng.normal(3, 1, rows),
            "queue": rng.normal(8 + 3 * (number % 7 >= 5), 1, rows),
            "returns": rng.poisson(0.1, rows).astype(float),
            "carrier": rng.choice(["ua", "dl", "aa"], rows, p=[0.6, 0.3, 0.1]),
            "depot": DEPOTS[depot],
            "region": np.array(["north", "south", "east", "west"])[depot % 4],
        }
    )


ENCODER = TableEncoder()
ENCODER.infer(as_table(day(0)), {}, MediaChoices())


def readings(frame):
    return read(ENCODER, ENCODER.parse(as_table(frame)))


def watched(days):
    profile = Profile()
    return profile, [profile.add(number, readings(day(number))) for number in range(days)]


@pytest.fixture(scope="module")
def month():
    return watched(30)


def test_weather_and_weekends_stop_raising_alerts(month):
    assert [alert["column"] for alert in month[1][5]] == ["queue"]  # the first Saturday
    assert not any(month[1][7:])


BREAKS = {
    "hundredfold": (pl.col("amount") * 100, "scale", r"amount: median [45],\d\d\d, was (49|50)"),
    "shifted": (pl.col("amount") + 10, "shift", r"amount: median (59|60)\.\d, was (49|50)"),
    "celsius": ((pl.col("dawn") - 32) / 1.8, "scale", r"dawn: median \d+\.\d+, was [45]\d"),
    "mostly zeros": (pl.col("returns") * 100, "shift", r"returns: typical size 1\d\d apart from zeros, was 1\.0"),
    "empty": (pl.lit(None, pl.Float64).alias("dawn"), "gaps", "dawn: 100% empty, was 0%"),
    "half empty": (pl.when(pl.int_range(500) < 250).then("carrier"), "gaps", "carrier: 50% empty, was 0%"),
    "stuck": (pl.lit(50.0).alias("amount"), "constant", "amount: every cell is 50, where 100% used to differ"),
    "one category": (pl.lit("ua").alias("carrier"), "constant", 'carrier: every cell is "ua"'),
    "new names": (pl.col("carrier") + "x", "unseen", r'carrier: 100% of cells hold unseen values \("uax", '),
    "another mix": (pl.col("carrier").replace({"ua": "aa", "aa": "ua"}), "mix", r'carrier: "(aa|ua)" is \d+% of cells'),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_names_its_column_and_says_what_changed_while_others_wander(month, name):
    change, kind, message = BREAKS[name]
    (alert,) = month[0].judge(readings(day(30).with_columns(change)))
    assert alert["kind"] == kind and re.match(message, alert["message"]), alert


def test_two_columns_that_move_together_are_seen_to_be_swapped(month):
    alerts = month[0].judge(readings(day(30).rename({"dawn": "noon", "noon": "dawn"})))
    assert {(alert["column"], alert["kind"]) for alert in alerts} == {("dawn", "swap"), ("noon", "swap")}


def test_a_reversal_within_sampling_error_is_no_swap_however_steady_the_first_blocks_were():
    def block(seed, lead):
        """Independent columns, whose means differ by exactly `lead`. Its standard error would be 0.1."""
        dawn, noon = np.random.default_rng(seed).normal(size=(2, 200))
        return readings(day(0, 200).with_columns(dawn=dawn, noon=np.sort(dawn)[noon.argsort()] + lead))

    profile = Profile()
    for number in range(5):  # the pieces of the first are dropped after four more
        profile.add(number, block(number, 0.12 + 0.001 * number))
    assert profile.judge(block(5, -0.12)) == []


def test_equally_common_codes_that_are_numbered_afresh_are_seen_by_the_rest_of_the_row(month):
    frame = day(30).with_columns(pl.col("depot").replace(list(DEPOTS), list(np.roll(DEPOTS, 1))))
    assert ("depot", "recoded") in [(alert["column"], alert["kind"]) for alert in month[0].judge(readings(frame))]
    assert month[0].judge(readings(frame), with_links=False) == []


def test_a_break_that_was_learnt_once_is_still_a_break_and_one_that_lasts_becomes_usual(month):
    profile, found = month[0].copy(), []
    for number, factor in enumerate([100, 1, 1, 100, 100, 100], 30):
        found.append(bool(profile.add(number, readings(day(number).with_columns(pl.col("amount") * factor)))))
    assert found == [True, False, False, True, False, False]
    assert profile.pictures["amount"]["step"] == 33


@pytest.mark.parametrize("rows", [1, 5, 30, 5000])
def test_an_ordinary_input_of_any_size_passes(month, rows):
    assert not any(month[0].judge(readings(day(number, rows))) for number in range(30, 37))


def test_values_that_follow_the_calendar_pass_but_a_sorted_file_hides_no_break():
    def calendar(number):
        return day(number).with_columns(carrier=pl.Series((number * 500 + np.arange(500)) // 600 % 4).cast(str))

    dated, sorted_files = Profile(), Profile()
    for number in range(12):
        dated.add(number, readings(calendar(number)))
        sorted_files.add(number, readings(day(number).sort("carrier")))
    assert not any(dated.judge(readings(calendar(number))) for number in range(12, 20))
    stuck = sorted_files.judge(readings(day(12).with_columns(carrier=pl.lit("ua"))))
    assert [(alert["column"], alert["kind"]) for alert in stuck] == [("carrier", "constant")]


def test_one_batch_is_enough_to_see_a_gross_break():
    profile = watched(1)[0]
    assert [alert["column"] for alert in profile.judge(readings(day(0).with_columns(pl.col("amount") / 100)))] == [
        "amount"
    ]


def test_judging_and_copies_change_nothing_and_a_restored_profile_goes_on_alike(month):
    profile, before, restored = month[0], month[0].state(), Profile()
    broken = readings(day(30).with_columns(pl.col("carrier") + "x", pl.col("amount") * 9))
    restored.restore(before)
    assert profile.judge(broken) and (twin := profile.copy()).add(30, broken) == restored.add(30, broken)
    assert same(profile.state(), before) and same(twin.state(), restored.state())


def test_gaps_are_counted_exactly_in_batches_of_any_size():
    profile = Profile()
    for rows in (3, 70, 4000):
        every_third = pl.int_range(rows) % 3 > 0
        profile.add(1, readings(day(1, rows).with_columns(pl.when(every_third).then(pl.col("amount", "carrier")))))
    assert profile.counted == 4073 and profile.gaps == {"amount": 1 + 24 + 1334, "carrier": 1 + 24 + 1334}


def test_ever_new_values_keep_the_profile_bounded(monkeypatch):
    monkeypatch.setattr(categories, "KNOWN_VALUES", 900)
    profile = Profile()
    for number in range(40):
        profile.add(number, readings(day(0, 200).with_columns(depot=pl.format(f"{number}-{{}}", pl.int_range(200)))))
    assert max(map(len, profile.categories.seen)) <= 300 and len(profile.latest) == KEPT_ROWS[1]
    assert len(profile.numbers.past) == 15 and len(profile.numbers.past.moves) == 30


def test_a_rare_flag_may_come_and_go_but_a_constant_may_not_change():
    def flags(ones, fee=5.0):
        numbers = np.array([np.arange(500) < ones, np.full(500, fee)], float)
        return Readings(numbers, np.zeros((0, 500), object), ["flag", "fee"], ["number"] * 2, [])

    profile = Profile()
    for number in range(1, 9):
        profile.add(number, flags(28)[np.random.default_rng(number).permutation(500)])
    assert profile.judge(flags(22)) == []
    assert [alert["column"] for alert in profile.judge(flags(28, fee=5.1))] == ["fee"]


def test_a_column_that_comes_in_spells_may_rest_but_a_scattered_or_sorted_one_may_not():
    def rain(wet, order=lambda cells: cells):
        cells = np.where(np.arange(500) < wet, 1.0 + np.arange(500) % 3, 0.0)
        return Readings(order(cells)[None], np.zeros((0, 500), object), ["rain"], ["number"], [])

    def after(days, new, *order):
        profile = Profile()
        for number, wet in enumerate(days * 4):
            profile.add(number, rain(wet, *order))
        return [alert["kind"] for alert in profile.judge(new)]

    showers, dry, shuffled = [30, 120, 60], rain(0), np.random.default_rng(0).permutation
    assert after(showers, dry) == []
    assert after(showers, dry, shuffled) == ["constant"]
    assert after(showers, rain(500, np.ones_like)) == ["constant"]  # it has never rested at 1
    assert after([60] * 3, dry) == ["shift"]  # in sorted files the share of zeros is steady

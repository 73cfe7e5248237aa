"""An event has the days and the cause of what happened, and keeps them when things return to normal."""

import copy

import numpy as np
import polars as pl
import pytest
from support import flip

from driftsieve import StreamClassifier
from driftsieve.monitor.falls import baseline, worst_periods

pytestmark = pytest.mark.filterwarnings("ignore::driftsieve.DriftsieveWarning")


def day(number, fault=None, size=300):
    """Day 1 is 1 March 2024."""
    rng = np.random.default_rng(number)
    x = rng.normal(size=(size, 3))
    y = (x[:, 0] > 0) + (x[:, 1] > 0).astype(int)
    y = (y + 1) % 3 if fault == "swapped" else flip(y, 0.4 if fault == "noise" else 0.03, 3, number)
    amount = 50 * np.exp(x[:, 0] / 2) * (2.5 if fault == "inputs" else 1)
    times = np.datetime64("2024-02-29T00:00:00", "us") + np.timedelta64(number, "D")
    hours = np.sort(rng.integers(1, 24, size)).astype("timedelta64[h]")
    return pl.DataFrame({"amount": amount, "b": x[:, 1], "c": x[:, 2], "when": times + hours, "label": y})


def learnt(model, *frames):
    for frame in frames:
        model.partial_fit(frame.drop("label"), frame["label"])
    return model


def new_model():
    return StreamClassifier(options={"random_features": 16}, time="when", ignore=["when"])


def days_of(event):
    return event["time"][:10], event["until_time"][:10]


@pytest.fixture(scope="module")
def nine_days():
    return learnt(new_model(), *map(day, range(1, 10)))


@pytest.mark.parametrize(("fault", "length"), [("noise", 1), ("noise", 2), ("noise", 5), ("inputs", 1)])
def test_a_break_keeps_its_days_and_its_cause_after_the_recovery(nine_days, fault, length):
    model = copy.deepcopy(nine_days).set_params(gate=False)
    learnt(model, *(day(10 + later, fault) for later in range(length)))
    assert [(event["kind"], event["has_recovered"]) for event in model.drift_events_] == [(fault, False)]
    (event,) = learnt(model, *map(day, range(10 + length, 13 + length))).drift_events_
    assert (event["kind"], event["has_recovered"]) == (fault, True)
    assert days_of(event) == ("2024-03-10", f"2024-03-{9 + length}")
    assert event["inputs"] == [f"batch {10 + later}" for later in range(length)]


def test_a_held_day_has_its_own_date_name_and_agreement_and_keeps_them_when_it_is_forgotten(nine_days):
    model = learnt(copy.deepcopy(nine_days), day(10, "swapped"), day(11))
    (event,) = model.drift_events_
    assert (event["kind"], event["inputs"], days_of(event)) == ("held", ["batch 10"], ("2024-03-10",) * 2)
    broken = day(10, "swapped")
    agreement = (nine_days.predict(broken.drop("label")) == broken["label"].to_numpy()).mean()
    for state in ("held", "forgotten"):
        listed = {name: list(model.history()[name])[9] for name in ("state", "agreement", "from_time")}
        assert (listed["state"], listed["from_time"][:10]) == (state, "2024-03-10")
        assert listed["agreement"] == pytest.approx(agreement)
        if state == "held":
            model.forget(inputs=[10])


@pytest.mark.parametrize("fault", ["noise", "inputs"])
@pytest.mark.parametrize(("broken", "date"), [(29, "2024-03-29"), (30, "2024-03-30")])
def test_one_broken_day_is_found_within_a_timestep_of_several(fault, broken, date):
    days = pl.concat([day(number, fault if number == broken else None) for number in range(1, 41)])
    (event,) = learnt(new_model(), days).drift_events_
    assert (event["kind"], days_of(event), event["has_recovered"]) == (fault, (date, date), True)
    assert event["agreement"][1] < 0.7  # the day's, and not its timestep's


def test_a_day_of_bad_labels_is_not_blamed_on_a_column_that_only_that_day_shows_moving():
    broken = day(29, "noise").with_columns(pl.col("c") * 0.25)
    days = pl.concat([broken if number == 29 else day(number) for number in range(1, 41)])
    assert [event["kind"] for event in learnt(new_model(), days).drift_events_] == ["noise"]


def test_an_alert_on_the_day_after_does_not_take_the_blame_for_bad_labels(nine_days):
    harmless = day(11).with_columns(pl.col("c") + 1.5)
    events = learnt(copy.deepcopy(nine_days), day(10, "noise"), harmless).drift_events_
    assert [(event["kind"], event["step"], event["until"]) for event in events] == [
        ("noise", 10, 10),
        ("inputs", 11, 11),
    ]


def test_naming_the_commonest_label_is_a_new_relation_only_if_the_labels_contradict_the_model():
    guesses = np.repeat([0, 1], [800, 200])
    assert baseline(guesses, np.random.default_rng(0).permutation(guesses)) == 0.8
    assert baseline(guesses, 1 - guesses) == 0


def test_days_that_differ_only_by_chance_are_not_told_apart():
    rng = np.random.default_rng(0)
    periods = np.repeat(np.arange(20), 50)
    assert all(worst_periods(periods, rng.random(1000) < 0.7).all() for _ in range(100))


def test_an_alert_on_rare_categories_quotes_no_share_that_did_not_move():
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, 401) ** 0.5

    def codes(shares):
        return pl.DataFrame({"code": [f"c{code}" for code in rng.choice(400, 1000, p=shares / shares.sum())]})

    model = StreamClassifier(options={"random_features": 16}, column_types={"code": "category"})
    for _ in range(8):
        model.partial_fit(codes(weights), rng.integers(0, 2, 1000))
    (alert,) = model.check(codes(weights * np.where(np.arange(400) < 200, 1, 8)))["alerts"]
    assert alert["kind"] == "mix" and "used to be rare" in alert["message"]

"""Which sources get an event, and what their ratings claim."""

import numpy as np
import polars as pl
import pytest
from support import flip

from driftsieve import StreamClassifier

NAMES = np.array(["ann", "bo", "cy"])


def learnt(rates, broken=(), by_day=False, overlap=0.0, gate=None, sloppy=()):
    """Nine days from three sources, which are wrong at these rates. On `broken` days a column has lost its meaning."""
    model = StreamClassifier(gate=gate)
    for day in range(9):
        rng = np.random.default_rng(day)
        frame = pl.DataFrame({"amount": rng.normal(50, 10, 450), "age": rng.normal(40, 9, 450)})
        y = (frame["amount"] + frame["age"] + rng.normal(0, overlap, 450) > 90).to_numpy().astype(int)
        who = np.full(450, day % 3) if by_day else rng.integers(3, size=450)
        given = np.choose(who, [flip(y, rate, 2, 3 * day + place + 100) for place, rate in enumerate(rates)])
        if day in sloppy:
            given = flip(given, 0.35, 2, day + 200)
        if day in broken:
            frame = frame.with_columns(amount=0.0)
        model.partial_fit(frame, given, sources=NAMES[who])
    events = [event["message"] for event in model.drift_events_ if event["kind"] == "source"]
    return events, {own["source"]: own for own in model.status()["sources"]}


@pytest.mark.parametrize(("by_day", "gate"), [(False, None), (False, False), (True, False)])
def test_a_broken_column_is_not_blamed_on_flawless_sources(by_day, gate):
    events, rated = learnt([0, 0, 0], broken=(6, 7, 8), by_day=by_day, gate=gate)
    assert events == []
    assert min(own["accuracy"] for own in rated.values()) > 0.95


@pytest.mark.parametrize("broken", [(), (6, 7)])
def test_a_source_that_was_always_poor_gets_one_event(broken):
    (event,), rated = learnt([0, 0, 0.4], broken, gate=False)
    assert '"cy"' in event
    assert rated["cy"]["accuracy"] == pytest.approx(0.6, abs=0.05)


def test_a_day_on_which_all_sources_slip_is_blamed_on_none_and_keeps_their_order():
    (event,), rated = learnt([0.03, 0.04, 0.3], gate=False, sloppy=(8,))
    assert '"cy"' in event
    assert list(rated)[-1] == "cy"


@pytest.mark.parametrize(("overlap", "broken"), [(0, (4,)), (15, ())])
def test_equal_sources_get_intervals_that_overlap(overlap, broken):
    events, rated = learnt([0.2, 0.2, 0.2], broken, overlap=overlap, gate=False)
    lows, highs = np.transpose([own["accuracy_interval"] for own in rated.values()])
    assert events == []
    assert lows.max() < highs.min()

import numpy as np
import polars as pl
import pytest
from support import flip

from driftsieve import StreamClassifier

OPTIONS = {"sieve": {"random_features": 16, "buffer_size": 400}, "er": {"lr": 0.01, "width": 32, "buffer_size": 300}}


def events(method, steps, change=None, size=150):
    """The change begins at step 11."""
    model, rng = StreamClassifier(method, options=OPTIONS[method]), np.random.default_rng(0)
    for step in range(1, steps + 1):
        x, changed = rng.normal(size=(size, 4)), change if step > 10 else None
        y = (x[:, 0] > 0) + (x[:, 1 + (changed == "relation")] > 0).astype(int)
        x[:, 3] += 2 * (changed == "inputs")
        frame = pl.DataFrame(x, ["a", "b", "c", "d"]).with_columns(
            day=np.datetime64("2024-01-01") + np.full(size, step),
            shop=rng.choice(list("wxyz"), size, p=[0.9, 0.09, 0.009, 0.001]),
        )
        model.partial_fit(frame, flip(y, 0.35 if changed == "noise" else 0.1, 3, step))
    return model.drift_events_, model.noise_rate_


@pytest.mark.slow
def test_a_steady_stream_with_dates_and_rare_categories_has_no_events():
    assert events("sieve", 200, size=60)[0] == []


@pytest.mark.parametrize("method", OPTIONS)
@pytest.mark.parametrize("change", ["inputs", "relation", "noise"])
def test_a_change_is_one_event_of_its_kind(method, change):
    (event,), noise_rate = events(method, 20, change)
    assert event["kind"] == change and 11 <= event["step"] <= (16 if change == "noise" else 13)
    assert event["columns"] == ["d"] * (change == "inputs")
    assert (noise_rate > 0.27) == (change == "noise")


def test_small_batches_add_up_to_an_event():
    assert [event["kind"] for event in events("sieve", 25, "inputs", size=20)[0]] == ["inputs"]

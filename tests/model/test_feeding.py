from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import blobs, flip

from driftsieve import StreamClassifier
from driftsieve.model import intake, learning, update


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (intake, learning, update):
        monkeypatch.setattr(module, "BACKLOG_BATCH_SIZE", 3000)


@pytest.mark.parametrize(("rows", "steps"), [(8999, 9), (9000, 3 + 1 + 3), (13_500, 3 + 2 + 5)])
@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_the_middle_of_a_long_file_is_learnt_in_blocks_as_it_is_in_python(cli, rows, steps, form):
    x, y = blobs(rows)
    frame = pl.DataFrame(x.astype(float).round(3))
    getattr(frame.with_columns(label=y), f"write_{form}")("rows")
    cli("learn", "model", "rows", "--target", "label")
    stored, fitted = StreamClassifier.load("model"), StreamClassifier().fit(frame, y)
    assert stored.status()["steps"] == fitted.status()["steps"] == steps
    assert np.array_equal(stored.predict_proba(frame[:50]), fitted.predict_proba(frame[:50]))


@pytest.mark.parametrize("choice", [{"batch_size": 1000}, {"gate": True}])
def test_a_given_size_and_the_gate_keep_every_timestep(choice):
    assert StreamClassifier(**choice).fit(*blobs(9000)).status()["steps"] == 9


@pytest.mark.parametrize(("gate", "start"), [(False, 13_000), (None, 12_000)])  # by default it takes three timesteps
def test_a_change_near_the_end_of_a_backlog_is_followed(gate, start):
    x, y = blobs(15_000)
    y[start:] = (y[start:] + 1) % 3
    later, truth = blobs(500, seed=1)
    assert StreamClassifier(gate=gate).fit(x, flip(y, 0.2)).score(later, (truth + 1) % 3) > 0.9


def test_a_bad_line_that_is_read_ahead_is_named_and_nothing_is_stored(cli):
    lines = ["size,label", *(f"{row % 7},{row % 2}" for row in range(12_000))]
    lines[10_000] += ",extra"
    Path("rows.csv").write_text("\n".join(lines))
    assert "line 10001" in cli("learn", "model", "rows.csv", "--target", "label", expect=2).err
    assert not list(Path().glob("model/commit*"))

"""Models that were stored with other experts than today's."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
from model.recorded import table
from store.saved_models import rows_for, unpacked

from driftsieve import StreamClassifier

OLD = {"ridge", "neighbours", "forest"}


def votes(model):
    mixture, totals = model.learner_.driver.method.mixture, {}
    for name, weight in zip(mixture.names, mixture.weights, strict=True):
        totals[name.partition("/")[0]] = totals.get(name.partition("/")[0], 0) + weight
    return totals


def test_it_predicts_as_before_with_its_old_experts_even_after_being_saved_again(tmp_path):
    x, before = rows_for("sieve", 2)[0], np.load(unpacked(1, tmp_path) / "sieve.npy")
    StreamClassifier.load(tmp_path / "sieve").save(tmp_path / "again")
    for model in map(StreamClassifier.load, (tmp_path / "sieve", tmp_path / "again")):
        assert model.predict_proba(x) == pytest.approx(before, abs=1e-6) and votes(model).keys() == OLD


def test_it_gains_the_new_experts_as_it_learns_and_they_earn_a_vote(tmp_path):
    model = StreamClassifier.load(unpacked(1, tmp_path, "continued") / "sieve")
    assert votes(model).keys() == OLD
    model.partial_fit(*table(4)[::2]).save(tmp_path / "sieve")
    model = StreamClassifier.load(tmp_path / "sieve")
    assert votes(model).keys() == OLD | {"boosted", "rates"} and votes(model)["boosted"] == 0
    for day in (5, 6):
        model.partial_fit(*table(day)[::2])
    assert votes(model)["boosted"] > 0.02


def test_a_model_of_format_2_keeps_its_hashed_expert_until_that_has_no_weight(tmp_path):
    model = StreamClassifier.load(unpacked(2, tmp_path, "continued") / "sieve").partial_fit(*table(4)[::2])
    assert votes(model)["hashed"] > 0.02
    for day in [5, 6, 7] * 3:  # the labels no longer mean what it learnt
        frame, truth, _ = table(day)
        model.partial_fit(frame, np.where(frame["weight"] > 0.5, truth, (truth + 1) % 3))
    assert "hashed" not in votes(model) and not model.learner_.driver.method.experts["hashed"].singles.weights.size


def test_a_model_of_format_2_is_exported_with_the_opinions_that_it_was_stored_with(tmp_path):
    model, frame = StreamClassifier.load(unpacked(2, tmp_path, "continued") / "sieve"), table(4)[0]
    model.export(tmp_path / "model.onnx", with_rows=True)
    cells = frame.with_columns(pl.col("day").dt.epoch("s").cast(pl.Float64), pl.col("member").cast(pl.String))
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    scores, _ = session.run(None, {name: cells[name].to_numpy() for name in cells.columns})
    assert votes(model)["hashed"] > 0.02 and scores == pytest.approx(model.predict_proba(frame), abs=1e-4)

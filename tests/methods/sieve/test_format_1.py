"""A model that was stored before the boosted and hashed experts existed."""

import numpy as np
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
    assert votes(model).keys() == OLD | {"boosted", "hashed", "rates"} and votes(model)["boosted"] == 0
    for day in (5, 6):
        model.partial_fit(*table(day)[::2])
    assert votes(model)["boosted"] > 0.02

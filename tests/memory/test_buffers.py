import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import batch

from driftsieve.core.arrays import one_hot
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.space import Space
from driftsieve.memory.buffer import Window
from driftsieve.memory.features import RandomFeatures
from driftsieve.memory.reservoir import Reservoir
from driftsieve.memory.sums import RidgeSums


def test_a_reservoir_holds_early_and_late_rows_equally_often():
    rows, held = batch(20), np.zeros(20)
    for seed in range(1500):
        reservoir, rng = Reservoir(5), np.random.default_rng(seed)
        reservoir.offer(rows[:7], rng)
        reservoir.offer(rows[7:], rng)
        held[reservoir.ids] += 1
    assert held / 1500 == pytest.approx(0.25, abs=0.04)


@given(st.integers(1, 12), st.lists(st.integers(1, 20), min_size=1, max_size=6))
def test_buffers_stay_bounded_and_keep_rows_with_their_notes(capacity, sizes):
    rows, window, reservoir = batch(sum(sizes)), Window(capacity), Reservoir(capacity)
    for stop, size in zip(np.cumsum(sizes), sizes, strict=True):
        part = rows[stop - size : stop]
        window.push(part, double=2 * part.ids)
        reservoir.offer(part, np.random.default_rng(stop), double=2 * part.ids)
    assert window.ids.tolist() == rows.ids[-capacity:].tolist()
    assert len(set(reservoir.ids)) == min(capacity, len(rows))
    for buffer in (window, reservoir):
        assert np.array_equal(buffer.x, rows.x[buffer.ids]) and np.array_equal(buffer.notes["double"], 2 * buffer.ids)


def summed(rows, half_life=np.inf, parts=1):
    sums = RidgeSums(half_life)
    sums.resize(3, 6, 0)
    for part in np.array_split(np.arange(len(rows)), parts):
        sums.add(rows.x[part], rows.y[part], rows.ids[part])
    return sums


def test_sums_solve_weighted_ridge_regression_however_the_rows_are_cut():
    rows = batch(90)
    weighted = rows.x.T * 0.5 ** ((89 - rows.ids) / 30)
    expected = np.linalg.solve(weighted @ rows.x + 2 * np.eye(6), weighted @ one_hot(rows.y, 3))
    sums = summed(rows, half_life=30, parts=7)
    assert sums.factor(2).solve(sums.noisy) == pytest.approx(expected, abs=1e-5)


def test_leave_one_out_scores_equal_a_fit_without_the_row():
    rows = batch(30)
    sums, without = summed(rows), summed(rows[1:])
    fitted = rows.x @ sums.factor(1).solve(sums.noisy)
    left_out = sums.leave_one_out(sums.factor(1), fitted, rows.x, rows.y, rows.ids)
    assert left_out[0] == pytest.approx(rows.x[0] @ without.factor(1).solve(without.noisy), abs=1e-4)


def test_a_revision_replaces_labels_exactly():
    rows = batch(50)
    wrong = Batch(rows.x, np.where(rows.ids < 10, (rows.y + 1) % 3, rows.y), rows.ids)
    sums = summed(wrong, half_life=20, parts=3)
    sums.revise(rows.x[:10], Revision(rows[:10], wrong.y[:10], np.zeros(10, bool)))
    assert sums.targets(np.eye(3)) == pytest.approx(summed(rows, half_life=20).noisy)


def test_an_appended_input_leaves_the_features_of_earlier_rows_as_they_were():
    features, x = RandomFeatures(16, seed=0), batch(5).x
    features.grow(3, Space.of("table", 6))
    before = features(x)
    features.grow(3, Space.of("table", 8))
    assert np.delete(features(np.pad(x, ((0, 0), (0, 2)))), [7, 8], axis=1) == pytest.approx(before)

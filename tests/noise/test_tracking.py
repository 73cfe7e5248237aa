import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from support import blobs, flip, same

from driftsieve import StreamClassifier
from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.noise.estimate import assess_noise
from driftsieve.noise.tracker import NoiseTracker, change_point

TABLE = Space.of("table", 1)


def symmetric(rate, n_classes):
    return np.eye(n_classes) * (1 - rate) + (1 - np.eye(n_classes)) * rate / (n_classes - 1)


def drawn(n, n_classes, sharpness, seed=0, prior=0.0):
    """The true chances of each row's class, and a class drawn from them."""
    rng = np.random.default_rng(seed)
    chances = softmax(sharpness * rng.normal(size=(n, n_classes)) + prior, axis=1)
    return chances, (rng.random(n)[:, None] > chances.cumsum(1)[:, :-1]).sum(1)


def tracked(rates, tracker=None, start=0):
    """After a thousand rows at each rate of noise."""
    tracker = tracker or NoiseTracker()
    tracker.grow(3, TABLE)
    for step, rate in enumerate(rates, start):
        chances, truth = drawn(1000, 3, 8, step)
        rows = Batch(np.zeros((1000, 0)), flip(truth, rate, 3, step), 1000 * step + np.arange(1000))
        tracker.see(rows, chances @ symmetric(rate, 3))
        tracker.refit()
    return tracker


@pytest.mark.parametrize("n_classes", [2, 5, 30])
@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_overlap_among_classes_of_unequal_size_is_not_called_noise(n_classes, rate):
    chances, truth = drawn(5000, n_classes, 1.4 if n_classes == 2 else 2, prior=-np.log1p(np.arange(n_classes)))
    assert (chances.argmax(1) != truth).mean() > 0.2
    noise = assess_noise(chances @ symmetric(rate, n_classes), flip(truth, rate, n_classes))
    assert noise.rate == pytest.approx(rate, abs=0.06) and noise.low <= rate <= noise.high
    assert not noise.is_clear


def test_a_lean_that_is_strongest_on_middling_rows_is_noise_only_where_no_cause_is_missing():
    chances, truth = drawn(5000, 4, 3)
    slips = 0.9 * (1 - chances[:, 0]) ** 0.5  # of a row of class 0 to the label 1
    given = np.where((truth == 0) & (np.random.default_rng(1).random(5000) < slips), 1, truth)
    shares = chances + (chances[:, 0] * slips)[:, None] * [-1, 1, 0, 0]
    on_table, on_texts = (assess_noise(shares, given, is_table).transition[0] for is_table in (True, False))
    assert on_table[1] == pytest.approx(on_table[2]) and on_texts[1] > on_texts[2] + 0.05


def test_two_of_many_classes_that_cannot_be_told_apart_are_no_one_way_noise():
    rng = np.random.default_rng(0)
    second = 0.48 / (1 + np.exp(-4 * rng.normal(size=6000)))
    chances = np.column_stack([1 - second, second, np.zeros((6000, 2))])
    chances[4000:] = np.eye(4)[rng.integers(2, 4, 2000)]
    truth = (rng.random((6000, 1)) > chances.cumsum(1)).sum(1)
    scores = chances + rng.normal(0, 0.05, chances.shape)
    assert assess_noise(scores, truth).transition.diagonal().min() > 0.95


def test_a_cause_that_is_not_observed_is_not_taken_for_one_sided_noise():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4000, 6))
    status = StreamClassifier().fit(x, x[:, 0] + x[:, 1] + rng.normal(size=4000) > 2.1).status()
    assert status["noise_interval"][0] == 0 and np.diag(status["noise_matrix"]).min() > 0.97


def test_the_estimate_follows_a_jump_at_once_and_remembers_the_mean_of_the_stream():
    tracker = tracked([0.05] * 4)
    assert tracker.since == 0 and tracker.estimate.rate == pytest.approx(0.05, abs=0.02)
    tracked([0.35], tracker, 4)
    assert tracker.since == pytest.approx(4000, abs=100) and tracker.estimate.low < 0.35 < tracker.estimate.high
    tracked([0.35] * 2, tracker, 5)
    assert tracker.estimate.rate == pytest.approx(0.35, abs=0.06)
    assert tracker.overall == pytest.approx(symmetric((4 * 0.05 + 3 * 0.35) / 7, 3), abs=0.03)


def test_a_spell_of_harder_rows_sets_no_rows_aside():
    tracker = tracked([0.0] * 4)
    chances, truth = drawn(1000, 3, 2.5, 9)
    tracker.see(Batch(np.zeros((1000, 0)), truth, 4000 + np.arange(1000)), chances)
    assert change_point(tracker.recent.notes["scores"].argmax(1), tracker.recent.y) > 0
    assert tracker.since == 0


def test_a_turn_to_a_harder_class_is_no_jump():
    guesses = np.repeat([0, 1], 2000)
    wrong = np.random.default_rng(0).random(4000) < np.where(guesses, 0.4, 0.05)
    assert change_point(guesses, np.where(wrong, 2, guesses)) == 0
    assert change_point(0 * guesses, 2 * wrong) == pytest.approx(2000, abs=50)


def test_a_new_class_starts_without_noise_and_a_restored_tracker_goes_on_in_the_same_way():
    tracker, restored = tracked([0.05, 0.05, 0.3]), NoiseTracker()
    restored.restore(tracker.state())
    assert same(tracked([0.3], tracker, 3).state(), tracked([0.3], restored, 3).state())
    tracker.grow(4, TABLE)
    assert tracker.transition[3].tolist() == [0, 0, 0, 1] and tracker.transition[:3].sum(1) == pytest.approx(1)


def test_a_class_that_came_late_does_not_hide_the_noise_of_the_rows_before_it():
    model = StreamClassifier()
    for day, n_classes in enumerate([2, 2, 3]):
        x, y = blobs(300, range(n_classes), seed=day)
        model.partial_fit(x, flip(y, 0.2, n_classes, day))
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.06)


def test_too_few_rows_a_class_give_no_estimate():
    chances, truth = drawn(200, 30, 8)
    noise = assess_noise(chances, flip(truth, 0.3, 30))
    assert (noise.low, noise.high) == (0, 1) and np.array_equal(noise.transition, np.eye(30))


def test_classes_with_too_few_rows_are_named():
    y = np.r_[np.arange(40) % 2, 2, 3]
    x = 3 * np.eye(4)[y] + np.random.default_rng(0).normal(0, 0.5, (42, 4))
    warnings = StreamClassifier().fit(x, np.array(["ant", "bee", "cat", "dog"])[y]).status()["warnings"]
    (few,) = (warning for warning in warnings if "Too few rows" in warning)
    assert [name in few for name in ("ant", "bee", "cat", "dog")] == [False, False, True, True]


@pytest.mark.slow
def test_thirty_overlapping_kinds_of_crime_are_not_called_noisy(data):
    frame = pl.read_csv(data / "chicago_crime" / "chicago_crime.csv.gz", n_rows=11_000, infer_schema_length=None)
    x, y = frame.drop("label"), frame["label"]
    assert StreamClassifier().fit(x[:3000], y[:3000]).noise_rate_ < 0.06
    model = StreamClassifier().fit(x[:10_000], y[:10_000])
    status = model.status()
    assert status["noise_rate"] < 0.03 and not status["noise_is_clear"]
    assert status["clean_accuracy"] == pytest.approx(model.score(x[10_000:], y[10_000:]), abs=0.05)
    assert "noise" not in [event["kind"] for event in status["drift_events"]]

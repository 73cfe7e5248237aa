"""The judgement of batches, apart from the history that keeps the held ones."""

import numpy as np
import polars as pl
import pytest
from support import blobs, flip, same

from driftsieve import StreamClassifier
from driftsieve.assessment.faults import BROKEN_SKILL, label_fault
from driftsieve.data.frames import as_table
from driftsieve.model.screening import Screen, Verdict
from driftsieve.noise.skill import Skill


def encoded(learner, x):
    cells = learner.parse(as_table(x))
    return learner.encode(cells).x, learner.readings(cells)


class Screened:
    """A model that learns what a screen of its own lets through."""

    def __init__(self, method="sieve"):
        self.model = StreamClassifier(method)
        self.screen = Screen()
        self.waiting = []
        self.is_fitted = False

    def judge(self, x, y, decided=None):
        learner = self.model.learner_.copy()
        learner.classes.extend(y.tolist(), False)
        return self.screen.judge(learner, *encoded(learner, x), learner.classes.find(y.tolist()), decided)

    def offer(self, x, y):
        """Returns "learn", "hold" or "release"."""
        self.verdict = self.judge(x, y) if self.is_fitted else Verdict()
        if self.verdict.abandon:
            self.waiting = []
        self.waiting.append((x, y))
        if self.verdict.hold:
            return "hold"
        assert self.verdict.release == (len(self.waiting) > 1)
        for batch in self.waiting:
            if self.verdict.release:
                self.judge(*batch, Verdict())
            self.model.partial_fit(*batch, force=True)
        self.waiting = []
        self.is_fitted = True
        return "release" if self.verdict.release else "learn"


def day(seed, fault=None, rows=300):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({"amount": rng.uniform(10, 90, rows), "age": rng.normal(40, 9, rows)})
    y = (frame["amount"] > 50).to_numpy().astype(int)
    labels = {
        "swapped": 1 - y,
        "random": rng.permutation(y),
        "constant": 0 * y,
        "other rule": (frame["age"] > 40).to_numpy().astype(int),
        "noisier": flip(y, 0.41, 2, seed),
    }
    columns = {"cents": pl.col("amount") * 100, "cents aside": pl.col("age") * 100, "empty": pl.col("amount") * np.nan}
    return frame.with_columns(columns.get(fault, [])), labels.get(fault, y)


def run(faults, rows=300, method="sieve"):
    """After one good day."""
    stream = Screened(method)
    stream.offer(*day(0))
    return stream, [stream.offer(*day(seed, fault, rows)) for seed, fault in enumerate(faults, 1)]


@pytest.mark.parametrize("fault", ["swapped", "random", "constant", "other rule", "cents", "cents aside", "empty"])
def test_two_broken_days_are_held_and_given_up_when_the_feed_is_mended(fault):
    stream, verdicts = run([fault, fault, None])
    assert verdicts == ["hold", "hold", "learn"]
    assert stream.verdict.abandon
    assert stream.model.score(*day(9)) > 0.97


@pytest.mark.parametrize("fault", ["swapped", "other rule", "noisier", "cents"])
@pytest.mark.parametrize("lasting", [0, 12])
def test_a_real_change_is_followed_on_its_third_day_and_a_return_is_never_held(fault, lasting):
    _, verdicts = run([None] + [fault] * (3 + lasting) + [None] * 4)
    assert verdicts == ["learn", "hold", "hold", "release"] + ["learn"] * (lasting + 4)


@pytest.mark.parametrize("fault", ["swapped", "cents"])
def test_a_fault_that_was_mended_is_held_when_it_comes_again(fault):
    _, verdicts = run([fault] * 3 + [None] * 8 + [fault])
    assert verdicts[-1] == "hold"


def test_random_days_never_confirm_each_other_and_are_not_released_with_a_real_change():
    stream, verdicts = run(["random"] * 5 + ["other rule"] * 3, rows=500)
    assert verdicts == ["hold"] * 7 + ["release"]
    assert stream.model.status()["rows"] == 300 + 3 * 500


@pytest.mark.parametrize("rows", [1, 10])
def test_small_batches_are_judged_together(rows):
    good = [None] * (30 // rows)
    stream, verdicts = run(good + ["swapped"] * (70 // rows), rows)
    assert "hold" not in verdicts[: len(good)]
    assert verdicts.count("hold") * rows >= 35
    assert stream.model.score(*day(999)) > 0.9


def test_a_sensor_whose_median_jumps_while_its_range_stays_has_no_other_unit():
    stream, _ = run([None])
    x, y = day(5)
    mostly_low = x["age"] * np.where(np.arange(300) % 7, 0.01, 1)
    assert stream.offer(x.with_columns(age=mostly_low), y) == "learn"


def test_a_column_that_fades_has_no_other_unit():
    stream, _ = run([None] * 6)
    for number in (1, 2, 3):
        x, y = day(10 + number)
        assert stream.offer(x.with_columns(age=x["age"] / 4**number), y) == "learn"


def test_a_sudden_drift_that_the_model_still_follows_a_little_is_learnt_at_once():
    stream, _ = run([None], rows=2000)
    x, _ = day(5, rows=2000)
    y = (x["amount"] - 50) / 23 + 4 * (x["age"] - 40) / 9 > 0
    assert stream.offer(x, y.to_numpy().astype(int)) == "learn"


def test_a_run_of_one_class_passes_although_some_of_its_labels_are_wrong():
    x, y = blobs(9000, range(6), width=6)
    given = flip(y, 0.3, 6)
    stream = Screened()
    stream.offer(x[:3000], given[:3000])
    assert stream.offer(x[3000:][y[3000:] == 2], given[3000:][y[3000:] == 2]) == "learn"


@pytest.mark.parametrize(("guessed", "is_held"), [(0.75, False), (0.3, True)])
def test_a_noisy_run_of_one_class_passes_if_the_model_recognises_most_of_its_rows(guessed, is_held):
    scores = 0.1 + 0.6 * np.eye(4)[(np.random.default_rng(1).random(500) > guessed).astype(int)]
    labels = flip(np.zeros(500, int), 0.2, 4)
    fault = label_fault(scores, labels, Skill.of(scores, labels), 1.0, BROKEN_SKILL, np.full(4, 0.25), "abcd")
    assert (fault is not None) == is_held


def test_a_weak_model_of_one_days_quirks_does_not_hold_the_days_after_it():
    stream = Screened()
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1000, 6))
        assert stream.offer(x, (x[:, seed] + rng.normal(0, 1.8, 1000) > 0).astype(int)) == "learn"


def test_a_weak_model_of_uneven_classes_holds_labels_that_were_drawn_at_random():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 4))
    y = (x[:, 0] + rng.normal(0, 6, 4000) > 9).astype(int)
    stream = Screened()
    stream.offer(x[:2000], y[:2000])
    assert stream.offer(x[2000:3000], rng.integers(2, size=1000)) == "hold"
    assert stream.offer(x[3000:], y[3000:]) == "learn"


def test_a_network_is_screened_too():
    assert run([None, "swapped", None], method="er")[1] == ["learn", "hold", "learn"]


def test_two_of_many_classes_swapped_are_named_and_new_or_sorted_classes_pass():
    x, y = blobs(3000, range(7), width=7)
    stream = Screened()
    stream.offer(x[:1200][y[:1200] < 6], y[:1200][y[:1200] < 6])
    assert stream.offer(x[1200:1500], np.where(y < 2, 1 - y, y)[1200:1500]) == "hold"
    assert '"0"' in stream.verdict.hold and '"1"' in stream.verdict.hold
    assert [stream.offer(x[1500:][y[1500:] == own], y[1500:][y[1500:] == own]) for own in (6, 2, 3)] == ["learn"] * 3


def test_judging_leaves_the_model_as_it_was_and_a_restored_screen_goes_on_in_the_same_way():
    stream, _ = run([None, "other rule", "other rule"])
    restored = Screen()
    restored.restore(stream.screen.state())
    learner = stream.model.learner_
    before = learner.state()
    x, y = day(7, "other rule")
    for screen in (stream.screen, restored):
        assert screen.judge(learner, *encoded(learner, x), learner.classes.find(y.tolist())).release
        screen.judge(learner, *encoded(learner, x), learner.classes.find(y.tolist()), Verdict())
    assert same(restored.state(), stream.screen.state())
    assert same(learner.state(), before)

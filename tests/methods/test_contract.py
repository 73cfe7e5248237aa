"""What every registered method must do."""

import dataclasses
import random

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from support import METHODS, blobs, driver, flip, same

from driftsieve import InputError
from driftsieve.core.batch import Batch, Revision
from driftsieve.core.space import Space
from driftsieve.methods.driver import configure
from driftsieve.store.commit import read_commit, write_commit

pytestmark = pytest.mark.parametrize("method", METHODS)


def feed(run, steps, n=50, classes=(0, 1, 2), noise=0.2):
    for step in steps:
        x, y = blobs(n, classes, seed=step)
        run.learn(x, flip(y, noise, len(classes), step) if noise else y)
    return run


def accuracy(run, classes=(0, 1, 2)):
    x, y = blobs(300, classes, seed=99)
    return (run.method.scores(x).argmax(1) == y).mean()


@pytest.mark.slow
def test_it_learns_separated_classes_through_noise_and_gives_probabilities(method):
    # ContinualCRUST trains on its medoids alone, wrong labels among them, and would memorise those at the raised rate.
    rate = None if method == "continual-crust" else 0.03
    run = feed(driver(method, **({} if method == "sieve" else {"epochs": 6, "lr": rate})), range(5), n=100)
    scores = run.method.scores(blobs(20)[0])
    assert scores.shape == (20, 3) and (scores >= 0).all() and scores.sum(1) == pytest.approx(1)
    assert accuracy(run) >= 0.9


def test_a_run_resumed_from_disk_equals_an_unbroken_one(method, tmp_path):
    unbroken = feed(driver(method), range(2))
    write_commit(tmp_path, unbroken.state())
    resumed = driver(method)
    resumed.restore(read_commit(tmp_path))
    assert same(feed(resumed, (2, 3)).state(), feed(unbroken, (2, 3)).state())


@pytest.mark.slow
def test_it_grows_classes_and_features(method):
    run = driver(method, 2, Space.of("table", 2), **({} if method == "sieve" else {"epochs": 6, "lr": 0.03}))
    x, y = blobs(80, (0, 1))
    run.learn(x[:, :2], y)
    run.context.n_classes, run.context.space = 4, Space.of("table", 6)
    assert accuracy(feed(run, range(1, 5), 100, (0, 1, 2, 3), noise=0), (2, 3)) >= 0.85


def test_it_stays_within_its_buffer(method):
    run = feed(driver(method, buffer_size=20), range(4))
    assert len(run.method.stored()) <= (200 if method == "joint" else 20)


def test_it_survives_batches_of_one_row_and_of_one_class(method):
    run = feed(driver(method, 1), range(2), n=1, classes=(0,), noise=0)
    run.context.n_classes = 3
    feed(feed(feed(run, [2], classes=(1,), noise=0), [3]), [4], n=1)
    assert np.isfinite(run.method.scores(blobs(5)[0])).all()


def test_scoring_changes_nothing_and_a_row_is_scored_alone(method):
    run, x = feed(driver(method), range(2)), blobs(40, seed=7, spread=2)[0]
    before, together = run.state(), run.method.scores(x)
    assert run.method.scores(x[::-1].copy())[::-1] == pytest.approx(together, abs=1e-5)
    assert run.method.scores(x[3:4]) == pytest.approx(together[3:4], abs=1e-5)
    assert same(run.state(), before)


def test_it_leaves_global_generators_alone_and_follows_its_seed(method):
    def generators():
        return [random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()]  # noqa: NPY002

    before = generators()
    first, other = (feed(driver(method, seed=seed), range(2)).state() for seed in (0, 1))
    assert generators() == before
    assert not same(first, other)


def test_reviewed_labels_reach_its_buffer_and_its_scores(method):
    run, (x, y) = driver(method), blobs(60)
    wrong = np.where(y == 0, 1, y)
    run.learn(x, wrong)
    before = run.method.scores(x)[y == 0, 0].mean()
    rows = Batch(x, y, np.arange(60))[y == 0]
    run.relabel(Revision(rows, wrong[y == 0], np.zeros(len(rows), bool)))
    stored = run.method.stored()
    assert np.array_equal(stored.y, y[stored.ids])
    assert run.method.scores(x)[y == 0, 0].mean() > before


def test_its_options_are_frozen_checked_and_documented(method):
    config = configure(method, {"buffer_size": "7"})
    assert config.buffer_size == 7 and all(field.description for field in type(config).model_fields.values())
    with pytest.raises(ValidationError):
        config.buffer_size = 8
    with pytest.raises(InputError, match="buffer_size"):
        configure(method, {"buffer_size": 0})
    assert [field.name for field in dataclasses.fields(Batch)] == ["x", "y", "ids", "sparse", "weights"]

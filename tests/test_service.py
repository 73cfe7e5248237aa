"""Each call is a transaction on a copy, and a published model never changes."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from store.saved_models import rows_for, unpacked
from support import METHODS, blobs, orders, quick, same

from driftsieve import InputError, ModelError, StreamClassifier
from driftsieve.core.errors import DriftsieveWarning
from driftsieve.model.changes import change_classes
from driftsieve.service import FolderService, MemoryService
from driftsieve.store.folder import ModelFolder
from driftsieve.store.migrations import FORMAT


def fitted(method="sieve", **parameters):
    return StreamClassifier(method, options=quick(method), **parameters).fit(*blobs(200))


@pytest.mark.parametrize(
    "method", [pytest.param(name, marks=[pytest.mark.slow] * (name != "sieve")) for name in METHODS]
)
def test_a_snapshot_stays_as_it_was_while_the_model_learns_grows_and_is_corrected(method):
    first, later = (orders(80, seed).drop("order") for seed in (0, 1))
    model = StreamClassifier(method, options=quick(method)).fit(first.drop("label"), first["label"])
    snapshot = model.learner_
    before = snapshot.state()
    model.partial_fit(later.drop("label").with_columns(city=later["city"] + "!"), [*later["label"][1:], "new"])
    model.correct(first.drop("label")[:9], ["late"] * 9)
    assert same(snapshot.state(), before) and model.learner_.rows == 160


def test_a_snapshot_refuses_to_change():
    with pytest.raises(ModelError, match="read-only"):
        fitted().learner_.declare(["new"])


@pytest.mark.parametrize(
    "call",
    [
        lambda model, x, y: model.correct(x[[0, 0]], [7, 8]),
        lambda model, x, y: model.partial_fit(x, y, classes=[object()]),
        lambda model, x, y: model.fit(x, [None] * len(x)),
    ],
)
def test_a_call_that_raises_leaves_the_estimator_as_it_was(call):
    model = fitted()
    before = model.learner_.state()
    with pytest.raises(InputError):
        call(model, *blobs(200))
    assert same(model.learner_.state(), before)


@pytest.mark.slow
def test_an_interrupt_at_any_point_leaves_the_old_model_or_the_new():
    model, (x, y) = fitted(), blobs(50, seed=1)
    before, after = model.learner_.state(), copy.deepcopy(model).partial_fit(x, y).learner_.state()
    interrupted = 0
    while same(model.learner_.state(), before):
        calls = iter(range(interrupted * 23))

        def tracer(frame, event, argument, calls=calls):
            if "driftsieve" in frame.f_code.co_filename and next(calls, None) is None:
                raise KeyboardInterrupt

        sys.settrace(tracer)
        try:
            model.partial_fit(x, y)
        except KeyboardInterrupt:
            interrupted += 1
        finally:
            sys.settrace(None)
    assert interrupted > 10 and same(model.learner_.state(), after)


@pytest.mark.parametrize("method", ["sieve", "er"])
def test_threads_learn_every_row_while_others_predict_from_whole_models(method):
    model, probe = fitted(method), blobs(30, seed=99)[0]

    def learn(seed):
        model.partial_fit(*blobs(100, (0, 1, 2, 3 + seed % 3), seed))

    def predict(seed):
        return model.predict_proba(probe).sum(1)

    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(work, seed) for seed in range(1, 9) for work in (learn, predict, predict)]
    totals = [total for job in jobs if (total := job.result()) is not None]
    assert np.allclose(totals, 1) and model.status()["rows"] == sum(model.status()["class_counts"]) == 1000


def test_save_refuses_to_hide_an_update_unless_forced(tmp_path):
    fitted().save(tmp_path)
    first, second = StreamClassifier.load(tmp_path), pickle.loads(pickle.dumps(StreamClassifier.load(tmp_path)))
    first.partial_fit(*blobs(30, seed=1)).save(tmp_path)
    first.partial_fit(*blobs(30, seed=2)).save(tmp_path)
    with pytest.raises(ModelError, match=r"moved on to commit 3.*force=True"):
        second.partial_fit(*blobs(10, seed=3)).save(tmp_path)
    assert StreamClassifier.load(tmp_path).status()["rows"] == 260
    second.save(tmp_path, force=True)
    assert StreamClassifier.load(tmp_path).status()["rows"] == 210
    first.fit(*blobs(70)).save(tmp_path)  # a new model replaces an old one
    assert StreamClassifier.load(tmp_path).status()["rows"] == 70


def test_a_transaction_on_a_folder_publishes_only_a_change(tmp_path):
    fitted().save(tmp_path)
    service = FolderService(tmp_path)
    with service.transaction():
        pass
    with pytest.raises(ZeroDivisionError), service.transaction() as model:
        change_classes(model, "add", ["lost"])
        raise ZeroDivisionError
    assert service.folder.commits() == [1]
    with service.transaction() as model:
        change_classes(model, "add", ["kept"])
    assert service.folder.commits() == [1, 2] and service.snapshot().classes.labels[3:] == ["kept"]


def test_set_params_takes_effect_at_once_or_says_that_it_cannot():
    model, x = fitted(), blobs(50, spread=3)[0]
    assert (model.predict(x) == 1).mean() < 0.7 < (model.set_params(class_weight={1: 1e9}).predict(x) == 1).mean()
    assert model.set_params(gate=True).status()["settings"]["gate"]
    with pytest.warns(DriftsieveWarning, match="created with method"):
        model.set_params(method="er")
    with pytest.raises(InputError, match="created with method"):
        model.partial_fit(*blobs(10))


def test_a_weight_for_an_unknown_class_is_reported():
    with pytest.warns(DriftsieveWarning, match='class_weight names "7"'):
        fitted(class_weight={0: 2, 7: 3})


def test_flags_are_kept_when_no_row_is_learnt(cli):
    orders(100).write_csv("day.csv")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "order")
    cli("learn", "model", "day.csv", "--gate", "--class-weight", "balanced")
    settings = cli("status", "model", "--json").json["settings"]
    assert settings["gate"] and settings["class_weight"] == "balanced"


def test_a_pickle_holds_the_versioned_state_and_migrates(tmp_path):
    model, folder = StreamClassifier(), unpacked(1, tmp_path)
    stored = fitted().__getstate__()["_stored"]
    assert stored["format"] == FORMAT and b"driftsieve" not in pickle.dumps(stored)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("driftsieve.store.commit.migrated", lambda state, version: state)
        old = ModelFolder(folder / "sieve").read()
    assert "watch" in old
    model.__setstate__({"_stored": stored | {"format": 1, "model": old}})
    assert model.predict_proba(rows_for("sieve", 2)[0]) == pytest.approx(np.load(folder / "sieve.npy"), abs=1e-4)
    with pytest.raises(ModelError, match="Upgrade"):
        MemoryService.restore(stored | {"format": FORMAT + 1})

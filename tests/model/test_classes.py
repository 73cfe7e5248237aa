import pickle

import numpy as np
import onnxruntime
import polars as pl
import pytest
from support import METHODS, blobs, flip, orders, quick, snapshot

from driftsieve import InputError, StreamClassifier
from driftsieve.core.errors import DriftsieveWarning

NAMES = np.array(["a", "b", "c", "d"])
KINDS = [(method, quick(method)) for method in METHODS] + [("sieve", {"memory": "long"})]


def rows(n, seed=0, classes=(0, 1, 2, 3)):
    x, y = blobs(n, classes, seed)
    return x, NAMES[y]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "options"), KINDS)
def test_every_method_merges_and_retires_and_goes_on(method, options):
    (x, y), (test, truth) = rows(400), rows(200, 1)
    model = StreamClassifier(method, options=options, batch_size=200).fit(x, y)
    sheet, before = model.review(30), model.predict_proba(test)
    assert np.array_equal(model.rename_class("d", "z").predict_proba(test), before)
    merged = np.array([{"a": "c", "d": "z"}.get(label, label) for label in truth])
    summed = np.where(before[:, 0] + before[:, 2] > before[:, 3], "c", "z")
    model = pickle.loads(pickle.dumps(model.rename_class("a", "c").retire_class("b")))
    assert model.classes_.tolist() == ["c", "z"] and (model.predict(test) == summed)[truth != "b"].mean() > 0.98
    assert model.status()["class_counts"] == [np.isin(y, ["a", "c"]).sum(), (y == "d").sum()]
    model.correct(sheet.assign(reviewed=sheet["given"].replace("b", None)))
    x, y = blobs(200, (0, 1, 3, 4), 2)
    with pytest.warns(DriftsieveWarning, match=f"{(y == 1).sum()} labels of a retired class"):
        model.partial_fit(x, np.append(NAMES, "e")[y])
    assert model.classes_.tolist() == ["c", "e", "z"] and set(model.audit(test, merged)["suggested"]) <= {*"cez"}
    assert np.allclose(model.predict_proba(test).sum(1), 1) and len(model.review(5)) == 5


def test_all_that_is_stored_follows(tmp_path):
    x, y = blobs(900, (0, 1, 2, 3))
    given, ids = NAMES[flip(y, 0.2, 4)], np.arange(900)
    model = StreamClassifier(batch_size=300, class_weight={"a": 2, "b": 3}).fit(x, given, ids=ids, sources=ids % 2)
    model.decide(x[:9] + 1, ids=ids[:9] + 900, track=True)
    sheet = model.review(100)
    model.correct(sheet.assign(reviewed=NAMES[y[sheet["id"].astype(int)]]))
    model.rename_class("a", "d").retire_class("b")
    model.partial_fit(None, ["a"] * 9, ids=ids[:9] + 900)
    status = model.status()
    assert status["classes"] == ["c", "d"] and np.shape(status["noise_matrix"]) == (2, 2)
    assert status["estimates_from_reviews"] and {own["given"] for own in model.suspects()} == {"c", "d"}
    assert model.check(x)["rows"] == 900
    model.report(tmp_path / "report.html")
    model.export(tmp_path / "model.onnx", with_rows=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feed = {own.name: x[:50, int(own.name[1:])].astype(float) for own in session.get_inputs()}
    assert np.allclose(session.run(["probabilities"], feed)[0], model.predict_proba(x[:50]), atol=1e-4)
    with pytest.raises(InputError, match='"b" is retired'):
        model.correct(x[:1], ["b"])
    assert model.add_class("b").partial_fit(x[:1] + 2, ["b"]).status()["class_counts"][0] == 1


def test_a_former_name_is_learnt_as_its_class_and_is_not_called_a_misspelling(recwarn):
    x, y = blobs(200)
    model = StreamClassifier().fit(x[:100], NAMES[y[:100]]).rename_class("a", "z").partial_fit(x[100:], NAMES[y[100:]])
    assert model.status()["class_counts"] == np.bincount(y)[[1, 2, 0]].tolist()
    assert not [own for own in recwarn if "differ only" in str(own.message)]


def test_the_command_renames_in_one_commit_and_refuses_slips(cli):
    for day in range(2):
        orders(100, day).with_columns(pl.col("label").replace("late", "<=5")).write_csv(f"day{day}.csv")
    cli("learn", "model", "day0.csv", "--target", "label", "--id", "order")
    before = snapshot("model")
    for flags, message in (
        (["--rename", "fien=ok"], 'Did you mean "fine"'),
        (["--rename", "fine="], "not empty"),
        (["--rename", "fine"], "OLD=NEW"),
        (["--rename", "fine=<=5", "--rename", "<=5=fine"], "both an old and a new name"),
        (["--retire", "fine", "--retire", "<=5"], "All recent rows"),
    ):
        assert message in cli("classes", "model", *flags, expect=2).err
    assert "fine" in cli("classes", "model").out and snapshot("model") == before
    for _ in range(2):
        cli("classes", "model", "--rename", "<=5=slow", "--rename", "fine=ok")
    outcome = cli("learn", "model", "day1.csv", "--json").json
    assert outcome["new_classes"] == [] and outcome["commit"] == 3
    assert {row["prediction"] for row in cli("predict", "model", "day1.csv").rows} == {"ok", "slow"}

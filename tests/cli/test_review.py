from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import METHODS, blobs, flip, orders, quick, same, snapshot

from driftsieve import HeldBackError, StreamClassifier
from driftsieve.monitor import ledger

SWAP = {"late": "fine", "fine": "late"}


def noisy(n, seed=0):
    """Every tenth label is wrong."""
    wrong = pl.int_range(n) % 10 == 0
    return orders(n, seed).with_columns(label=pl.when(wrong).then(pl.col("label").replace(SWAP)).otherwise("label"))


def state():
    return StreamClassifier.load("model").learner_.state()


@pytest.fixture
def model(cli):
    noisy(600).with_columns(order="=" + pl.col("order")).write_csv("day1.csv")
    cli("learn", "model", "day1.csv", "--target", "label", "--id", "order", "--batch-size", 200)


def test_an_audit_ranks_the_wrong_labels_first_under_their_ids_and_changes_nothing(cli, model):
    before, rows = snapshot("model"), cli("audit", "model", "day1.csv").rows
    assert list(rows[0]) == ["id", "given", "suggested", "score", "flagged"] and len(rows) == 600
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True) and snapshot("model") == before
    flagged = [row for row in rows if row["flagged"] == "true"]
    wrong = [row["id"].endswith("0") for row in flagged]  # a tenth of all rows are
    assert len(flagged) > 25 and np.mean(wrong) > 0.7 and np.mean(wrong[:20]) > 0.85
    assert all(row["id"].startswith("'=o0-") and row["suggested"] == SWAP[row["given"]] for row in flagged)
    queue = cli("audit", "model").rows
    assert len(queue) <= 100 and queue[0]["source"] == "day1.csv" and queue[0]["id"].endswith("0")


def test_flags_are_right_about_as_often_as_their_scores_say():
    flags = []
    for seed in range(5):
        x, y = (frame := noisy(600, seed)).drop("order", "label"), frame["label"]
        flags.append(StreamClassifier(batch_size=200, random_state=seed).fit(x, y).audit(x, y).filter("flagged"))
    flagged = pl.concat(flags)
    right = (flagged["id"] % 10 == 0).sum()
    assert right / len(flagged) == pytest.approx(flagged["score"].mean(), abs=0.1) and right > 0.5 * 5 * 60


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_audited_out_of_sample_and_corrected_once(method):
    x, y = blobs(150)
    given = flip(y, 0.2)
    model = StreamClassifier(method, options=quick(method)).fit(x, given)
    found = model.audit(x, given).sort_values("id")
    assert (found["flagged"].to_numpy() == (given != y)).mean() > 0.93
    once = model.correct(x[given != y], y[given != y]).learner_.state()
    assert same(model.correct(x[given != y], y[given != y]).learner_.state(), once)
    assert model.status()["rows"] == 150 and model.status()["class_counts"] == np.bincount(y).tolist()
    assert (model.audit(x, given).sort_values("id")["score"].to_numpy()[given != y] == 1).all()


def test_rows_older_than_the_ledger_are_marked_and_corrected_as_additions(monkeypatch):
    monkeypatch.setattr(ledger, "MAX_ROWS", 100)
    x, y = blobs(300)
    model = StreamClassifier(batch_size=100).fit(x[:250], y[:250])
    assert model.audit(x, y).sort_values("id")["memorised"].tolist() == [True] * 150 + [False] * 150
    assert model.correct(x[:5], y[:5]).correct(x[:5], y[:5]).status()["rows"] == 255


@pytest.mark.parametrize("edit", ["accept", "given", "label", "rows"])
@pytest.mark.parametrize("data", [[], ["--data", "day1.csv"]])
def test_each_kind_of_fixes_file_replaces_labels_and_twice_equals_once(cli, model, edit, data):
    cli("audit", "model", "day1.csv", "-o", "audit.csv")
    audit = pl.read_csv("audit.csv")
    top = pl.int_range(pl.len()) < 5
    fixes = {
        "accept": audit.head(5).with_columns(reviewed="suggested"),
        "given": audit.with_columns(given=pl.when(top).then("suggested").otherwise("given")),
        "label": audit.with_columns(label=pl.when(top).then("suggested")),
        "rows": pl.read_csv("day1.csv").gather_every(10).head(5).with_columns(pl.col("label").replace(SWAP)),
    }[edit]
    fixes.write_csv("fixes.csv", separator=";")
    assert "Replaced 5 labels, confirmed 0 and added 0 rows" in cli("correct", "model", "fixes.csv", *data).out
    once = snapshot("model")
    assert "5 had been corrected before" in cli("correct", "model", "fixes.csv", *data).out
    assert snapshot("model") == once and cli("status", "model", "--json").json["rows"] == 600


def test_rows_without_ids_are_corrected_by_their_number_in_the_data(cli):
    noisy(300).drop("order").write_csv("day.csv")
    cli("learn", "model", "day.csv", "--target", "label")
    Path("fixes.csv").write_text(f"id,label\n10,{orders(300)['label'][10]}\n")
    before = snapshot("model")
    assert "--data FILE" in cli("correct", "model", "fixes.csv", expect=2).err
    Path("absent.csv").write_text("id,label\n900,late\n")
    assert 'no row with the id "900"' in cli("correct", "model", "absent.csv", "--data", "day.csv", expect=2).err
    Path("torn.csv").write_text("id,label\n1,late\n1,fine\n")
    assert "two different labels" in cli("correct", "model", "torn.csv", "--data", "day.csv", expect=2).err
    assert snapshot("model") == before
    assert "Replaced 1 label," in cli("correct", "model", "fixes.csv", "--data", "day.csv").out


def test_a_late_label_is_learnt_when_it_arrives_and_the_other_rows_are_not_learnt_twice(cli):
    day = orders(100)
    day.with_columns(label=pl.when(pl.int_range(100) >= 30).then("label")).write_csv("early.csv")
    day.write_csv("later.csv")
    assert "30 rows without a label" in cli("learn", "model", "early.csv", "--target", "label", "--id", "order").err
    assert "Learnt 30 rows" in cli("learn", "model", "later.csv").out
    status = cli("status", "model", "--json").json
    assert (status["rows"], status["unlabelled_rows"], status["classes"]) == (100, 30, ["fine", "late"])


def test_rollback_steps_back_through_history_and_can_itself_be_undone(cli, model):
    states = [state()]
    for day in (1, 2):
        orders(100, day).write_csv("next.csv")
        cli("learn", "model", "next.csv")
        states.append(state())
    for expected in (1, 0):
        cli("rollback", "model")
        assert same(state(), states[expected])
    assert "no earlier state" in cli("rollback", "model", expect=2).err
    assert "It keeps 1, 2, 3, 4, 5" in cli("rollback", "model", "--to", 9, expect=2).err
    cli("rollback", "model", "--to", 3)
    assert same(state(), states[2])
    Path("model/commit-000006/state").write_bytes(b"")
    assert "--to 5" in cli("status", "model", expect=2).err
    cli("rollback", "model", "--to", 5)
    assert "Learnt 100 rows" in cli("learn", "model", "next.csv").out


def test_the_gate_holds_back_swapped_labels_until_forced(cli, model):
    noisy(200, 1).write_csv("good.csv")
    noisy(200, 2).with_columns(pl.col("label").replace(SWAP)).write_csv("swapped.csv")
    cli("learn", "model", "good.csv", "--gate")
    before = snapshot("model")
    assert (
        "swapped.csv, line 2: the batch that starts here is held back"
        in cli("learn", "model", "swapped.csv", expect=2).err
    )
    assert snapshot("model") == before
    assert "the relation to the label changed" in cli("learn", "model", "swapped.csv", "--force").err


def test_the_gate_sees_two_of_many_classes_swapped_lets_a_new_class_in_and_undoes_the_whole_call():
    x, y = blobs(1800, range(6))
    model = StreamClassifier(gate=True, batch_size=300).fit(x[:1200][y[:1200] < 5], y[:1200][y[:1200] < 5])
    before = model.learner_.state()
    with pytest.raises(HeldBackError, match=r'labels "[01]"'):
        model.partial_fit(x[1200:], np.where((y < 2) & (np.arange(1800) >= 1500), 1 - y, y)[1200:])
    assert same(model.learner_.state(), before)
    assert len(model.partial_fit(x[1200:], y[1200:]).classes_) == 6

"""What becomes of each input: learnt once, or held."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from model.test_forgetting import alike
from support import blobs, orders

from driftsieve import DriftsieveWarning, HeldBackError, StreamClassifier
from driftsieve.history import known
from driftsieve.model import intake, learning, update

WRITERS = {
    "csv": lambda frame, call: frame.write_csv(line_terminator="\r\n" if call % 2 else "\n").rstrip(),
    "jsonl": lambda frame, call: "\n".join(
        json.dumps({name: cell for name, cell in row.items() if cell is not None}) for row in frame.to_dicts()
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_log_that_grows_gives_each_row_once(cli, form, monkeypatch):
    for module in (intake, learning, update):
        monkeypatch.setattr(module, "BACKLOG_BATCH_SIZE", 1000)
    log = orders(1750).drop("order").with_columns(note=pl.when(pl.int_range(1750) > 400).then(pl.lit("x")))
    ends = [0, 300, 450, 1750]
    for call, end in enumerate(ends[1:]):
        Path("log").write_text(WRITERS[form](log[:end], call), newline="")
        Path("new").write_text(WRITERS[form](log[ends[call] : end], call), newline="")
        assert cli("learn", "model", "log", "--target", "label", "--json").json["rows"] == end
        cli("learn", "twin", "new", "--target", "label")
    assert alike(StreamClassifier.load("model"), StreamClassifier.load("twin"), log)
    Path("log").write_text(WRITERS[form](log, 1) + "\n", newline="")
    assert "already learnt" in cli("learn", "model", "log").err
    suspects = cli("audit", "model").rows
    assert suspects and all(row["given"] == log["label"][int(row["id"])] for row in suspects)
    log[0:1].vstack(orders(99, 1).drop("order").with_columns(note=pl.lit("x"))).write_csv("other.csv")
    assert cli("learn", "model", "other.csv", "--json").json["learnt"] == 100
    assert "Forgot 1,750 rows" in cli("forget", "model", "--file", "log").out


def test_a_folder_of_as_many_files_as_are_remembered_is_learnt_once_and_a_larger_one_is_refused(cli, monkeypatch):
    assert known.MOST_FILES > 1001
    monkeypatch.setattr(update, "MOST_FILES", 5)
    Path("days").mkdir()
    for day in range(5):
        orders(10, day).drop("order").write_csv(f"days/{day}.csv")
    for learnt in (50, 0):
        assert cli("learn", "model", "days", "--target", "label", "--json").json["learnt"] == learnt
    orders(10, 5).drop("order").write_csv("days/5.csv")
    assert "the limit is 5" in cli("learn", "model", "days", expect=2).err


def day(seed, is_swapped=False):
    x, y = blobs(300, (0, 1), seed)
    return x, 1 - y if is_swapped else y


def stream(swapped, **parameters):
    model = StreamClassifier(**parameters)
    for seed, is_swapped in enumerate(swapped):
        model.partial_fit(*day(seed, is_swapped))
    return model


def test_a_bad_batch_is_held_and_leaves_the_model_as_it_was():
    model = stream([0, 0, 0])
    with pytest.warns(DriftsieveWarning, match="is held, and not learnt"):
        model.partial_fit(*day(7, True))
    assert alike(model, stream([0, 0, 0]), day(9)[0])
    assert list(model.partial_fit(*day(3)).history()["state"]) == ["learnt"] * 3 + ["held", "learnt"]
    assert alike(model, stream([0, 0, 0, 0]), day(9)[0])
    assert [event["kind"] for event in model.drift_events_] == ["held"]
    assert list(model.rebuild().history()["state"]) == list(model.history()["state"])


def test_a_real_change_is_learnt_whole_and_in_order_once_three_batches_show_it():
    days = [0, 0, 0, 1, 1, 1]
    model = stream(days)
    assert set(model.history()["state"]) == {"learnt"} and alike(model, stream(days, gate=False), day(9)[0])
    assert '"batch 4", "batch 5", "batch 6"' in model.drift_events_[-1]["message"]
    assert alike(model.rebuild(), model, day(9)[0])
    assert model.forget(inputs=[4, 5, 6]).score(*day(9)) > 0.99


def test_the_gate_fails_the_call_and_force_or_no_gate_learn_at_once():
    with pytest.raises(HeldBackError):
        stream([0, 0, 0, 1], gate=True)
    assert stream([0, 0, 0, 1], gate=False).status()["rows"] == 1200
    assert stream([0, 0, 0]).partial_fit(*day(3, True), force=True).status()["rows"] == 1200


def test_only_the_broken_timesteps_of_a_file_are_held_and_force_learns_just_those(cli):
    x, y = map(np.concatenate, zip(*(day(seed, seed in (3, 6)) for seed in range(9)), strict=True))
    frame = pl.DataFrame(x).with_columns(label=y)
    frame.write_csv("all.csv")
    frame.filter(~(pl.int_range(2700) // 300).is_in([3, 6])).write_csv("good.csv")
    outcome = cli("learn", "model", "all.csv", "--target", "label", "--batch-size", 300, "--json")
    assert (outcome.json["learnt"], outcome.json["held"]) == (2100, 600) and "line 902" in outcome.err
    cli("learn", "twin", "good.csv", "--target", "label", "--batch-size", 300)
    assert alike(StreamClassifier.load("model"), StreamClassifier.load("twin"), frame)
    assert "is held" in cli("learn", "model", "all.csv").err
    assert cli("learn", "model", "all.csv", "--force", "--json").json["rows"] == 2700


def test_a_class_that_only_a_held_batch_has_is_none_of_the_models():
    model = StreamClassifier()
    for seed, name in enumerate(["late", "late", "late", "laet", "late"]):
        x, y = day(seed)
        model.partial_fit(x, np.array(["fine", name])[y])
    assert model.classes_.tolist() == ["fine", "late"] and model.status()["rows"] == 1200


def test_a_held_batch_that_is_forgotten_leaves_no_event(monkeypatch):
    monkeypatch.setattr("driftsieve.history.history.CHECKPOINT_ROWS", 300)
    model = stream([0, 0, 0, 1, 0]).forget(inputs=4)
    assert model.drift_events_ == [] and list(model.history()["state"])[3:] == ["forgotten", "learnt"]

"""Which commits stay, who may read them, and reading an earlier one."""

import os
import stat
from pathlib import Path

import pytest
from support import orders, snapshot

from driftsieve import ModelError, StreamClassifier
from driftsieve.store.objects import Objects
from driftsieve.store.retention import kept_commits

KINDS = {"c": "change", "r": "request", "d": "draw", "e": "erasure"}


@pytest.mark.parametrize(
    ("commits", "kept"),
    [
        ("cccc", "..cc"),
        ("ccdddd", "cc..dd"),
        ("crrrcrrr", "c..rc.rr"),
        ("crrdcddd", "crr.c.dd"),
        ("ccedc", "..edc"),
        ("rrr", ".rr"),
    ],
)
def test_draws_and_requests_never_cost_the_way_back_from_a_change(commits, kept):
    found = kept_commits({number: KINDS[letter] for number, letter in enumerate(commits)}, 2)
    assert "".join(letter if number in found else "." for number, letter in enumerate(commits)) == kept


@pytest.fixture
def model(cli):
    for day in range(2):
        orders(100, day).write_csv(f"day{day}.csv")
        cli("learn", "model", f"day{day}.csv", "--target", "label", "--id", "order")


def test_a_learn_can_be_undone_after_more_draws_than_commits_are_kept(cli, model):
    for _ in range(22):
        cli("review", "model", "-n", 2)
    cli("rollback", "model", "--to", 1)
    assert cli("status", "model", "--json").json["rows"] == 100


def modes():
    paths = [Path("model"), *Path("model").rglob("*")]
    return {path: stat.S_IMODE(path.stat().st_mode) for path in paths}


def test_a_folder_is_its_owners_alone_until_the_owner_opens_it(cli, model):
    cli("predict", "model", "day1.csv", "--track")
    StreamClassifier.load("model").save("model")
    assert set(modes().values()) == {0o700, 0o600}
    os.chmod("model", 0o750)
    cli("classes", "model", "--add", "lost")
    needed = {path: mode for path, mode in modes().items() if {"commit-000004", "objects"} & set(path.parts)}
    assert modes()[Path("model")] == 0o750 and set(needed.values()) == {0o750, 0o640}


def test_an_earlier_commit_is_read_by_its_number_and_never_changed(cli, model):
    before = snapshot("model")
    assert cli("status", "model@1", "--json").json["rows"] == StreamClassifier.load("model@1").status()["rows"] == 100
    assert cli("score", "model@1", "day1.csv", "--json").json["learnt_rows"] == 0
    assert len(cli("history", "model@1", "--json").json) == 1
    cli("report", "model@1", "-o", "report.html")
    cli("export", "model@1", "-o", "model.onnx", "--with-rows")
    assert "It keeps 1, 2" in cli("predict", "model@9", "day1.csv", expect=2).err
    for command in ("learn model@1 day1.csv", "review model@1", "forget model@1 --step 1", "rollback model@1"):
        assert "can only be read" in cli(*command.split(), expect=2).err
    with pytest.raises(ModelError, match="moved on"):
        StreamClassifier.load("model@1").save("model")
    assert snapshot("model") == before and not Path("model@1").exists()


def test_predict_and_status_do_not_read_the_history(cli, model):
    history = StreamClassifier.load("model").learner_.history
    for path in [
        *Path("model").glob("*/history"),
        *(Objects(Path("model")).path / own.blob.key for own in history.entries),
    ]:
        path.write_bytes(b"")
    assert len(cli("predict", "model", "day1.csv").rows) == 100 and cli("status", "model", "--json").json["rows"] == 200
    assert "is damaged" in cli("history", "model", expect=2).err


def test_commits_share_what_is_unchanged_and_nothing_unused_stays(cli, model):
    def objects():
        return {path.name: path.stat().st_size for path in Path("model/objects").iterdir()}

    before = objects()
    cli("review", "model")
    assert sum(objects().values()) < 1.05 * sum(before.values())
    cli("learn", "model", "day1.csv", "--keep-commits", 1, "--history", 0)
    assert sum(objects().values()) < 0.6 * sum(before.values())


def test_a_damaged_array_is_refused_and_learning_again_mends_it(cli, model):
    first = set(Path("model/commit-000001/objects.json").read_text().split('"'))
    path = max((path for path in Path("model/objects").iterdir() if path.name not in first), key=os.path.getsize)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert "The last good commit is 1" in cli("status", "model", expect=2).err
    cli("rollback", "model", "--to", 1)
    assert (
        cli("learn", "model", "day1.csv", "--json").json["rows"] == cli("status", "model", "--json").json["rows"] == 200
    )

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from support import METHODS, orders, quick, same, snapshot

from driftsieve import DriftsieveWarning, ModelError
from driftsieve.store import folder as folders
from driftsieve.store.folder import ModelFolder

DAILY = """
import json, multiprocessing, sys
import numba, sklearn.cluster, torch._dynamo  # slow to import, and all that the days' processes share

def day(calls):
    from driftsieve.cli.app import app
    for arguments in calls:
        app(arguments, standalone_mode=False)

for calls in json.load(sys.stdin):
    process = multiprocessing.get_context("fork").Process(target=day, args=[calls])
    process.start()
    process.join()
    assert process.exitcode == 0
"""


@pytest.mark.slow
def test_ten_calls_in_ten_processes_equal_one_unbroken_run_for_every_method(cli):
    def first_call(method):
        sets = [part for name, value in quick(method).items() for part in ("--set", f"{name}={value}")]
        return ["--target", "label", "--id", "order", "--method", method, *sets]

    days, calls = [f"day{day}.csv" for day in range(10)], []
    for day, name in enumerate(days):
        frame = orders(24, day)
        if day >= 4:  # a new class and a new category
            frame[0, "label"], frame[1, "city"] = "lost", "Graz"
        frame.write_csv(name)
        calls.append([["learn", method, name, *([] if day else first_call(method))] for method in METHODS])
    subprocess.run([sys.executable, "-c", DAILY], input=json.dumps(calls).encode(), check=True, capture_output=True)
    for method in METHODS:
        cli("learn", f"{method}-unbroken", *days, *first_call(method))
        assert same(ModelFolder(method).read(), ModelFolder(f"{method}-unbroken").read()), method


def published(path, count):
    folder = ModelFolder(path)
    for number in range(count):
        with folder.locked():
            folder.publish({"number": number, "array": {"array": "text"}, "values": np.arange(6).reshape(2, 3).T})
    return folder


def test_the_last_twenty_commits_are_kept_and_the_newest_is_read(tmp_path):
    folder = published(tmp_path, 22)
    assert folder.commits() == list(range(3, 23))
    assert same(folder.read(), {"number": 21, "array": {"array": "text"}, "values": np.array([[0, 3], [1, 4], [2, 5]])})


@pytest.mark.parametrize("name", ["state", "manifest.json"])
def test_a_flipped_bit_is_refused_and_the_last_good_commit_is_named(tmp_path, name):
    folder = published(tmp_path, 3)
    path = tmp_path / "commit-000003" / name
    content = bytearray(path.read_bytes())
    content[-12] ^= 1
    path.write_bytes(content)
    with pytest.raises(ModelError, match=r"commit 3 .* last good commit is 2"):
        folder.read()


def test_a_later_format_is_refused(tmp_path):
    folder, path = published(tmp_path, 1), tmp_path / "commit-000001" / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(ModelError, match="upgrade driftsieve"):
        folder.read()


def test_a_write_that_fails_halfway_leaves_no_trace(tmp_path, monkeypatch):
    def fill_the_disk(folder, *contents):
        (folder / "state").write_text("{")
        raise OSError(28, "No space left on device")

    published(tmp_path, 1)
    before = snapshot(tmp_path)
    monkeypatch.setattr(folders, "write_commit", fill_the_disk)
    with pytest.raises(ModelError, match="No space left"):
        published(tmp_path, 1)
    assert snapshot(tmp_path) == before


def test_a_folder_that_is_no_model_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ModelError, match="not a driftsieve model"):
        published(tmp_path, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.slow
def test_calls_at_the_same_time_lose_no_step(cli):
    for day in range(3):
        orders(50, day).write_csv(f"{day}.csv")
    command = [sys.executable, "-m", "driftsieve", "learn", "model", "--target", "label", "--id", "order"]
    calls = [subprocess.Popen([*command, str(path)], stderr=subprocess.DEVNULL) for path in Path().glob("*.csv")]
    assert [call.wait() for call in calls] == [0, 0, 0]
    assert cli("status", "model", "--json").json["rows"] == 150


def test_commits_record_their_time_and_the_commits_before_them(tmp_path):
    started = datetime.now(UTC)
    first, second = published(tmp_path, 2).lineages().values()
    assert started <= datetime.fromisoformat(first.time) <= datetime.fromisoformat(second.time) <= datetime.now(UTC)
    assert second.earlier == {"1": first.id} and second.root == first.root == first.id


@pytest.mark.parametrize("old_commits", [2, 9])
def test_a_new_model_that_is_copied_under_an_old_ones_commits_is_noticed_until_one_is_chosen(tmp_path, old_commits):
    live = published(tmp_path / "live", old_commits)
    shutil.copytree(published(tmp_path / "fresh", 1).path, live.path, dirs_exist_ok=True)
    with pytest.raises(ModelError, match=r"two models.*rollback MODEL --to 1"):
        live.read()
    live.roll_back(1)
    assert live.read()["number"] == 0


def test_a_copy_that_went_its_own_way_is_noticed_when_it_is_copied_back(tmp_path):
    live = published(tmp_path / "live", 1)
    shutil.copytree(live.path, tmp_path / "trial")
    published(live.path, 2)
    shutil.copytree(published(tmp_path / "trial", 1).path, live.path, dirs_exist_ok=True)
    with pytest.raises(ModelError, match=r"commit 3 .* does not follow commit 2"):
        live.read()


def test_an_older_models_leftovers_get_a_warning(tmp_path):
    live = published(tmp_path / "live", 1)
    shutil.copytree(published(tmp_path / "fresh", 22).path, live.path, dirs_exist_ok=True)
    with pytest.warns(DriftsieveWarning, match="two models"):
        assert live.read()["number"] == 21


@pytest.mark.filterwarnings("error")
def test_a_model_may_be_copied_over_its_own_earlier_copy(tmp_path):
    for count in (2, 8):
        shutil.copytree(published(tmp_path / "trained", count).path, tmp_path / "live", dirs_exist_ok=True)
    assert ModelFolder(tmp_path / "live").read()["number"] == 7


def test_a_first_writer_that_fails_leaves_a_waiting_one_its_folder(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        with ModelFolder(tmp_path / "model").locked():
            waiting = pool.submit(published, tmp_path / "model", 1)
            time.sleep(0.2)
            assert not waiting.done()
        assert waiting.result().commits() == [1]

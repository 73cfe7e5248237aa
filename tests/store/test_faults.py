"""Real processes that are killed, interrupted, starved and run side by side."""

import os
import resource
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support import blobs, orders, same, snapshot

from driftsieve import DriftsieveError, StreamClassifier
from driftsieve.store.folder import ModelFolder

KILLER = """
import os, select, shutil, signal, sys, time
from driftsieve.cli.app import main
from driftsieve.store.folder import ModelFolder
import driftsieve.service
from support import blobs, driver

wanted, command, *flags = sys.argv[1:]

# Load the compiled loops once for all children. Arrays do that without starting threads, which a fork would lose.
warm = driver("sieve")
for seed in range(2):
    warm.learn(*blobs(100, seed=seed))
    warm.method.scores(blobs(10)[0])

def call(folder, signal_number=None, delay=0.0, in_publish=False):
    '''Fork the command, and signal it `delay` after it starts, or starts to publish. Returns its time from then.'''
    reader, writer = os.pipe()
    if not (child := os.fork()):
        publish = ModelFolder.publish
        ModelFolder.publish = lambda *given, **named: os.write(writer, b".") and publish(*given, **named)
        in_publish or os.write(writer, b".")
        try:
            main([command, folder, *flags])
        finally:
            os._exit(0)
    said = select.select([reader], [], [], 60)[0]
    assert said, "the child ended before it published"
    started = time.monotonic()
    if signal_number:
        time.sleep(delay)
        os.kill(child, signal_number)
    status = os.waitpid(child, 0)[1]
    os.close(reader), os.close(writer)
    return time.monotonic() - started, os.WIFSIGNALED(status)

call(shutil.copytree("before", "first"))  # not timed, as it may have loops to compile
spans = [call(shutil.copytree("before", f"after{stage}"), in_publish=stage)[0] for stage in (0, 1)]
trial = kills = 0
while kills < int(wanted) or trial < 1.2 * int(wanted):
    number = signal.SIGINT if trial % 6 == 5 else signal.SIGKILL
    delay = 1.2 * spans[trial % 2] * (trial * 0.618 % 1)
    kills += call(shutil.copytree("before", f"trial{trial}", copy_function=os.link), number, delay, trial % 2)[1]
    trial += 1
"""


CHANGES = ["learn next.csv", "forget --step 4", "forget --where city=Oslo --erase", "rebuild --set random_features=8"]


@pytest.mark.slow
@pytest.mark.parametrize(("change", "kills"), list(zip(CHANGES, (100, 15, 25, 15), strict=True)))
def test_each_kill_leaves_the_model_from_before_or_after_and_the_call_can_be_repeated(cli, change, kills):
    command, *flags = change.split()
    for day in range(5):  # so that publishing also prunes
        orders(40, day).write_csv("day.csv")
        cli(
            "learn",
            "before",
            "day.csv",
            *["--target", "label", "--set", "random_features=32", "--keep-commits", "5", "--batch-size", "40"],
        )
    orders(120, 9).write_csv("next.csv")
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    killer = [sys.executable, "-c", KILLER, str(kills), command, *flags]
    subprocess.run(killer, check=True, capture_output=True, timeout=600, env=os.environ | {"PYTHONPATH": path})
    before, after = ModelFolder("before").read(), ModelFolder("after0").read()
    outcomes = []
    for folder in Path().glob("trial*"):
        found = ModelFolder(folder).current(with_history=True)[1]
        del found["history"]
        outcomes.append(same(found, after))
        assert outcomes[-1] or same(found, before)
        is_unfinished = "--erase" in flags and len(ModelFolder(folder).commits()) > 1
        if command == "learn" or is_unfinished or not outcomes[-1]:
            cli(command, folder, *flags)
        assert same(ModelFolder(folder).read(), after)
        assert "--erase" not in flags or len(ModelFolder(folder).commits()) == 1
    assert len(outcomes) >= 1.2 * kills and 0 < sum(outcomes) < len(outcomes)


def limited(limit, value, *arguments, timeout=120):
    """A command under one of the system's limits."""

    def impose():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit, (value, value))

    command = [sys.executable, "-m", "driftsieve", *arguments]
    return subprocess.run(command, preexec_fn=impose, capture_output=True, text=True, timeout=timeout)


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_a_disk_that_fills_is_one_message_and_the_model_stays(cli, change):
    orders(200).write_csv("day.csv"), orders(100, 1).write_csv("next.csv")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "order", "--batch-size", 50)
    before = snapshot("model")
    command, *flags = change.split()
    full = limited(resource.RLIMIT_FSIZE, 10_000, command, "model", *flags)
    assert full.returncode == 2 and full.stderr.count("\n") == 1 and "Cannot write the model" in full.stderr
    assert snapshot("model") == before


@pytest.mark.slow
def test_a_reader_always_sees_a_whole_model_while_commits_come_and_go(cli):
    x, y = blobs(60)
    StreamClassifier().fit(x, y).save("model")
    script = """
        from driftsieve import StreamClassifier
        model = StreamClassifier.load("model")
        for _ in range(150):
            model.save("model")
    """
    writer, seen = subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)]), set()
    while writer.poll() is None:
        assert (StreamClassifier.load("model").predict(x) == y).all()
        seen.add(ModelFolder("model").commits()[-1])
    assert writer.returncode == 0 and len(seen) > 2


def test_a_step_that_diverges_is_neither_published_nor_kept(cli, monkeypatch):
    options = {"optimiser": "sgd", "lr": 1e30}
    orders(100).write_csv("day.csv")
    flags = [part for name, value in options.items() for part in ("--set", f"{name}={value}")]
    assert "not finite" in cli("learn", "model", "day.csv", "--target", "label", "--method", "er", *flags, expect=2).err
    assert not os.path.exists("model")
    x, y = blobs(100)
    model = StreamClassifier("er", options={"optimiser": "sgd"}).fit(x, y)
    expected = model.predict_proba(x)
    monkeypatch.setattr(
        "driftsieve.methods.er.ExperienceReplay.train",
        lambda method, batch: method.net.step(method.net(method.view(batch)).sum() * np.nan),
    )
    with pytest.raises(DriftsieveError, match="not finite"):
        model.partial_fit(x, y)
    assert np.array_equal(model.predict_proba(x), expected)

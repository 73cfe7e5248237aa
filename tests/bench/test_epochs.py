from itertools import islice

import pytest
from support import same

from driftsieve.bench import published, runner
from driftsieve.bench.epochs import run_epochs
from driftsieve.bench.plans import make_plans
from driftsieve.methods.driver import Driver
from driftsieve.store.commit import read_commit


@pytest.mark.slow
def test_a_run_that_is_stopped_within_a_task_and_between_two_equals_that_of_bench(data, tmp_path, monkeypatch):
    sets = {"stream.train_rows": 250, "stream.test_rows": 100, "stream.image_size": 8, "network": "convnet"}
    (plan,) = make_plans("seq-cifar10", "paper", ["aer"], "sym:0.4", [0], sets | {"epochs": 4, "buffer_size": 20})
    for epochs, done in ((3, 3), (5, 8), (99, 20), (99, 20)):
        *_, log = islice(run_epochs(plan, data, tmp_path), epochs + 1)
        assert len(log) == done
    drivers = []
    monkeypatch.setattr(published, "Driver", lambda *arguments: drivers.append(Driver(*arguments)) or drivers[-1])
    unbroken = runner.run(plan, data)
    (checkpoint,) = (tmp_path / plan.key).iterdir()
    assert same(read_commit(checkpoint)["method"]["net"], drivers[0].method.net.state())
    assert (log[-1]["accuracy"], log[-1]["purity"]) == (unbroken["accuracy"], unbroken["purity"])

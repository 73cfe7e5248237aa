"""A run of `aer` that can stop after any epoch and go on later, for tasks that take longer than a GPU is lent."""

import shutil
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from driftsieve.bench import metrics
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import Plan
from driftsieve.bench.published import announce_classes, predictions
from driftsieve.bench.scenarios import StreamConfig, load_scenario
from driftsieve.core.batch import Batch
from driftsieve.core.state import State
from driftsieve.methods.aer import AER
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.nn.device import seeded
from driftsieve.store.commit import read_commit, write_commit

STREAMS = ("order", "replay", "buffer", "mixing")
"""The random streams that run on from one epoch of a task to the next."""


def _latest(folder: Path) -> State | None:
    saved = sorted(folder.glob("[0-9]*"))
    return read_commit(saved[-1]) if saved else None


def _save(folder: Path, state: State) -> None:
    """The earlier checkpoint goes only once the new one is whole."""
    earlier, draft = list(folder.glob("[0-9]*")), folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    write_commit(draft, state)
    draft.rename(folder / f"{len(state['log']):06}")
    for path in earlier:
        shutil.rmtree(path)


def run_epochs(plan: Plan, data: Path, folder: Path, device: str = "cpu") -> Iterator[list[dict[str, Any]]]:
    """Train, and yield the log of all epochs so far: first as it was saved under `folder`, and then after each epoch.

    The last entry of a task has the average accuracy over the tasks so far. The whole run equals that of `bench`.
    """
    scenario = load_scenario(plan.scenario, data, StreamConfig.parse(plan.stream, "The stream"), device)
    stream, config = scenario.stream(NoiseSpec.parse(plan.noise), plan.seed), configure(plan.method, plan.options)
    context = Context(scenario.space, 0, plan.seed, device=device, encoder=scenario.encoder)
    tasks, folder = scenario.timesteps(stream, whole_tasks=True), folder / plan.key
    announce_classes(context, scenario, stream.observed[tasks[0]], config)
    driver, state = Driver(plan.method, config, context), _latest(folder)
    method, log = driver.method, state["log"] if state else []
    if not isinstance(method, AER):
        raise TypeError(f"only aer can be run an epoch at a time, not {plan.method}")
    if state:
        method.restore(state["method"])
    yield log
    for task, epoch in list(product(range(len(tasks)), range(method.config.epochs)))[len(log) :]:
        rows, started = tasks[task], time.perf_counter()
        announce_classes(context, scenario, stream.observed[: rows.stop], config)
        context.begin(task)
        method.seen = rows.start
        with seeded(context.rng("torch"), method.device):
            if epoch and state:
                torch.set_rng_state(torch.tensor(state["torch"]))
                for name in STREAMS:
                    context.rng(name).bit_generator.state = state["streams"][name]
            method.train_epoch(Batch(stream.x[rows], stream.observed[rows], np.arange(rows.start, rows.stop)), epoch)
            chance = torch.get_rng_state().numpy()
        stored = method.stored()
        entry = {"task": task + 1, "epoch": epoch + 1, "seconds": time.perf_counter() - started}
        log.append(entry | {"purity": metrics.purity(stored.y, stored.ids, stream.truth)})
        if epoch + 1 == method.config.epochs:
            right = predictions(driver, stream.test_x) == stream.test_truth
            by_task = metrics.accuracy_by_stage(right, stream.test_stage, len(tasks))
            log[-1]["accuracy"] = float(np.nanmean(by_task[: task + 1]))
        streams = {name: context.rng(name).bit_generator.state for name in STREAMS}
        state = {"method": method.state(), "torch": chance, "streams": streams, "log": log}
        _save(folder, state)
        yield log

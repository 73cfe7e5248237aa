"""One run of one method on one scenario."""

import time
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from driftsieve.bench import metrics
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import Plan
from driftsieve.bench.scenarios import Scenario, Stream, StreamConfig, load_scenario
from driftsieve.core.arrays import Array
from driftsieve.core.progress import progress
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure

LAST_STEPS = 5


def run(plan: Plan, data: Path, device: str = "cpu") -> dict[str, Any]:
    scenario = load_scenario(plan.scenario, data, StreamConfig.parse(plan.stream, "The stream"), device)
    stream = scenario.stream(NoiseSpec.parse(plan.noise), plan.seed)
    return (
        asdict(plan)
        | play(plan, scenario, stream, device)
        | {
            "key": plan.key,
            "noise_rate": float((stream.observed != stream.truth).mean()),
            "data_hash": scenario.data_hash,
            "note": scenario.data.note,
            "device": device,
            "versions": {name: version(name) for name in ("driftsieve", "numpy", "scikit-learn", "torch")},
        }
    )


def play(plan: Plan, scenario: Scenario, stream: Stream, device: str) -> dict[str, Any]:
    """Feed the stream to the method, which gets inputs and observed labels alone, and test it on the way.

    It is tested after each stage and each of the last five timesteps, and after every timestep where that is cheap.
    """
    config, incremental = configure(plan.method, plan.options), bool(scenario.data.classes_per_task)
    steps = [slice(0, len(stream.x))] if config.learns_afresh else scenario.timesteps(stream, config.learns_tasks)
    n_classes = int(stream.observed[steps[0]].max()) + 1 if incremental else len(scenario.data.classes)
    context = Context(scenario.space, n_classes, plan.seed, device=device, encoder=scenario.encoder)
    driver, process = Driver(plan.method, config, context), psutil.Process()
    seconds: Counter[str] = Counter()
    history, by_stage, memory = list[dict[str, Any]](), list[Array](), 0
    started, cpu_started = time.perf_counter(), time.process_time()
    with progress(f"{plan.method}, seed {plan.seed}") as advance:
        for position, rows in enumerate(steps):
            context.n_classes = max(context.n_classes, int(stream.observed[rows].max()) + 1)
            driver.learn(stream.x[rows], stream.observed[rows])
            seconds.update(context.seconds)
            history.append({"rows": rows.stop} | context.measures)
            memory = max(memory, process.memory_info().rss)
            ended = sum(stop <= rows.stop for stop in stream.stages) - len(by_stage)
            if ended or (not incremental and (scenario.config.frozen or position >= len(steps) - LAST_STEPS)):
                right = driver.method.scores(stream.test_x).argmax(1) == stream.test_truth
                history[-1]["accuracy"] = float(right.mean())
                by_stage += [metrics.accuracy_by_stage(right, stream.test_stage, len(stream.stages))] * ended
            advance(rows.stop / len(stream.x))
    stored = driver.method.stored()
    recent = [step["accuracy"] for step in history[-LAST_STEPS:] if "accuracy" in step]
    return {
        "accuracy": float(np.nanmean(by_stage[-1])) if incremental else recent[-1],
        "best_of_last_five": None if incremental else max(recent),
        "stage_accuracy": [None if np.isnan(value) else float(value) for value in by_stage[-1]],
        "stages": None if incremental or scenario.config.shuffle else scenario.data.domains,
        "forgetting": None
        if config.learns_afresh and plan.method != "joint"
        else metrics.final_forgetting(np.array(by_stage)),
        "purity": metrics.purity(stored.y, stored.ids, stream.truth),
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "learning_seconds": seconds.pop("step"),
        "stage_seconds": {name: total / len(steps) for name, total in seconds.items()},
        "peak_memory_mb": memory / 2**20,
        "history": history,
    }

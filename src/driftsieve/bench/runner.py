"""One run of one method on one scenario."""

import time
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from driftsieve import __version__
from driftsieve.bench import metrics
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import Plan
from driftsieve.bench.scenarios import Scenario, Stream, StreamConfig, load_scenario
from driftsieve.core.arrays import Array
from driftsieve.core.errors import DriftsieveError
from driftsieve.core.progress import progress
from driftsieve.methods.base import Context, MethodConfig
from driftsieve.methods.driver import Driver, configure

LAST_STEPS = 5
LIBRARIES = ("numpy", "scikit-learn", "torch")
"""Those whose versions a result records."""
STEP_MEANS = ("ratio_right", "ratio_wrong", "weight_shift")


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
            "versions": {"driftsieve": __version__} | {name: version(name) for name in LIBRARIES},
        }
    )


def play(plan: Plan, scenario: Scenario, stream: Stream, device: str) -> dict[str, Any]:
    """Feed the stream to the method, which gets inputs and observed labels alone, and test it on the way.

    It is tested after each stage and each of the last five timesteps, and after every timestep where that is cheap.
    """
    config, incremental = configure(plan.method, plan.options), bool(scenario.data.classes_per_task)
    steps = [slice(0, len(stream.x))] if config.learns_afresh else scenario.timesteps(stream, config.learns_tasks)
    context = Context(scenario.space, 0, plan.seed, device=device, encoder=scenario.encoder)
    announce_classes(context, scenario, stream.observed[steps[0]], config)
    driver, process = Driver(plan.method, config, context), psutil.Process()
    seconds: Counter[str] = Counter()
    history, by_stage, memory = list[dict[str, Any]](), list[Array](), 0
    started, cpu_started = time.perf_counter(), time.process_time()
    with progress(f"{plan.method}, seed {plan.seed}") as advance:
        for position, rows in enumerate(steps):
            announce_classes(context, scenario, stream.observed[: rows.stop], config)
            driver.learn(stream.x[rows], stream.observed[rows])
            seconds.update(context.seconds)
            history.append({"rows": rows.stop} | context.measures | _against_truth(driver, stream))
            memory = max(memory, process.memory_info().rss)
            ended = sum(stop <= rows.stop for stop in stream.stages) - len(by_stage)
            if ended or (not incremental and (scenario.config.frozen or position >= len(steps) - LAST_STEPS)):
                right = predictions(driver, stream.test_x) == stream.test_truth
                history[-1]["accuracy"] = float(right.mean())
                by_stage += [metrics.accuracy_by_stage(right, stream.test_stage, len(stream.stages))] * ended
            advance(rows.stop / len(stream.x))
    kept, epochs = driver.method.labelled(), getattr(config, "epochs", 1)
    recent = [step["accuracy"] for step in history[-LAST_STEPS:] if "accuracy" in step]
    last_stage = [step.get("accuracy") for step in history if step["rows"] > [0, *stream.stages][-2]]
    stage_mean, learning = float(np.nanmean(by_stage[-1])), seconds.pop("step")
    return {
        "accuracy": stage_mean if incremental else recent[-1],
        "best_of_last_five": None if incremental else max(recent),
        "stage_mean": stage_mean,
        "during_last_stage": None if incremental or None in last_stage else metrics.mean(last_stage),
        "stage_accuracy": [None if np.isnan(value) else float(value) for value in by_stage[-1]],
        "stages": None if incremental or scenario.config.shuffle else scenario.data.domains,
        "forgetting": None
        if config.learns_afresh and plan.method != "joint"
        else metrics.final_forgetting(np.array(by_stage)),
        "purity": metrics.purity(kept.y, kept.ids, stream.truth),
        "buffer_rows": history[-1]["buffer_rows"],
        **{name: metrics.mean([step.get(name) for step in history]) for name in STEP_MEANS},
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "learning_seconds": learning,
        "step_seconds": learning / len(steps),
        "epoch_seconds": (learning - seconds["end_stage"]) / len(steps) / epochs,
        "stage_seconds": {name: total / len(steps) for name, total in seconds.items()},
        "peak_memory_mb": memory / 2**20,
        "history": history,
    }


def announce_classes(context: Context, scenario: Scenario, observed: Array, config: MethodConfig) -> None:
    """Tell the method its classes, given the labels up to the end of the coming timestep.

    A task method has a head over all classes from the start, as in the AER authors' code. Any other method's grows.
    """
    total = len(scenario.data.classes)
    known = int(observed.max()) + 1 if scenario.data.classes_per_task else total
    context.n_classes = total if config.learns_tasks else known
    context.future_classes = context.n_classes - known


def predictions(driver: Driver, x: Array) -> Array:
    """The likeliest of the classes so far."""
    scores, context = driver.method.scores(x), driver.context
    if not np.isfinite(scores).all():
        raise DriftsieveError(
            f"The scores after timestep {driver.steps} are not finite, so the run has no accuracy. "
            "Look for NaN in the data, or try a lower --set lr=RATE."
        )
    return scores[:, : context.n_classes - context.future_classes].argmax(1)


def _against_truth(driver: Driver, stream: Stream) -> dict[str, Any]:
    """Where the buffer's rows came from, and the mean of each row measure on right labels and on wrong ones."""
    found: dict[str, Any] = {"buffer_rows": metrics.rows_by_stage(driver.method.labelled().ids, stream.stages)}
    for name, (ids, values) in driver.context.row_measures.items():
        right = stream.observed[ids] == stream.truth[ids]
        found |= {f"{name}_right": metrics.mean(values[right]), f"{name}_wrong": metrics.mean(values[~right])}
    return found

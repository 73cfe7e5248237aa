"""A method on a published scenario, which has a test set of its own."""

from collections import Counter
from pathlib import Path
from typing import Any, Self

import numpy as np

from driftsieve.bench import metrics
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.own_code import offer_method
from driftsieve.bench.plans import Plan
from driftsieve.bench.scenarios import Scenario, Stream, StreamConfig, load_scenario
from driftsieve.core.arrays import Array
from driftsieve.core.batch import Batch
from driftsieve.core.errors import DriftsieveError
from driftsieve.methods.base import Context, MethodConfig
from driftsieve.methods.driver import Driver, configure

LAST_STEPS = 5
"""The CNLDD paper reports the best of so many."""
STEP_MEANS = ("ratio_right", "ratio_wrong", "weight_shift")


class Published:
    """An `Experiment`. The method runs bare, as in its paper: no batch is held, and no label is mended.

    It is tested after each stage and each of the last timesteps, and after every timestep where that is cheap.
    """

    delay = 0

    def __init__(self, plan: Plan, scenario: Scenario, stream: Stream, device: str) -> None:
        offer_method(plan.method)
        self.plan = plan
        self.scenario = scenario
        self.stream = stream
        self.title = f"{plan.method}, seed {plan.seed}"
        self.config = config = configure(plan.method, plan.options)
        self.has_tasks = bool(scenario.data.classes_per_task)
        whole = [slice(0, len(stream.x))]
        self.steps = whole if config.learns_afresh else scenario.timesteps(stream, config.learns_tasks)
        context = Context(scenario.space, 0, plan.seed, device=device, encoder=scenario.encoder)
        announce_classes(context, scenario, stream.observed[self.steps[0]], config)
        self.driver = Driver(plan.method, config, context)
        self.seconds: Counter[str] = Counter()
        self.by_stage: list[Array] = []  # after each stage, the accuracy on every stage

    @classmethod
    def planned(cls, plan: Plan, data: Path, device: str) -> Self:
        scenario = load_scenario(plan.scenario, data, StreamConfig.parse(plan.stream, "The stream"), device)
        return cls(plan, scenario, scenario.stream(NoiseSpec.parse(plan.noise), plan.seed), device)

    def predict(self, rows: slice) -> None:
        """The stream's own rows are not scored."""

    def learn(self, rows: slice) -> None:
        stream = self.stream
        announce_classes(self.driver.context, self.scenario, stream.observed[: rows.stop], self.config)
        self.driver.learn(stream.x[rows], stream.observed[rows])
        self.seconds.update(self.driver.context.seconds)

    def measure(self, rows: slice) -> dict[str, Any]:
        stream = self.stream
        found = self.driver.context.measures | _against_truth(self.driver, stream)
        ended = sum(stop <= rows.stop for stop in stream.stages) - len(self.by_stage)
        is_due = self.scenario.config.frozen or rows in self.steps[-LAST_STEPS:]
        if ended or (is_due and not self.has_tasks):
            right = predictions(self.driver, stream.test_x) == stream.test_truth
            found["accuracy"] = float(right.mean())
            self.by_stage += [metrics.accuracy_by_stage(right, stream.test_stage, len(stream.stages))] * ended
        return found

    def result(self, history: list[dict[str, Any]]) -> dict[str, Any]:
        kept = self.driver.method.labelled()
        return {
            **self._accuracies(history),
            "purity": metrics.purity(kept.y, kept.ids, self.stream.truth),
            "memorised": self._memorised(kept),
            "buffer_rows": history[-1]["buffer_rows"],
            **{name: metrics.mean([step.get(name) for step in history]) for name in STEP_MEANS},
            **self._times(),
            "noise_rate": float((self.stream.observed != self.stream.truth).mean()),
            "data_hash": self.scenario.data_hash,
            "note": self.scenario.data.note,
        }

    def _memorised(self, kept: Batch) -> float | None:
        """The share of the wrong stored labels that the method now predicts."""
        wrong = kept[kept.y != self.stream.truth[kept.ids]]
        return metrics.mean(predictions(self.driver, self.stream.x[wrong.ids]) == wrong.y) if len(wrong) else None

    def _accuracies(self, history: list[dict[str, Any]]) -> dict[str, Any]:
        has_tasks = self.has_tasks
        final = self.by_stage[-1]
        stage_mean = float(np.nanmean(final))
        recent = [step["accuracy"] for step in history[-LAST_STEPS:] if "accuracy" in step]
        last_stage = [step.get("accuracy") for step in history if step["rows"] > [0, *self.stream.stages][-2]]
        can_forget = not self.config.learns_afresh or self.plan.method == "joint"
        return {
            "accuracy": stage_mean if has_tasks else recent[-1],
            "best_of_last_five": None if has_tasks else max(recent),
            "stage_mean": stage_mean,
            "during_last_stage": None if has_tasks or None in last_stage else metrics.mean(last_stage),
            "stage_accuracy": [None if np.isnan(value) else float(value) for value in final],
            "stages": None if has_tasks or self.scenario.config.shuffle else self.scenario.data.domains,
            "forgetting": metrics.final_forgetting(np.array(self.by_stage)) if can_forget else None,
        }

    def _times(self) -> dict[str, Any]:
        steps = len(self.steps)
        learning = self.seconds["step"]
        return {
            "learning_seconds": learning,
            "step_seconds": learning / steps,
            "epoch_seconds": (learning - self.seconds["end_stage"]) / steps / getattr(self.config, "epochs", 1),
            "stage_seconds": {name: total / steps for name, total in self.seconds.items() if name != "step"},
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

"""Test-then-train on a table: each batch is predicted and scored, and only then learnt."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.learners import make_learner
from driftsieve.bench.trial import TableScenario, Trial, prepare
from driftsieve.model.settings import Runtime, Settings
from driftsieve.ops.comparison import Predictions, measures

if TYPE_CHECKING:
    from driftsieve.bench.plans import Plan


class Prequential:
    """An `Experiment`. `settings.method` is any name that `make_learner` knows."""

    def __init__(self, trial: Trial, settings: Settings, runtime: Runtime) -> None:
        self.trial = trial
        self.settings = settings
        self.title = f"{settings.method}, seed {settings.seed}"
        self.steps = trial.batches
        self.delay = trial.delay
        self.learner = make_learner(trial, settings, runtime)
        self.has_learnt = False
        # A row has no opinion until it is predicted, and none at all if there is no true label to score it by.
        rows = len(trial.truth)
        self.predictions = Predictions(np.full((rows, trial.n_classes), np.nan, np.float32), np.full(rows, -1))

    @classmethod
    def planned(cls, plan: "Plan", device: str) -> Self:
        scenario = TableScenario.parse(plan.stream, plan.scenario)
        settings = scenario.settings.model_copy(
            update={"method": plan.method, "options": plan.options, "seed": plan.seed}
        )
        noise = NoiseSpec.parse(plan.noise)
        trial = prepare(scenario.source().whole(), scenario.settings, scenario.truth, noise, scenario.delay)
        return cls(trial.with_noise(noise, settings), settings, Runtime(device=device))

    def predict(self, rows: slice) -> None:
        made = self.learner.predict(rows) if self.has_learnt else None
        if made is not None:
            is_scored = self.trial.truth[rows] >= 0
            self.predictions.probabilities[rows][is_scored] = made.probabilities[is_scored]
            self.predictions.decisions[rows] = made.decisions

    def learn(self, rows: slice) -> None:
        labels = self.trial.observed[rows]
        if (labels >= 0).any():
            self.learner.learn(rows, labels)
            self.has_learnt = True

    def measure(self, rows: slice) -> dict[str, Any]:
        made = self.predictions[rows]
        is_right = (made.decisions == self.trial.truth[rows])[made.has_opinion]
        return {"accuracy": float(is_right.mean())} if len(is_right) else {}

    def result(self, history: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "method": self.settings.method,
            "seed": self.settings.seed,
            **measures(self.predictions, self.trial.truth),
            "rows": int(self.predictions.has_opinion.sum()),
            "batch_size": self.trial.batch_size,
            "noise_rate": self.trial.noise_rate,
        }

"""Several methods and seeds on one table, each compared with the first method."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from driftsieve.bench import metrics
from driftsieve.bench.learners import INCUMBENT, MAJORITY
from driftsieve.bench.prequential import Prequential
from driftsieve.bench.runner import play
from driftsieve.bench.trial import Trial
from driftsieve.model.settings import Runtime, Settings
from driftsieve.ops.comparison import NAMES, Comparison, Difference, Predictions, averaged, compare, measures, written

PERIODS = 20
"""The most points of a curve over time. More would each have too few rows of a rare class."""
HEADER = ("method", "accuracy", "balanced", "PR-AUC", "AUROC", "log loss", "seconds")
_SHOWN = ("accuracy", "balanced_accuracy", "pr_auc", "auroc", "log_loss")
_NO_DIFFERENCE = Difference(value=0.0, low=0.0, high=0.0)


@dataclass(frozen=True)
class Evaluated:
    """One method, over all seeds."""

    method: str
    results: list[dict[str, Any]]
    """One a seed, as `evaluate --json` prints them."""
    comparison: Comparison | None
    """Of the first method with this one. None for the first itself, and where they share too few rows."""
    periods: list[dict[str, float | None]]
    """Each period's last row, as `rows`, and its measures."""

    def row(self) -> list[str]:
        """The means, under `HEADER`."""
        means = {name: metrics.mean([result[name] for result in self.results]) for name in (*_SHOWN, "seconds")}
        return [self.method, *(written(name, means[name]) for name in _SHOWN), f"{means['seconds']:.1f}"]


def with_baselines(methods: Mapping[str, dict[str, Any]], trial: Trial) -> dict[str, dict[str, Any]]:
    baselines = [MAJORITY] if trial.incumbent is None else [INCUMBENT, MAJORITY]
    return {**methods, **{name: {} for name in baselines}}


def evaluate(
    trials: Mapping[int, Trial], methods: Mapping[str, dict[str, Any]], settings: Settings, runtime: Runtime
) -> Iterator[Evaluated]:
    """`trials` are by seed, and `methods` holds each one's options."""
    first_name = next(iter(methods))
    first: dict[int, Predictions] = {}
    for name, options in methods.items():
        results = []
        comparisons = []
        periods = []
        for seed, trial in trials.items():
            own = settings.model_copy(update={"method": name, "options": options, "seed": seed})
            experiment = Prequential(trial, own, runtime)
            result = play(experiment)
            made = experiment.predictions
            if name == first_name:
                first[seed] = made
                difference = {key: _NO_DIFFERENCE for key in NAMES if result[key] is not None}
            else:
                comparison = compare(first[seed], made, trial.truth)
                comparisons += [comparison] if comparison else []
                difference = _reversed(comparison)
            results.append(result | {"difference": difference})
            periods.append(_by_period(made, trial))
        yield Evaluated(
            method=name,
            results=results,
            comparison=averaged(comparisons, (first_name, name)) if comparisons else None,
            periods=[_means(seeds) for seeds in zip(*periods, strict=True)],
        )


def _reversed(comparison: Comparison | None) -> dict[str, Difference]:
    """The rival's figures minus the model's."""
    differences = comparison["difference"] if comparison else {}
    return {
        name: Difference(value=-own["value"], low=-own["high"], high=-own["low"]) for name, own in differences.items()
    }


def _by_period(made: Predictions, trial: Trial) -> list[dict[str, float | None]]:
    batches = trial.batches[1 + trial.delay :]
    edges = np.linspace(0, len(batches), min(len(batches), PERIODS) + 1).round().astype(int)
    periods = [slice(batches[start].start, batches[stop - 1].stop) for start, stop in pairwise(edges)]
    return [{"rows": rows.stop} | measures(made[rows], trial.truth[rows]) for rows in periods]


def _means(found: Sequence[dict[str, float | None]]) -> dict[str, float | None]:
    return {name: metrics.mean([own[name] for own in found]) for name in found[0]}

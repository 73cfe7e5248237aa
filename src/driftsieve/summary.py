"""What a model knows about itself, as JSON values."""

from typing import Any

import numpy as np

from driftsieve.learner import Learner
from driftsieve.monitor.accuracy import Accuracy, assess_accuracy
from driftsieve.monitor.labels import LabelNoise
from driftsieve.monitor.watch import Watch
from driftsieve.ops.ranking import pr_auc

PERIODS, PERIOD_ROWS = 20, 500
MATRIX_CLASSES = 20
WIDE = 0.25

UNCLEAR = (
    "Wrong labels cannot be told apart from overlapping classes here, so only ranges are known. "
    "Errors that follow from the inputs, as people's often do, come on top of them."
)
NO_BETTER = "The model is no better than always guessing the commonest label."


def _quality(watch: Watch, rows: slice) -> tuple[LabelNoise, Accuracy | None]:
    noise = watch.noise(rows)
    return noise, assess_accuracy(watch.ledger["guess"][rows], watch.ledger["given"][rows], noise)


def _figures(noise: LabelNoise, accuracy: Accuracy | None) -> dict[str, Any]:
    return {
        "noise_rate": noise.rate,
        "noise_interval": [noise.low, noise.high],
        "noise_is_clear": noise.is_clear,
        "tested_rows": accuracy.rows if accuracy else 0,
        "agreement": accuracy and accuracy.agreement,
        "majority_baseline": accuracy and accuracy.majority,
        "clean_accuracy": accuracy and accuracy.clean,
        "clean_accuracy_interval": accuracy and [accuracy.low, accuracy.high],
    }


def history(learner: Learner) -> list[dict[str, Any]]:
    """The figures of up to 20 periods of whole steps, over the ledger's rows, with T if there are few classes."""
    steps, order = learner.watch.ledger["step"], learner.classes.sorted_order()
    periods = int(np.clip(len(steps) // max(PERIOD_ROWS, 5 * len(order)), 1, PERIODS))
    cuts = np.searchsorted(steps, steps[np.arange(periods) * len(steps) // periods])
    found = []
    for start, stop in zip(edges := np.unique(cuts), [*edges[1:], len(steps)], strict=True):
        noise, accuracy = _quality(learner.watch, slice(start, stop))
        matrix = noise.transition[np.ix_(order, order)].tolist() if len(order) <= MATRIX_CLASSES else None
        period = {"from_step": int(steps[start]), "to_step": int(steps[stop - 1])}
        found.append(period | _figures(noise, accuracy) | {"noise_matrix": matrix})
    return found


def summarise(learner: Learner) -> dict[str, Any]:
    """Lists and matrices follow the order of `classes`."""
    watch, order = learner.watch, learner.classes.sorted_order()
    noise, accuracy = _quality(watch, watch.recent)
    recall = accuracy.recall[order].tolist() if accuracy else [np.nan] * len(order)
    return {
        "method": learner.settings.method,
        "steps": learner.driver.steps,
        "rows": learner.driver.rows,
        "unlabelled_rows": learner.unlabelled,
        "classes": [learner.classes.labels[index] for index in order],
        "class_counts": watch.counts[order].tolist(),
        **_figures(noise, accuracy),
        "noise_matrix": noise.transition[np.ix_(order, order)].tolist(),
        "recall": [None if np.isnan(share) else share for share in recall],
        "pr_auc": pr_auc(watch.tests.notes["scores"], watch.tests.y) if len(watch.tests) else None,
        "drift_events": watch.drift.listed(),
        "warnings": [UNCLEAR] * (not noise.is_clear) + [NO_BETTER] * bool(accuracy and not accuracy.beats_majority),
        "history": history(learner),
        "columns": learner.encoder.describe(),
        "settings": learner.settings.model_dump(),
    }


def headline(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The main figures in words. Where noise cannot be told from overlap, they are ranges alone."""

    def ranged(name: str, interval: str) -> str:
        span = "{:.1%} to {:.1%}".format(*summary[interval])
        return (
            f"{summary[name]:.1%} ({span})"
            if summary["noise_is_clear"] and np.ptp(summary[interval]) < WIDE
            else f"between {span.replace('to', 'and')}"
        )

    lines = [("method", summary["method"]), ("steps", f"{summary['steps']:,}"), ("rows", f"{summary['rows']:,}")]
    lines += [("unlabelled rows", f"{summary['unlabelled_rows']:,}")] * bool(summary["unlabelled_rows"])
    lines += [("noise rate", ranged("noise_rate", "noise_interval"))]
    if not summary["tested_rows"]:
        return [*lines, ("clean accuracy", "not known until a second batch")]
    return [
        *lines,
        ("clean accuracy", ranged("clean_accuracy", "clean_accuracy_interval")),
        ("agreement", f"{summary['agreement']:.1%} with the last {summary['tested_rows']:,} tested labels"),
        ("majority baseline", f"{summary['majority_baseline']:.1%}"),
        *([("PR-AUC", f"{summary['pr_auc']:.3f} on the given labels")] if summary["pr_auc"] is not None else []),
    ]

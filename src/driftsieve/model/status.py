"""What a model knows about itself, as JSON values."""

from typing import Any, TypedDict

import numpy as np

from driftsieve.core.errors import listing
from driftsieve.model.model import Model
from driftsieve.monitor.accuracy import Accuracy, assess_accuracy
from driftsieve.monitor.curves import Curves, curves
from driftsieve.monitor.events import ListedEvent
from driftsieve.noise.estimate import LabelNoise
from driftsieve.noise.transition import ROWS_PER_CLASS

PERIODS, PERIOD_ROWS = 20, 500
MATRIX_CLASSES = 20
WIDE = 0.25

UNCLEAR = (
    "Wrong labels cannot be told apart from overlapping classes here, so only ranges are known. "
    "Errors that follow from the inputs, as people's often do, come on top of them."
)
NO_BETTER = "The model is no better than always guessing the commonest label."


class Figures(TypedDict):
    """Those on accuracy are None until a batch has been tested."""

    noise_rate: float
    noise_interval: list[float]
    noise_is_clear: bool
    tested_rows: int
    agreement: float | None
    majority_baseline: float | None
    clean_accuracy: float | None
    clean_accuracy_interval: list[float] | None


class Period(Figures):
    from_step: int
    to_step: int
    from_time: str | None
    to_time: str | None
    noise_matrix: list[list[float]] | None


class Status(Figures):
    """docs/monitoring.md explains each key. Lists and matrices follow the order of `classes`."""

    method: str
    steps: int
    rows: int
    unlabelled_rows: int
    classes: list[Any]
    class_counts: list[int]
    noise_matrix: list[list[float]]
    recall: list[float | None]
    pr_auc: float | None
    decisions: Curves | None
    gaps: dict[str, int]
    gaps_counted_in: int
    drift_events: list[ListedEvent]
    warnings: list[str]
    history: list[Period]
    columns: dict[str, str]
    settings: dict[str, Any]


def _accuracy(model: Model, rows: slice, noise: LabelNoise) -> Accuracy | None:
    return assess_accuracy(model.ledger.entries.guess[rows], model.ledger.entries.given[rows], noise)


def _figures(noise: LabelNoise, accuracy: Accuracy | None) -> Figures:
    return Figures(
        noise_rate=noise.rate,
        noise_interval=[noise.low, noise.high],
        noise_is_clear=noise.is_clear,
        tested_rows=accuracy.rows if accuracy else 0,
        agreement=accuracy.agreement if accuracy else None,
        majority_baseline=accuracy.majority if accuracy else None,
        clean_accuracy=accuracy.clean if accuracy else None,
        clean_accuracy_interval=[accuracy.low, accuracy.high] if accuracy else None,
    )


def history(model: Model) -> list[Period]:
    """The figures of up to 20 periods of whole steps, over the ledger's rows, with T if there are few classes."""
    steps, order = model.ledger.entries.step, model.classes.sorted_order()
    periods = int(np.clip(len(steps) // max(PERIOD_ROWS, 5 * len(order)), 1, PERIODS))
    cuts = np.searchsorted(steps, steps[np.arange(periods) * len(steps) // periods])
    found: list[Period] = []
    for start, stop in zip(edges := np.unique(cuts), [*edges[1:], len(steps)], strict=True):
        noise = model.noise(rows := slice(start, stop))
        matrix = noise.transition[np.ix_(order, order)].tolist() if len(order) <= MATRIX_CLASSES else None
        figures = _figures(noise, _accuracy(model, rows, noise))
        first, last, timeline = int(steps[start]), int(steps[stop - 1]), model.monitor.timeline
        found.append(
            {
                "from_step": first,
                "to_step": last,
                "from_time": timeline.start(first),
                "to_time": timeline.end(last),
                **figures,
                "noise_matrix": matrix,
            }
        )
    return found


def _warnings(model: Model, noise: LabelNoise, accuracy: Accuracy | None) -> list[str]:
    few = [
        model.classes.labels[index] for index in model.classes.sorted_order() if model.counts[index] < ROWS_PER_CLASS
    ]
    return [
        *[UNCLEAR] * (not noise.is_clear),
        *[NO_BETTER] * bool(accuracy and not accuracy.beats_majority),
        *[f"Too few rows to judge, with under {ROWS_PER_CLASS} each: the classes {listing(few)}."] * bool(few),
    ]


def _decisions(model: Model, noise: LabelNoise) -> Curves | None:
    arrivals, recent = model.monitor.arrivals, model.monitor.recent
    if not len(arrivals.labels):
        return None
    return curves(model.weighted(arrivals.scores[recent]), arrivals.labels[recent], noise, model.classes.labels)


def summarise(model: Model) -> Status:
    order, noise = model.classes.sorted_order(), model.noise()
    accuracy = _accuracy(model, model.monitor.recent, noise)
    recall = accuracy.recall[order].tolist() if accuracy else [np.nan] * len(order)
    return {
        "method": model.settings.method,
        "steps": model.steps,
        "rows": model.rows,
        "unlabelled_rows": model.unlabelled,
        "classes": [model.classes.labels[index] for index in order],
        "class_counts": model.counts[order].tolist(),
        **_figures(noise, accuracy),
        "noise_matrix": noise.transition[np.ix_(order, order)].tolist(),
        "recall": [None if np.isnan(share) else share for share in recall],
        "pr_auc": model.monitor.arrivals.pr_auc,
        "decisions": _decisions(model, noise),
        "gaps": dict(sorted(model.monitor.profile.gaps.items(), key=lambda item: (-item[1], item[0]))),
        "gaps_counted_in": model.monitor.profile.counted,
        "drift_events": model.events,
        "warnings": _warnings(model, noise, accuracy),
        "history": history(model),
        "columns": model.encoder.describe(),
        "settings": model.settings.model_dump(),
    }


def headline(summary: Status) -> list[tuple[str, str]]:
    """The main figures in words. Where noise cannot be told from overlap, they are ranges alone."""

    def ranged(value: float, low: float, high: float) -> str:
        if summary["noise_is_clear"] and high - low < WIDE:
            return f"{value:.1%} ({low:.1%} to {high:.1%})"
        return f"between {low:.1%} and {high:.1%}"

    lines = [("method", summary["method"]), ("steps", f"{summary['steps']:,}"), ("rows", f"{summary['rows']:,}")]
    lines += [("unlabelled rows", f"{summary['unlabelled_rows']:,}")] * bool(summary["unlabelled_rows"])
    lines += [("noise rate", ranged(summary["noise_rate"], *summary["noise_interval"]))]
    if summary["clean_accuracy"] is None or summary["clean_accuracy_interval"] is None:
        return [*lines, ("clean accuracy", "not known until a second batch")]
    return [
        *lines,
        ("clean accuracy", ranged(summary["clean_accuracy"], *summary["clean_accuracy_interval"])),
        ("agreement", f"{summary['agreement']:.1%} with the last {summary['tested_rows']:,} tested labels"),
        ("majority baseline", f"{summary['majority_baseline']:.1%}"),
        *([("PR-AUC", f"{summary['pr_auc']:.3f} on the given labels")] if summary["pr_auc"] is not None else []),
    ]

"""What a model knows about itself, as JSON values."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from driftsieve.assessment.reviewed import Reviewed
from driftsieve.core.errors import listing
from driftsieve.model.model import Model
from driftsieve.monitor.accuracy import Accuracy, assess_accuracy
from driftsieve.monitor.curves import Curves
from driftsieve.monitor.events import ListedEvent
from driftsieve.monitor.sources import Rated
from driftsieve.noise.estimate import CLEAR_WIDTH, LabelNoise
from driftsieve.noise.survey import NORMAL_95
from driftsieve.noise.transition import ROWS_PER_CLASS
from driftsieve.ops.ranking import pr_auc

PERIODS, PERIOD_ROWS = 20, 500
MATRIX_CLASSES = 20
WIDE, SETTLED = 0.25, 0.05

UNCLEAR = (
    "Wrong labels cannot be told apart from overlapping classes here, so only ranges are known. "
    "Errors that follow from the inputs, as people's often do, come on top of them."
)
MISSABLE = (
    "Rows that look like {} often have another label. Those may be missed labels, which the noise rate would not show. "
    "A review (driftsieve review) draws such rows, and would settle it."
)
NO_BETTER = "The model is no better than always guessing the commonest label."
UNSEEN = (
    "Noise and accuracy are estimated from the given labels alone, so mistakes that follow from the inputs are unseen."
)
NEEDED = "Reviewing {:,} more drawn rows (driftsieve review) would settle both to about {:.0f} points either way."
FROM_REVIEWS = "Noise and accuracy come from {:,} reviewed rows that were drawn at random."
PICKED = (
    "Another {:,} reviewed rows, {:.0%} of them wrong, were picked rather than drawn, and prove nothing of the rest."
)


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
    """docs/guides/monitoring.md explains each key. Lists and matrices follow the order of `classes`."""

    method: str
    steps: int
    rows: int
    unlabelled_rows: int
    classes: list[Any]
    class_counts: list[int]
    noise_matrix: list[list[float]]
    recall: list[float | None]
    reviewed_rows: int
    estimates_from_reviews: bool
    reviews_needed: int
    basis: str
    sources: list[Rated]
    pr_auc: float | None
    decisions: Curves | None
    gaps: dict[str, int]
    gaps_counted_in: int
    drift_events: list[ListedEvent]
    warnings: list[str]
    history: list[Period]
    columns: dict[str, str]
    settings: dict[str, Any]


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
    entries = model.ledger.entries
    steps = entries.step
    order = model.classes.sorted_order()
    periods = int(np.clip(len(steps) // max(PERIOD_ROWS, 5 * len(order)), 1, PERIODS))
    edges = np.unique(np.searchsorted(steps, steps[np.arange(periods) * len(steps) // periods]))
    timeline = model.monitor.timeline
    found: list[Period] = []
    for start, stop in zip(edges, [*edges[1:], len(steps)], strict=True):
        rows = slice(start, stop)
        noise = model.assessment.noise_of(rows)
        matrix = noise.transition[np.ix_(order, order)].tolist() if len(order) <= MATRIX_CLASSES else None
        figures = _figures(noise, assess_accuracy(entries.guess[rows], entries.given[rows], noise))
        first = int(steps[start])
        last = int(steps[stop - 1])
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
    labels = model.classes.labels
    few = [labels[index] for index in model.classes.sorted_order() if model.counts[index] < ROWS_PER_CLASS]
    found = []
    if noise.high - noise.low > CLEAR_WIDTH and not noise.from_reviews:
        found.append(UNCLEAR)
    elif noise.missable:
        found.append(MISSABLE.format(listing([labels[index] for index in noise.missable])))
    if accuracy and not accuracy.beats_majority:
        found.append(NO_BETTER)
    if few:
        found.append(f"Too few rows to judge, with under {ROWS_PER_CLASS} each: the classes {listing(few)}.")
    return found


def _reviews_needed(figures: Figures, reviewed: float) -> int:
    """How many more would bring both intervals within `SETTLED` either way, in fifties."""
    intervals = [figures["noise_interval"], figures["clean_accuracy_interval"] or [0, 1]]
    if reviewed:
        more = reviewed * (max((high - low) / 2 / SETTLED for low, high in intervals) ** 2 - 1)
    else:  # as for a plain sample, and supposing that some mistakes are unseen
        shares = np.clip([figures["noise_rate"], 1 - (figures["clean_accuracy"] or 0.5)], 0.15, 0.5)
        more = (shares * (1 - shares)).max() * (NORMAL_95 / SETTLED) ** 2
    return max(50 * int(np.ceil(more / 50)), 0)


def _basis(reviewed: Reviewed, from_reviews: bool, needed: int) -> str:
    drawn, picked = int(reviewed.is_drawn.sum()), reviewed.answered.take(~reviewed.is_drawn)
    said = [FROM_REVIEWS.format(drawn) if from_reviews else UNSEEN]
    if drawn and reviewed.worth < drawn / 2:
        said.append(f"The {drawn:,} reviews count as {reviewed.worth:,.0f}, since the stream has moved on.")
    if count := len(picked.truth):
        said.append(PICKED.format(count, (picked.truth != picked.given).mean()))
    said += [NEEDED.format(needed, 100 * SETTLED)] * bool(needed)
    return " ".join(said)


def summarise(model: Model, brief: bool = False) -> Status:
    """If `brief`, the `history` is empty, since its estimates take most of the time."""
    assessment = model.assessment
    noise = assessment.noise
    order = model.classes.sorted_order()
    figures = _figures(noise, assessment.tested)
    if assessment.accuracy:
        figures["clean_accuracy"] = assessment.accuracy.value
        figures["clean_accuracy_interval"] = [assessment.accuracy.low, assessment.accuracy.high]
    needed = _reviews_needed(figures, assessment.reviewed.worth if noise.from_reviews else 0)
    recall = [np.nan] * len(order) if assessment.recall is None else assessment.recall[order].tolist()
    tested = model.monitor.tested()
    return {
        "method": model.settings.method,
        "steps": model.steps,
        "rows": model.rows,
        "unlabelled_rows": model.unlabelled,
        "classes": [model.classes.labels[index] for index in order],
        "class_counts": model.counts[order].tolist(),
        **figures,
        "noise_matrix": noise.transition[np.ix_(order, order)].tolist(),
        "recall": [None if np.isnan(share) else share for share in recall],
        "reviewed_rows": model.monitor.reviews.total,
        "estimates_from_reviews": noise.from_reviews,
        "reviews_needed": needed,
        "basis": _basis(assessment.reviewed, noise.from_reviews, needed),
        "sources": model.monitor.sources.ranking(),
        "pr_auc": pr_auc(*tested) if len(tested[1]) else None,
        "decisions": assessment.curves(),
        "gaps": dict(sorted(model.monitor.profile.gaps.items(), key=lambda item: (-item[1], item[0]))),
        "gaps_counted_in": model.monitor.profile.counted,
        "drift_events": model.events,
        "warnings": _warnings(model, noise, assessment.tested),
        "history": [] if brief else history(model),
        "columns": model.encoder.describe(),
        "settings": model.settings.model_dump(),
    }


def is_noise_known(summary: Mapping[str, Any]) -> bool:
    """Whether wrong labels can be told from overlapping classes, by the labels themselves or by reviews."""
    return bool(summary["noise_is_clear"] or summary["estimates_from_reviews"])


def has_point_estimate(summary: Mapping[str, Any], low: float, high: float) -> bool:
    """Whether an estimate with this interval is shown as a value, or only as a range."""
    return is_noise_known(summary) and high - low < WIDE


def headline(summary: Status) -> list[tuple[str, str]]:
    """The main figures in words. Where noise cannot be told from overlap, they are ranges alone."""

    def ranged(value: float, low: float, high: float) -> str:
        if has_point_estimate(summary, low, high):
            return f"{value:.1%} ({low:.1%} to {high:.1%})"
        return f"between {low:.1%} and {high:.1%}"

    lines = [("method", summary["method"]), ("steps", f"{summary['steps']:,}"), ("rows", f"{summary['rows']:,}")]
    lines += [("unlabelled rows", f"{summary['unlabelled_rows']:,}")] * bool(summary["unlabelled_rows"])
    lines += [("reviewed rows", f"{summary['reviewed_rows']:,}")] * bool(summary["reviewed_rows"])
    lines += [("noise rate", ranged(summary["noise_rate"], *summary["noise_interval"]))]
    if summary["clean_accuracy"] is None or summary["clean_accuracy_interval"] is None:
        return [*lines, ("clean accuracy", "not known until a second batch")]
    lines += [("clean accuracy", ranged(summary["clean_accuracy"], *summary["clean_accuracy_interval"]))]
    if summary["agreement"] is None:
        return lines
    return [
        *lines,
        ("agreement", f"{summary['agreement']:.1%} with the last {summary['tested_rows']:,} tested labels"),
        ("majority baseline", f"{summary['majority_baseline']:.1%}"),
        *([("PR-AUC", f"{summary['pr_auc']:.3f} on the given labels")] if summary["pr_auc"] is not None else []),
    ]

"""The report's charts, as SVG in base 64. They hold none of the user's text."""

import base64
import io
from typing import Any, cast

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from driftsieve.model.status import Status
from driftsieve.monitor.curves import Curves
from driftsieve.monitor.timeline import Timeline

COLOURS = {"inputs": "#7b5ea7", "relation": "#d1495b", "noise": "#e09f3e", "class": "#2a9d8f", "source": "#8c564b"}
CLASS_COLOURS = ("#1f77b4", "#d1495b", "#2a9d8f", "#e09f3e", "#7b5ea7", "#56636f")
MARKED_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
DATED_BY_DAY = 5 * 86_400
"""Over more seconds than this, ticks leave out the time of day."""
BOUND_TERMS = ("buffer_loss", "new_loss", "discrepancy", "covering_radius")


def new_axes(width: float = 4.4) -> Axes:
    """So narrow that a phone shows its text at about the size that it is drawn in."""
    axes = Figure(figsize=(width, 2.9), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    return axes


def _step_axes(timeline: Timeline) -> Axes:
    """Each tick has its step's time below it, if that is known."""

    def label(step: float, position: int) -> str:
        time = timeline.start(int(step)) or ""
        return "\n".join([f"{step:.0f}", *(time[:16].split("T")[:parts] if time else ())])

    is_brief = len(timeline.spans) and np.ptp(timeline.spans[:, 1]) < DATED_BY_DAY
    axes, parts = new_axes(), 2 if is_brief else 1
    axes.xaxis.set_major_locator(MaxNLocator(3 if len(timeline.spans) else "auto", integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(label))
    axes.tick_params(axis="x", labelsize=9)
    axes.set_xlabel("step")
    return axes


def _share_axes(across: str, up: str) -> Axes:
    axes = new_axes(3.7)
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1.04), ylim=(0, 1.06))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return axes


def encoded(axes: Axes) -> str:
    figure = axes.get_figure(root=True)
    assert figure is not None
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper left", ncols=2, frameon=False, fontsize=9)
    with rc_context({"svg.hashsalt": "driftsieve"}):
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()


def over_time(
    summary: Status, timeline: Timeline, name: str, interval: str, others: tuple[str, ...] = ()
) -> str | None:
    """A share with its interval, further shares, and a mark for each drift event.

    The share itself is left out where noise cannot be told from overlap: for that period, or for all if that is so now.
    """
    periods = [period for period in cast(list[dict[str, Any]], summary["history"]) if period[name] is not None]
    if not periods:
        return None
    axes, steps = _step_axes(timeline), [(period["from_step"] + period["to_step"]) / 2 for period in periods]
    low, high = np.array([period[interval] for period in periods]).T
    axes.fill_between(steps, low, high, alpha=0.15, linewidth=0, label=f"range of {name}".replace("_", " "))
    axes.vlines(steps, low, high, alpha=0.25)
    if summary["noise_is_clear"]:
        exact = [period[name] if period["noise_is_clear"] else np.nan for period in periods]
        axes.plot(steps, exact, "o-", markersize=3, label=name.replace("_", " "), gid="estimate")
    for other, style in zip(others, (".-", ":"), strict=False):
        axes.plot(steps, [period[other] for period in periods], style, color="#555", label=other.replace("_", " "))
    for kind, colour in COLOURS.items():
        marks = [event["step"] for event in summary["drift_events"] if event["kind"] == kind]
        for position, step in enumerate(step for step in marks if step >= periods[0]["from_step"]):
            axes.axvline(
                step, color=colour, linestyle="--", linewidth=1.2, label=None if position else f"drift: {kind}"
            )
    axes.set_ylim(0, 1.02 if others else min(max(high.max() * 1.2, 0.1), 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return encoded(axes)


def _mark_cuts(axes: Axes, points: list[tuple[float, float, float]]) -> None:
    """Write the threshold beside a few of a curve's points, but for those that would overlap."""
    last = np.full(2, np.inf)
    for cut, *place in points:
        if cut in MARKED_CUTS and np.hypot(*(place - last)) > 0.08:
            axes.plot(*(last := np.array(place)), "o", color=CLASS_COLOURS[0], markersize=4)
            axes.annotate(f"{cut:g}", (last[0], last[1]), (-4, -11), textcoords="offset points", fontsize=9, ha="right")


def precision_recall(curves: Curves) -> str:
    """The classes take `CLASS_COLOURS` in turn."""
    axes, classes = _share_axes("recall", "precision"), curves["precision_recall"]
    for curve, colour in zip(classes, CLASS_COLOURS, strict=False):
        points = curve["points"]
        axes.plot([p["recall"] for p in points], [p["precision"] for p in points], ".-", color=colour, markersize=2)
    _mark_cuts(axes, [(point["threshold"], point["recall"], point["precision"]) for point in classes[0]["points"]])
    return encoded(axes)


def accuracy_coverage(curves: Curves) -> str:
    axes, points = _share_axes("coverage", "accuracy"), curves["accuracy_coverage"]
    axes.plot([point["coverage"] for point in points], [point["accuracy"] for point in points], ".-", markersize=2)
    _mark_cuts(axes, [(point["min_confidence"], point["coverage"], point["accuracy"]) for point in points[::-1]])
    return encoded(axes)


def reliability(curves: Curves) -> str:
    """A dot's area grows with its rows."""
    axes = _share_axes("confidence", "right")
    sure, right, rows = np.array([[b["confidence"], b["accuracy"], b["rows"]] for b in curves["reliability"]]).T
    axes.plot([0, 1], [0, 1], ":", color="#555")
    axes.plot(sure, right, color=CLASS_COLOURS[0], linewidth=1)
    axes.scatter(sure, right, 6 + 120 * rows / rows.max(), CLASS_COLOURS[0])
    return encoded(axes)


def bound_terms(measures: list[dict[str, Any]], timeline: Timeline) -> str:
    axes = _step_axes(timeline)
    for term in BOUND_TERMS:
        values = [step.get(term, np.nan) for step in measures]
        axes.plot([step["step"] for step in measures], values, ".-", label=term.replace("_", " "))
    return encoded(axes)


def cluster_weights(measures: list[dict[str, Any]], timeline: Timeline) -> str:
    """Clusters are found afresh at each step, so they are stacked from the nearest to the new batch upward."""
    axes, steps = _step_axes(timeline), [step["step"] for step in measures]
    masses = np.zeros((len(measures), max(len(step["cluster_mass"]) for step in measures)))
    for row, step in zip(masses, measures, strict=True):
        mass, gaps = step["cluster_mass"], step["cluster_discrepancy"]
        row[: len(mass)] = np.array(mass)[np.argsort(gaps[: len(mass)])]
    for rank, below in enumerate((masses.cumsum(1) - masses).T):
        axes.bar(steps, masses[:, rank], bottom=below, label=f"cluster {rank + 1}")
    axes.set_ylabel("weight")
    return encoded(axes)

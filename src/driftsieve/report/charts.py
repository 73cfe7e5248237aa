"""The report's charts, as SVG in base 64. They hold none of the user's text."""

import base64
import io
from typing import Any, cast

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from driftsieve.model.status import Status

COLOURS = {"inputs": "#7b5ea7", "relation": "#d1495b", "noise": "#e09f3e"}
BOUND_TERMS = ("buffer_loss", "new_loss", "discrepancy", "covering_radius")


def _axes(height: float = 2.9) -> Axes:
    axes = Figure(figsize=(5.6, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("step")
    axes.grid(axis="y", alpha=0.25)
    return axes


def _encoded(axes: Axes) -> str:
    figure = axes.get_figure(root=True)
    assert figure is not None
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper left", ncols=3, frameon=False, fontsize=8)
    with rc_context({"svg.hashsalt": "driftsieve"}):
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()


def over_time(summary: Status, name: str, interval: str, others: tuple[str, ...] = ()) -> str | None:
    """A share with its interval, further shares, and a mark for each drift event."""
    periods = [period for period in cast(list[dict[str, Any]], summary["history"]) if period[name] is not None]
    if not periods:
        return None
    axes, steps = _axes(), [(period["from_step"] + period["to_step"]) / 2 for period in periods]
    low, high = np.array([period[interval] for period in periods]).T
    axes.fill_between(steps, low, high, alpha=0.15, linewidth=0)
    axes.vlines(steps, low, high, alpha=0.25)
    axes.plot(steps, [period[name] for period in periods], "o-", markersize=3, label=name.replace("_", " "))
    for other, style in zip(others, ("-", ":"), strict=False):
        axes.plot(steps, [period[other] for period in periods], style, color="#555", label=other.replace("_", " "))
    for kind, colour in COLOURS.items():
        marks = [event["step"] for event in summary["drift_events"] if event["kind"] == kind]
        for position, step in enumerate(step for step in marks if step >= periods[0]["from_step"]):
            axes.axvline(
                step, color=colour, linestyle="--", linewidth=1.2, label=None if position else f"drift: {kind}"
            )
    axes.set_ylim(0, 1.02 if others else min(max(high.max() * 1.2, 0.1), 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _encoded(axes)


def bound_terms(measures: list[dict[str, Any]]) -> str:
    axes = _axes()
    for term in BOUND_TERMS:
        values = [step.get(term, np.nan) for step in measures]
        axes.plot([step["step"] for step in measures], values, ".-", label=term.replace("_", " "))
    return _encoded(axes)


def cluster_weights(measures: list[dict[str, Any]]) -> str:
    """Clusters are found afresh at each step, so they are stacked from the nearest to the new batch upward."""
    axes, steps = _axes(), [step["step"] for step in measures]
    masses = np.zeros((len(measures), max(len(step["cluster_mass"]) for step in measures)))
    for row, step in zip(masses, measures, strict=True):
        mass, gaps = step["cluster_mass"], step["cluster_discrepancy"]
        row[: len(mass)] = np.array(mass)[np.argsort(gaps[: len(mass)])]
    for rank, below in enumerate((masses.cumsum(1) - masses).T):
        axes.bar(steps, masses[:, rank], bottom=below, label=f"cluster {rank + 1}")
    axes.set_ylabel("weight")
    return _encoded(axes)

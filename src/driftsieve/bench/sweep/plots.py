"""A sweep's results as plots."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftsieve.bench.sweep.grid import Cell, Sweep
from driftsieve.bench.sweep.tables import Results, runs_of

COLUMNS = 4


def _over_time(axes: Axes, cells: list[Cell], results: Results) -> None:
    for cell in cells:
        tested = [[step for step in run["history"] if "accuracy" in step] for run in runs_of(cell, results)]
        accuracy = np.mean([[100 * step["accuracy"] for step in steps] for steps in tested], axis=0)
        axes.plot([step["rows"] for step in tested[0]], accuracy, ".-", markersize=3, linewidth=1, label=cell.label)
    axes.set_xlabel("rows learnt")


def _sensitivity(axes: Axes, cells: list[Cell], results: Results) -> None:
    """The grid's first axis runs along x, and each setting of the others is a line."""
    first, *others = cells[0].axes
    lines: dict[str, list[Cell]] = {}
    for cell in cells:
        label = " ".join([cell.method, cell.noise, *(f"{name}={cell.axes[name]}" for name in others)])
        lines.setdefault(label, []).append(cell)
    for label, line in lines.items():
        values = [[100 * run["accuracy"] for run in runs_of(cell, results)] for cell in line]
        deviations = [np.std(seeds, ddof=1) if len(seeds) > 1 else 0 for seeds in values]
        places = [str(cell.axes[first]) for cell in line]
        axes.errorbar(places, list(map(np.mean, values)), deviations, marker="o", capsize=3, label=label)
    axes.set_xlabel(first)


def _draw(
    path: Path, panels: Mapping[Any, list[Cell]], draw: Callable[[Axes, list[Cell], Results], None], results: Results
) -> None:
    if not panels:
        path.unlink(missing_ok=True)
        return
    columns = min(len(panels), COLUMNS)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(4.5 * columns, 3.8 * rows), layout="constrained")
    for position, ((title, _), cells) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, position, title=title, ylabel="accuracy, %")
        if len(cells) > 10:
            axes.set_prop_cycle(color=[colormaps["tab20"](shade) for shade in range(20)])
        draw(axes, cells, results)
        axes.legend(fontsize=6, ncols=1 + (len(cells) > 8), frameon=False)
    figure.savefig(path, dpi=100)


def write_plots(sweep: Sweep, results: Results, folder: Path) -> None:
    """accuracy.png, and sensitivity.png if a grid has an axis of options."""
    by_noise: dict[tuple[str, str], list[Cell]] = {}
    by_grid: dict[tuple[str, int], list[Cell]] = {}
    for cell in sweep.cells:
        if runs_of(cell, results):
            by_noise.setdefault((f"{cell.scenario}, {cell.noise}", cell.plans[0].preset), []).append(cell)
            if cell.axes:
                by_grid.setdefault((cell.scenario, cell.grid), []).append(cell)
    with rc_context({"text.parse_math": False}):
        _draw(folder / "accuracy.png", by_noise, _over_time, results)
        _draw(folder / "sensitivity.png", by_grid, _sensitivity, results)

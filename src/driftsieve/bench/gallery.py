"""A picture of a stream, as in Figures 1 to 3 of the CNLDD paper."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import Plan
from driftsieve.bench.scenarios import Scenario, StreamConfig
from driftsieve.core.errors import InputError

ROWS, COLUMNS = 3, 12


def stream_figure(plan: Plan, data: Path) -> Figure:
    """Time runs to the right. Each image is under its observed label, which is red if it is wrong."""
    config = StreamConfig.parse(plan.stream | {"frozen": False}, "The stream")
    scenario = Scenario(plan.scenario, data, config, "cpu")
    if scenario.data.modality != "image":
        raise InputError(f"Only a stream of images can be drawn, and {plan.scenario} has {scenario.data.modality}s.")
    stream, figure = scenario.stream(NoiseSpec.parse(plan.noise), plan.seed), Figure((1.1 * COLUMNS, 1.5 * ROWS))
    named = not (scenario.data.classes_per_task or config.shuffle)
    positions = np.linspace(0, len(stream.x) - 1, ROWS * COLUMNS).astype(int)
    for place, (axes, row) in enumerate(zip(figure.subplots(ROWS, COLUMNS).T.flat, positions, strict=True)):
        axes.imshow(stream.x[row].transpose(1, 2, 0))
        colour = "black" if stream.observed[row] == stream.truth[row] else "red"
        axes.set_title(scenario.data.classes[stream.observed[row]], color=colour, fontsize=9)
        axes.set(xticks=[], yticks=[])
        if place % ROWS == ROWS - 1:
            stage = int(np.searchsorted(stream.stages, row, side="right"))
            axes.set_xlabel(f"row {row + 1:,}\n{scenario.data.domains[stage] if named else f'task {stage + 1}'}")
    figure.suptitle(f"{plan.scenario}, noise {plan.noise}: wrong labels are red")
    figure.set_layout_engine("constrained")
    return figure


def draw_stream(plan: Plan, data: Path, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--draw writes PNG, PDF or SVG. End {path} in .png, .pdf or .svg.")
    with rc_context({"text.parse_math": False}):
        stream_figure(plan, data).savefig(path, dpi=100)

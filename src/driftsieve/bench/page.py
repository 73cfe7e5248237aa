"""The page that `evaluate -o` writes: the measures, their differences, and their course over time."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from driftsieve.bench.evaluate import HEADER, Evaluated
from driftsieve.ops.comparison import NAMES, written_difference
from driftsieve.report import charts

COLOURS = [to_hex(colormaps["tab10"](shade)) for shade in range(10)]


def evaluation_html(methods: Sequence[Evaluated], title: str) -> str:
    loaders = [PackageLoader("driftsieve.bench", "."), PackageLoader("driftsieve.report", ".")]
    templates = Environment(loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined)
    drawn = {name: _over_time(methods, measure) for measure, name in NAMES.items()}
    return templates.get_template("evaluation.html").render(
        title=title,
        methods=methods,
        colours=COLOURS,
        header=HEADER,
        names=NAMES,
        written_difference=written_difference,
        charts={name: chart for name, chart in drawn.items() if chart},
    )


def _over_time(methods: Sequence[Evaluated], measure: str) -> str | None:
    curves = np.array([[period[measure] for period in own.periods] for own in methods], float)
    if np.isnan(curves).all():
        return None
    axes = charts.new_axes()
    rows = np.array([period["rows"] for period in methods[0].periods], float)
    for curve, colour in zip(curves, cycle(COLOURS)):
        axes.plot(rows, curve, ".-", color=colour)
    axes.set_xlabel("row")
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if measure.endswith("accuracy"):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return charts.encoded(axes)

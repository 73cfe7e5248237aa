"""One page that needs no network. The template escapes all that it is given, and no script but its own may run."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import cast

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftsieve.model.forgetting import older_rows
from driftsieve.model.model import Model
from driftsieve.model.overview import overview
from driftsieve.model.status import MATRIX_CLASSES, Status, headline, is_noise_known
from driftsieve.model.verdict import command
from driftsieve.ops import comparison
from driftsieve.report import charts
from driftsieve.report.classes import class_rows
from driftsieve.report.columns import column_rows
from driftsieve.report.inputs import DRAWN_INPUTS, LATEST_INPUTS, InputRow, input_rows, is_over, period
from driftsieve.review.audit import queued_suspects
from driftsieve.store.folder import Logged


def report_html(model: Model, title: str, folder: str = "MODEL", log: Sequence[Logged] = ()) -> bytes:
    """`folder` is what the page's commands call the model, and the `log` of that folder dates the commit."""
    known, findings = overview(model, folder)
    summary = cast(Status, known)
    inputs = input_rows(model, summary["drift_events"], folder)
    curves = summary["decisions"]
    plots = charts.precision_recall, charts.accuracy_coverage, charts.reliability
    script = files(__package__).joinpath("search.js").read_text("utf-8")
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    html = templates.get_template("page.html").render(
        title=title,
        summary=summary,
        dates=_dates(model, inputs, log),
        command=lambda *words: command(folder, *words),
        findings=findings,
        headline=headline(summary),
        comparison=comparison,
        inputs=inputs,
        drawn_inputs=inputs[-DRAWN_INPUTS:],
        first_listed=len(inputs) - LATEST_INPUTS,
        older_rows=older_rows(model.history, model.rows),
        period=period,
        is_over=is_over,
        charts=_charts(model, summary),
        classes=class_rows(summary),
        is_noise_known=is_noise_known(summary),
        has_matrix=is_noise_known(summary) and len(summary["classes"]) <= MATRIX_CLASSES,
        decisions=curves and [plot(curves) for plot in plots],
        colours=charts.CLASS_COLOURS,
        columns=column_rows(model),
        n_columns=len(model.encoder.columns),
        suspects=[suspect for suspect in queued_suspects(model) if suspect["flagged"]],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return html.encode(errors="replace")


def _dates(model: Model, inputs: Sequence[InputRow], log: Sequence[Logged]) -> list[str]:
    """Which state of the model the page shows. The time of writing is left out: it would pass for the model's."""
    written = next((own["time"] for own in log if own["commit"] == model.commit), None)
    time = written or (inputs[-1].listed["time"] if inputs else None)
    latest = model.monitor.timeline.end(model.steps)
    parts = [
        model.commit and f"commit {model.commit}",
        time and f"as of {time[:16].replace('T', ' ')} UTC",
        latest and f"learnt up to {period(latest)}",
    ]
    return [part for part in parts if part]


def _charts(model: Model, summary: Status) -> dict[str, str]:
    timeline = model.monitor.timeline
    measures = [step for step in model.measures if step.get("cluster_mass")]
    drawn = {
        "Accuracy over time": charts.over_time(
            summary, timeline, "clean_accuracy", "clean_accuracy_interval", ("agreement", "majority_baseline")
        ),
        "Label noise over time": charts.over_time(summary, timeline, "noise_rate", "noise_interval"),
        "Terms of CNLDD's bound": charts.bound_terms(measures, timeline) if measures else None,
        "Weights of the buffer's clusters": charts.cluster_weights(measures, timeline) if measures else None,
    }
    return {name: chart for name, chart in drawn.items() if chart}

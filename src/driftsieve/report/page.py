"""One page that needs no network. The template escapes all that it is given, and no script but its own may run."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftsieve.data.output import Output
from driftsieve.model.model import Model
from driftsieve.model.status import MATRIX_CLASSES, headline, is_noise_known, summarise
from driftsieve.report import charts
from driftsieve.report.classes import class_rows
from driftsieve.report.columns import column_rows
from driftsieve.review.audit import queued_suspects


def write_report(model: Model, out: Output, title: str) -> None:
    out.write_bytes(report_html(model, title).encode(errors="replace"))


def report_html(model: Model, title: str) -> str:
    summary, timeline = summarise(model), model.monitor.timeline
    measures, curves = [step for step in model.measures if step.get("cluster_mass")], summary["decisions"]
    drawn = {
        "Accuracy over time": charts.over_time(
            summary, timeline, "clean_accuracy", "clean_accuracy_interval", ("agreement", "majority_baseline")
        ),
        "Label noise over time": charts.over_time(summary, timeline, "noise_rate", "noise_interval"),
        "Terms of CNLDD's bound": measures and charts.bound_terms(measures, timeline),
        "Weights of the buffer's clusters": measures and charts.cluster_weights(measures, timeline),
    }
    plots = charts.precision_recall, charts.accuracy_coverage, charts.reliability
    script = files(__package__).joinpath("search.js").read_text("utf-8")
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(
        title=title,
        summary=summary,
        headline=headline(summary),
        charts={name: chart for name, chart in drawn.items() if chart},
        classes=class_rows(summary),
        is_noise_known=is_noise_known(summary),
        has_matrix=is_noise_known(summary) and len(summary["classes"]) <= MATRIX_CLASSES,
        decisions=curves and [plot(curves) for plot in plots],
        colours=charts.CLASS_COLOURS,
        columns=column_rows(model),
        n_columns=len(model.encoder.columns),
        suspects=queued_suspects(model),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

"""One page that needs no network and runs no script. The template escapes everything that it is given."""

from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from driftsieve.data.output import replacing
from driftsieve.model.model import Model
from driftsieve.model.status import MATRIX_CLASSES, headline, summarise
from driftsieve.report import charts
from driftsieve.review.audit import queued_suspects

SHOWN_SUSPECTS = 50


def write_report(model: Model, path: Path, title: str) -> None:
    summary = summarise(model)
    measures = [step for step in model.measures if step.get("cluster_mass")]
    drawn = {
        "Accuracy over time": charts.over_time(
            summary, "clean_accuracy", "clean_accuracy_interval", ("agreement", "majority_baseline")
        ),
        "Label noise over time": charts.over_time(summary, "noise_rate", "noise_interval"),
        "Terms of CNLDD's bound": measures and charts.bound_terms(measures),
        "Weights of the buffer's clusters": measures and charts.cluster_weights(measures),
    }
    commonest = np.argsort(summary["class_counts"], kind="stable")[::-1][:MATRIX_CLASSES]
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("page.html").render(
        title=title,
        summary=summary,
        headline=headline(summary),
        charts={name: chart for name, chart in drawn.items() if chart},
        shown=sorted(commonest.tolist()),
        suspects=queued_suspects(model)[:SHOWN_SUSPECTS],
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")

"""The whole of `status`: the summary, with its verdict, its thresholds and the comparison with an incumbent."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from driftsieve.core.arrays import widen
from driftsieve.model.model import Model
from driftsieve.model.status import summarise
from driftsieve.model.verdict import Verdict, findings
from driftsieve.ops.comparison import NAMES, Comparison, Predictions, compare, written


class Overview(NamedTuple):
    status: dict[str, Any]
    findings: list[Verdict]
    """The first is the verdict."""


def overview(model: Model, folder: str = "MODEL", brief: bool = False) -> Overview:
    summary = summarise(model, brief)
    found = findings(model, summary, folder)
    own = {"thresholds": _thresholds(model), "incumbent": _against_incumbent(model)}
    return Overview({"verdict": found[0], **summary, **own}, found)


def _against_incumbent(model: Model) -> Comparison | None:
    """On the recent rows that both predicted before their labels were learnt, against the labels that stand."""
    arrivals = model.monitor.arrivals
    pooling = model.pooling
    positions, ours, theirs = np.intersect1d(arrivals.positions, pooling.positions, return_indices=True)
    entries = model.ledger.at(positions)
    is_test = (entries >= 0) & (model.ledger.entries.guess[entries] >= 0)
    if not is_test.any():
        return None
    probabilities = model.weighted(arrivals.scores[ours[is_test]])
    opinions = widen(pooling.theirs[theirs[is_test]], len(model.classes))
    return compare(
        Predictions(probabilities, model.decisions(probabilities)),
        Predictions.likeliest(opinions),
        model.ledger.entries.label[entries[is_test]].astype(np.int64),
        names=("the model", "the incumbent"),
    )


def _thresholds(model: Model) -> list[dict[str, Any]]:
    rules = model.settings.threshold
    solved = model.thresholds()
    found = zip(model.classes.find(list(rules)).tolist(), rules.values(), strict=True)
    return [
        {"label": model.classes.labels[index], "rule": rule, "threshold": min(float(solved[index]), 1.0)}
        for index, rule in found
        if index >= 0
    ]


def overview_lines(known: Mapping[str, Any]) -> list[tuple[str, str]]:
    """In words, to follow the headline."""
    lines = []
    for own in known["thresholds"]:
        goal = f" ({own['rule']})" if isinstance(own["rule"], str) else ""
        lines.append((f"threshold for {own['label']}", f"{own['threshold']:.3g}{goal}"))
    shadow = known["incumbent"]
    if shadow:
        for measure in filter(shadow["difference"].get, ("accuracy", "auroc", "pr_auc")):
            ours, theirs = (written(measure, shadow[side][measure]) for side in ("model", "rival"))
            lines.append((f"{NAMES[measure]} on given labels", f"{ours}, and the incumbent {theirs}"))
        lines.append(("incumbent", shadow["sentence"]))
    return lines

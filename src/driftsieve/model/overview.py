"""The whole of `status`: the summary, with its verdict, its thresholds and the comparison with an incumbent."""

from collections.abc import Mapping
from typing import Any

from driftsieve.model.model import Model
from driftsieve.model.status import summarise
from driftsieve.model.verdict import verdict


def overview(model: Model, folder: str = "MODEL") -> dict[str, Any]:
    summary = summarise(model)
    return {"verdict": verdict(model, summary, folder), **summary, "thresholds": _thresholds(model)}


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
    return [
        (
            f"threshold for {own['label']}",
            f"{own['threshold']:.3g}" + f" ({own['rule']})" * isinstance(own["rule"], str),
        )
        for own in known["thresholds"]
    ]

"""A file of results, one JSON object a line, from which an interrupted series of runs goes on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from driftsieve.bench.plans import Plan
from driftsieve.bench.runner import run

SHARES = ("accuracy", "best_of_last_five", "forgetting", "purity")
OTHER_SHARES = ("memorised", "stage_mean", "during_last_stage", "balanced_accuracy", "auroc", "pr_auc")
SMALL = ("log_loss", "ratio_right", "ratio_wrong", "weight_shift", "step_seconds", "epoch_seconds")
"""The measures that are given to two decimals."""


def read_results(path: Path, failed: bool = False) -> dict[str, dict[str, Any]]:
    """The finished runs by key, or else the `failed` ones. A line that a kill cut short is passed over."""
    found = {}
    for line in path.read_text("utf-8", "replace").splitlines() if path.exists() else ():
        with suppress(json.JSONDecodeError, KeyError, TypeError):
            result = json.loads(line)
            found[result["key"]] = result
    return {key: result for key, result in found.items() if ("error" in result) == failed}


def append_result(path: Path, result: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        whole = file.read(1) in (b"", b"\n")
        file.write((b"" if whole else b"\n") + json.dumps(result).encode() + b"\n")


def run_all(plans: Sequence[Plan], data: Path, device: str, path: Path | None) -> Iterator[dict[str, Any]]:
    """Each plan's result: from the file at `path` if it is there, and otherwise run and added to it."""
    known = read_results(path) if path else {}
    for plan in plans:
        result = known.get(plan.key)
        if result is None:
            result = run(plan, data, device)
            if path:
                append_result(path, result)
        yield result


def measured(run: dict[str, Any], measure: str) -> Any:
    """A field of a result, or None. `STAGE_ms` is that stage's mean time in a timestep."""
    if measure.endswith("_ms"):
        seconds = run.get("stage_seconds", {}).get(measure.removesuffix("_ms"))
        return None if seconds is None else 1000 * seconds
    return run.get(measure)


def figure(runs: Sequence[dict[str, Any]], measure: str) -> str:
    """A share as percent with its deviation over the runs, and anything else as a rounded mean."""
    values = [value for run in runs if (value := measured(run, measure)) is not None]
    if not values:
        return "–"
    if isinstance(values[0], list):
        return " / ".join(f"{mean(part):.0f}" for part in zip(*values, strict=False))
    if measure not in (*SHARES, *OTHER_SHARES):
        return f"{mean(values):.{2 if measure in SMALL else 0}f}"
    return f"{100 * mean(values):.1f}" + (f" ± {100 * stdev(values):.1f}" if len(values) > 1 else "")

"""A file of results, one JSON object a line, from which an interrupted series of runs goes on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from driftsieve.bench.plans import Plan

SHARES = ("accuracy", "best_of_last_five", "forgetting", "purity")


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
    from driftsieve.bench.runner import run

    known = read_results(path) if path else {}
    for plan in plans:
        result = known.get(plan.key)
        if result is None:
            result = run(plan, data, device)
            if path:
                append_result(path, result)
        yield result


def figure(runs: Sequence[dict[str, Any]], measure: str) -> str:
    """A share as percent with its deviation over the runs, and anything else as a rounded mean."""
    values = [run[measure] for run in runs if run[measure] is not None]
    if not values:
        return "–"
    if measure not in SHARES:
        return f"{mean(values):.0f}"
    return f"{100 * mean(values):.1f}" + (f" ± {100 * stdev(values):.1f}" if len(values) > 1 else "")

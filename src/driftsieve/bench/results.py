"""A file of results, one JSON object a line, from which an interrupted series of runs goes on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftsieve.bench.plans import Plan
from driftsieve.bench.runner import run


def read_results(path: Path) -> dict[str, dict[str, Any]]:
    """By key. A line that a kill cut short is passed over."""
    found = {}
    for line in path.read_text("utf-8").splitlines() if path.exists() else ():
        with suppress(json.JSONDecodeError, KeyError, TypeError):
            result = json.loads(line)
            found[result["key"]] = result
    return found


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

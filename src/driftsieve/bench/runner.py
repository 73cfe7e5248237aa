"""The one loop under `evaluate`, `bench` and `sweep`: predict a timestep, learn what is due, and measure."""

import time
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import psutil

from driftsieve import __version__
from driftsieve.core.progress import progress

if TYPE_CHECKING:
    from driftsieve.bench.plans import Plan

LIBRARIES = {"numpy": "numpy", "scikit-learn": "sklearn", "torch": "torch"}
"""Those whose versions a result records, with their modules."""


class Experiment(Protocol):
    """One method on one stream. It holds the true labels, and gives the method only the observed ones."""

    title: str
    steps: list[slice]
    """The rows of each timestep."""
    delay: int
    """The timesteps that pass before a timestep's labels come."""

    def predict(self, rows: slice) -> None:
        """Before the labels of these rows have come."""

    def learn(self, rows: slice) -> None: ...

    def measure(self, rows: slice) -> dict[str, Any]:
        """The timestep's entry in the history."""

    def result(self, history: list[dict[str, Any]]) -> dict[str, Any]: ...


def play(experiment: Experiment) -> dict[str, Any]:
    """Its result, with its history and its cost."""
    steps = experiment.steps
    process = psutil.Process()
    history = []
    memory = 0
    started = time.perf_counter()
    cpu_started = time.process_time()
    with progress(experiment.title) as advance:
        for number, rows in enumerate(steps):
            experiment.predict(rows)
            if number >= experiment.delay:
                experiment.learn(steps[number - experiment.delay])
            memory = max(memory, process.memory_info().rss)
            history.append({"rows": rows.stop} | experiment.measure(rows))
            advance(rows.stop / steps[-1].stop)
    cost = {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "peak_memory_mb": memory / 2**20,
    }
    return experiment.result(history) | cost | {"history": history}


def run(plan: "Plan", data: Path, device: str = "cpu") -> dict[str, Any]:
    """A line of a results file: the plan, what came of it, and where it ran."""
    from driftsieve.bench.prequential import Prequential
    from driftsieve.bench.published import Published

    experiment = Prequential.planned(plan, device) if plan.is_table else Published.planned(plan, data, device)
    versions = {name: version(name) for name, module in LIBRARIES.items() if find_spec(module)}
    setup = {"key": plan.key, "device": device, "versions": {"driftsieve": __version__} | versions}
    return asdict(plan) | play(experiment) | setup

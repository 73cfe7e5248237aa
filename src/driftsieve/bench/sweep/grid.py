"""A sweep file, and the runs that it asks for."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import Plan, make_plans, table_plans
from driftsieve.core.config import Config
from driftsieve.core.errors import InputError, quote

Measure = Literal[
    "accuracy", "best_of_last_five", "stage_mean", "during_last_stage", "forgetting",
    "balanced_accuracy", "log_loss", "auroc", "pr_auc",
    "purity", "memorised", "buffer_rows", "ratio_right", "ratio_wrong", "weight_shift",
    "seconds", "cpu_seconds", "step_seconds", "epoch_seconds", "peak_memory_mb",
    "features_ms", "noise_ms", "density_ms", "clusters_ms", "discrepancy_ms", "network_ms", "weights_ms", "buffer_ms",
]  # fmt: skip


class Grid(Config):
    scenarios: list[str] = Field(min_length=1)
    methods: list[str] = Field(min_length=1)
    """Names, each with its own options if any: `er robust=dividemix`."""
    preset: str = "frozen"
    noise: list[str] = Field(["none"], min_length=1)
    seeds: int | list[int] = 1
    """The seeds, or their number."""
    options: dict[str, Any] = Field({})
    """Options for every method, and `stream.…` for the stream. A list is an axis of the grid."""


class Header(Config):
    title: str = ""
    data: str | None = None
    """The folder of the data sets, from the sweep file's own."""
    tables: dict[str, dict[str, Any]] = Field({})
    """The user's own, each with the fields of a `TableScenario`. Their names can be scenarios."""
    threads: int = Field(1, ge=1)
    """Threads a run."""
    score: Measure = "accuracy"
    """What the column of each noise holds."""
    details: list[Measure] = Field([])
    """Further columns, of the runs under the last noise."""
    published: dict[str, dict[str, list[float | Literal["-"]]]] = Field({})
    """By scenario and row: a figure in percent for each of the file's noises, or "-"."""


@dataclass(frozen=True)
class Cell:
    """The runs of one table cell, one a seed."""

    grid: int
    method: str
    axes: dict[str, Any]
    plans: list[Plan]

    @property
    def label(self) -> str:
        return " ".join([self.method, *(f"{name}={_spelt(value)}" for name, value in self.axes.items())])

    @property
    def scenario(self) -> str:
        return self.plans[0].scenario

    @property
    def noise(self) -> str:
        return self.plans[0].noise


@dataclass(frozen=True)
class Sweep:
    header: Header
    cells: list[Cell]
    published: dict[tuple[str, str, str], float]
    """By scenario, label and noise."""

    @property
    def plans(self) -> list[Plan]:
        return list({plan.key: plan for cell in self.cells for plan in cell.plans}.values())


def _spelt(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flat(options: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `stream.rows = 1` as a table within a table."""
    stream = options.get("stream")
    nested = {f"stream.{name}": value for name, value in stream.items()} if isinstance(stream, dict) else {}
    return {name: value for name, value in options.items() if not (nested and name == "stream")} | nested


def _cells(grid: Grid, position: int, tables: Mapping[str, dict[str, Any]]) -> Iterator[Cell]:
    options = _flat(grid.options)
    axes = {name: values for name, values in options.items() if isinstance(values, list)}
    seeds = range(grid.seeds) if isinstance(grid.seeds, int) else list(dict.fromkeys(grid.seeds))
    if not seeds or min(seeds) < 0 or not all(axes.values()):
        raise InputError("A grid needs at least one seed, none negative, and a value for every option.")
    for scenario, entry, point, noise in product(grid.scenarios, grid.methods, product(*axes.values()), grid.noise):
        method, *own = entry.split() or [""]
        if not all("=" in option for option in own):
            raise InputError(f"Write a method as its name and then KEY=VALUE options, not as {quote(entry)}.")
        chosen = dict(zip(axes, point, strict=True))
        sets = options | chosen | dict(option.split("=", 1) for option in own)
        if scenario in tables:
            plans = table_plans(scenario, tables[scenario], method, noise, seeds, sets)
        else:
            plans = make_plans(scenario, grid.preset, [method], noise, seeds, sets)
        yield Cell(position, entry, chosen, plans)


def _with_all_seeds(cells: list[Cell]) -> list[Cell]:
    """Cells that several grids ask for each get the seeds of all."""
    settings = [(cell.label, replace(cell.plans[0], seed=0).key) for cell in cells]
    plans: dict[tuple[str, str], dict[int, Plan]] = {}
    for setting, cell in zip(settings, cells, strict=True):
        plans.setdefault(setting, {}).update({plan.seed: plan for plan in cell.plans})
    return [replace(cell, plans=list(plans[setting].values())) for setting, cell in zip(settings, cells, strict=True)]


def _located(tables: Mapping[str, dict[str, Any]], sweep: Path) -> dict[str, dict[str, Any]]:
    """A table's file is named from the sweep file's folder, and a worker may start in another."""
    located = {}
    for name, table in tables.items():
        file = sweep.parent / str(table.get("file", ""))
        if "file" not in table or not file.exists():
            raise InputError(f'{sweep}: the table {quote(name)} needs a file that exists, as in file = "rows.csv".')
        located[name] = table | {"file": str(file.resolve())}
    return located


def _published(header: Header, noises: list[str]) -> dict[tuple[str, str, str], float]:
    figures = {}
    for scenario, rows in header.published.items():
        for label, values in rows.items():
            if len(values) != len(noises):
                raise InputError(f"The published row {quote(label)} needs {len(noises)} figures, one for each noise.")
            for noise, value in zip(noises, values, strict=True):
                if value != "-":
                    figures[scenario, label, str(NoiseSpec.parse(noise))] = value
    return figures


def read_sweep(path: Path, overrides: Mapping[str, Any]) -> Sweep:
    """Each `[[grid]]` inherits what the top of the file says, and `overrides` replace both. Options are merged."""
    try:
        raw = path.read_bytes()
        values = tomllib.loads(raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    header = Header.parse({name: values.pop(name) for name in Header.model_fields if name in values}, str(path))
    parts = values.pop("grid", [{}])
    if not parts or not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise InputError(f"{path}: start each grid with a line [[grid]].")
    tables = _located(header.tables, path)
    cells: list[Cell] = []
    for position, part in enumerate(parts):
        grid = Grid.parse(values | part | {name: overrides[name] for name in overrides if name != "options"}, str(path))
        inherited = _flat(values["options"]) if isinstance(values.get("options"), dict) else {}
        options = inherited | _flat(grid.options) | overrides.get("options", {})
        cells += _cells(grid.model_copy(update={"options": options}), position, tables)
    return Sweep(header, _with_all_seeds(cells), _published(header, values.get("noise", ["none"])))

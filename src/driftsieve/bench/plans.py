"""From a preset and a user's choices to the whole configuration of one run."""

import hashlib
import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib import resources
from typing import Any

from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.learners import learner_options
from driftsieve.bench.own_code import offer_method
from driftsieve.bench.scenarios import LOADERS, StreamConfig
from driftsieve.bench.trial import TableScenario
from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.methods import registry
from driftsieve.methods.driver import configure, share_options

PRESETS = ("frozen", "cpu", "whole", "paper")
OWN_TABLE = "table"
"""In place of a preset, for a user's table. Methods have their default options there."""


@dataclass(frozen=True)
class Plan:
    """Everything that decides a run's result, as JSON values."""

    scenario: str
    preset: str
    method: str
    noise: str
    seed: int
    stream: dict[str, Any]
    options: dict[str, Any]

    @property
    def is_table(self) -> bool:
        return self.preset == OWN_TABLE

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:16]


def _sections(preset: str, scenario: str, noise: str) -> list[Mapping[str, Any]]:
    """The preset's sections that apply, in the order in which they override each other."""
    if preset not in PRESETS:
        raise InputError(f"There is no preset {quote(preset)}. {alternatives(preset, PRESETS)}")
    if scenario not in LOADERS:
        raise InputError(f"There is no scenario {quote(scenario)}. {alternatives(scenario, LOADERS)}")
    return [part for part in _read(preset) if scenario in part["scenarios"] and part.get("noise", noise) == noise]


def _read(preset: str) -> list[Mapping[str, Any]]:
    """All its sections, after those of the preset that it `extends`."""
    content = tomllib.loads((resources.files(__package__) / "presets" / f"{preset}.toml").read_text("utf-8"))
    inherited = _read(content["extends"]) if "extends" in content else []
    return inherited + content["section"]


def _preset_options(sections: list[Mapping[str, Any]], method: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Common `options` are for the neural methods. A method's own may depend on a choice: `"er robust=dividemix"`."""
    fields, options = registry.load(method).Options.model_fields, dict[str, Any]()
    variants = [method, *(f"{method} {name}={str(value).lower()}" for name, value in chosen.items())]
    for section in sections:
        if "network" in fields:
            options |= {name: value for name, value in section.get("options", {}).items() if name in fields}
    for section in sections:
        for variant in variants:
            options |= section.get("methods", {}).get(variant, {})
    return options


def _split(sets: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The stream's options, and the methods'."""
    of_stream = {name.removeprefix("stream."): value for name, value in sets.items() if name.startswith("stream.")}
    return of_stream, {name: value for name, value in sets.items() if not name.startswith("stream.")}


def table_plans(
    name: str, table: Mapping[str, Any], method: str, noise: str, seeds: Sequence[int], sets: Mapping[str, Any]
) -> list[Plan]:
    """`table` holds the fields of a `TableScenario`."""
    of_stream, of_methods = _split(sets)
    scenario = TableScenario.parse({**table, **of_stream}, f"The table {name}")
    stream = scenario.model_dump() | {"digest": scenario.source().digest()}
    options = learner_options([method], of_methods)[method]
    return [Plan(name, OWN_TABLE, method, str(NoiseSpec.parse(noise)), seed, stream, options) for seed in seeds]


def make_plans(
    scenario: str, preset: str, methods: Sequence[str], noise: str, seeds: Sequence[int], sets: Mapping[str, Any]
) -> list[Plan]:
    spec = NoiseSpec.parse(noise)
    sections = _sections(preset, scenario, str(spec))
    of_stream, of_methods = _split(sets)
    stream = {name: value for section in sections for name, value in section.get("stream", {}).items()}
    stream = StreamConfig.parse(stream | of_stream, "The stream").model_dump()
    for method in methods:
        if not offer_method(method):
            raise InputError(f"{method} is no driftsieve Method, so it runs only on a table. Give it to evaluate.")
    chosen = share_options(methods, of_methods)
    plans = []
    for method in methods:
        options = _preset_options(sections, method, chosen[method])
        config = configure(method, options | chosen[method])
        if config.wants_noise_rate and spec.kind != "human":
            config = config.model_copy(update={"noise_rate": spec.rate})
        plans += [Plan(scenario, preset, method, str(spec), seed, stream, config.model_dump()) for seed in seeds]
    return plans

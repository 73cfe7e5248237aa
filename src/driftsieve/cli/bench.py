"""`driftsieve bench`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import note, print_json, print_table

_SHARES = ("accuracy", "best_of_last_five", "forgetting", "purity")


def bench(
    scenario: Annotated[str, Argument(help="pacs, digits-p1, digits-p2, yearbook, fmow, ag-news or a seq-… scenario.")],
    data: Annotated[Path, Option(metavar="DIR", help="The folder that holds the data set.")],
    methods: opt.Methods = "sieve",
    noise: opt.Noise = "none",
    preset: Annotated[str, Option(metavar="P", help="frozen, cpu or paper.")] = "frozen",
    seeds: Annotated[int, Option(metavar="N", min=1, help="Run seeds 0 to N − 1.")] = 1,
    sets: opt.Sets = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
    results: Annotated[Path | None, Option(metavar="FILE", help="Keep results here, and skip the runs it has.")] = None,
    as_json: opt.AsJson = False,
) -> None:
    """Run methods on a published scenario. --noise takes a list, and --set stream.KEY=VALUE changes the stream."""
    from driftsieve.bench.plans import make_plans
    from driftsieve.bench.results import run_all
    from driftsieve.settings import Runtime

    Runtime.parse({"device": device}, "bench")
    chosen = opt.method_options(sets) | ({"stream.encoder": encoder} if encoder else {})
    plans = [
        plan
        for kind in opt.names(noise)
        for plan in make_plans(scenario, preset, opt.names(methods), kind, range(seeds), chosen)
    ]
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for result in run_all(plans, data, device, results):
        if result["note"] and not groups:
            note(result["note"])
        groups.setdefault((result["method"], result["noise"]), []).append(result)
        if as_json:
            print_json(result)
    if not as_json:
        note(f"{scenario}, preset {preset}; percent, as mean ± deviation over seeds")
        header = ("method", "noise", *(name.replace("_", " ") for name in _SHARES), "seconds")
        print_table(header, ((*key, *_figures(runs)) for key, runs in groups.items()))


def _figures(runs: list[dict[str, Any]]) -> list[str]:
    from statistics import mean, stdev

    def spread(values: list[float | None]) -> str:
        known = [100 * value for value in values if value is not None]
        return "–" if not known else f"{mean(known):.1f}" + (f" ± {stdev(known):.1f}" if len(known) > 1 else "")

    return [*(spread([run[name] for run in runs]) for name in _SHARES), f"{mean(run['seconds'] for run in runs):.0f}"]

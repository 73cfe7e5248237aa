"""`driftsieve bench` and `sweep`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note, print_json, print_table
from driftsieve.core.errors import InputError
from driftsieve.core.extras import require_torch


def bench(
    scenario: Annotated[
        str, Argument(help="pacs, pacs-rare, pacs-swap, digits-p1, digits-p2, yearbook, fmow, ag-news or seq-….")
    ],
    data: Annotated[Path, Option(metavar="DIR", help="The folder that holds the data set.")],
    methods: opt.Methods = "sieve",
    noise: opt.Noise = "none",
    preset: Annotated[str, Option(metavar="P", help="frozen, cpu, whole or paper.")] = "frozen",
    seeds: Annotated[int, Option(metavar="N", min=1, help="Run seeds 0 to N − 1.")] = 1,
    sets: opt.Sets = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
    results: Annotated[Path | None, Option(metavar="FILE", help="Keep results here, and skip the runs it has.")] = None,
    draw: Annotated[
        Path | None, Option(metavar="PNG", help="Draw the stream under the first noise, and run nothing.")
    ] = None,
    as_json: opt.AsJson = False,
) -> None:
    """Run methods on a published scenario. --noise takes a list, and --set stream.KEY=VALUE changes the stream."""
    require_torch("The command bench")
    from driftsieve.bench.plans import make_plans
    from driftsieve.bench.results import SHARES, figure, run_all
    from driftsieve.model.settings import Runtime

    Runtime.parse({"device": device}, "bench")
    chosen = opt.method_options(sets) | ({"stream.encoder": encoder} if encoder else {})
    plans = [
        plan
        for kind in opt.names(noise)
        for plan in make_plans(scenario, preset, opt.names(methods), kind, range(seeds), chosen)
    ]
    if draw:
        from driftsieve.bench.gallery import draw_stream

        draw_stream(plans[0], data, draw)
        note(f"Drew {scenario} under {plans[0].noise} in {draw}.")
        return
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for result in run_all(plans, data, device, results):
        if result["note"] and not groups:
            note(result["note"])
        groups.setdefault((result["method"], result["noise"]), []).append(result)
        if as_json:
            print_json(result)
    if not as_json:
        note(f"{scenario}, preset {preset}; percent, as mean ± deviation over seeds")
        measures = (*SHARES, "seconds")
        header = ("method", "noise", *(name.replace("_", " ") for name in measures))
        print_table(header, ((*key, *(figure(runs, name) for name in measures)) for key, runs in groups.items()))


def sweep(
    file: Annotated[Path, Argument(help="A TOML file of scenarios, methods, noise, options and seeds.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="The folder that holds the data sets.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where results go; results/<file's name> by default.")
    ] = None,
    ray: opt.Ray = None,
    scenario: Annotated[str | None, Option(metavar="A,B", help="Use these instead of the file's.")] = None,
    preset: Annotated[str | None, Option(metavar="P", help="Use this preset instead of the file's.")] = None,
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="Use N seeds instead of the file's.")] = None,
    noise: Annotated[str | None, Option(metavar="KIND:RATE,…", help="Use these instead of the file's.")] = None,
    methods: Annotated[
        str | None, Option("--method", metavar="A,B", help="Use these, each with any options, instead of the file's.")
    ] = None,
    sets: opt.Sets = None,
    device: opt.Device = "cpu",
    jobs: Annotated[int, Option(metavar="N", min=1, help="Without Ray, make N runs at once, on one device.")] = 1,
) -> None:
    """Make the runs of a grid that are not yet finished, and write its tables and plots. Status 1 if any run fails."""
    from driftsieve.bench.results import read_results
    from driftsieve.bench.sweep import engine, grid, tables
    from driftsieve.model.settings import Runtime

    Runtime.parse({"device": device}, "sweep")
    overrides: dict[str, Any] = {"preset": preset, "seeds": seeds, "noise": noise and opt.names(noise)}
    overrides |= {"scenarios": scenario and opt.names(scenario), "methods": methods and opt.names(methods)}
    overrides["options"] = opt.method_options(sets)
    asked = grid.read_sweep(file, {name: value for name, value in overrides.items() if value})
    data = data or (file.parent / asked.header.data if asked.header.data else None)
    if all(plan.is_table for plan in asked.plans):
        data = file.parent
    else:
        require_torch("A published scenario")
    if data is None or (ray in (None, "local") and not data.is_dir()):
        raise InputError(f"{data or 'The sweep'} has no data. Give the folder of the data sets with --data.")
    folder, plans = out or Path("results", file.stem), asked.plans
    path = folder / "results.jsonl"
    made = engine.complete(plans, data, path, device, asked.header.threads, ray, jobs)

    from driftsieve.bench.sweep.plots import write_plots

    results, failures = read_results(path), read_results(path, failed=True)
    for name, write in (("table.md", tables.markdown), ("table.tex", tables.latex)):
        (folder / name).write_text("\n".join(map(write, tables.tables(asked, results))), "utf-8")
    write_plots(asked, results, folder)
    print((folder / "table.md").read_text("utf-8"), end="")
    failed = {plan.key: (cell, plan) for cell in asked.cells for plan in cell.plans if plan.key in failures}
    for key, (cell, plan) in failed.items():
        note(f"failed: {plan.scenario}, {cell.label}, {plan.noise}, seed {plan.seed}: {failures[key]['error']}")
    note(f"{count(made - len(failed), 'run')} made, {len(plans) - made} kept, {len(failed)} failed. See {folder}.")
    if failed:
        raise Exit(1)

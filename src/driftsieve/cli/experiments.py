"""`driftsieve demo` and `driftsieve evaluate`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.serve import PORT, Port, serve_demo
from driftsieve.cli.terminal import note, print_json, print_rows_as_they_come
from driftsieve.core.extras import has_torch, how_to_install
from driftsieve.core.progress import progress

if TYPE_CHECKING:
    from driftsieve.bench.evaluate import Trial
    from driftsieve.model.settings import Runtime, Settings


def demo(
    serve: Annotated[bool, Option("--serve", help="Instead, open the review page on a model of the digits.")] = False,
    port: Port = PORT,
) -> None:
    """Compare four methods on handwritten digits with drift and wrong labels. Needs no network."""
    from driftsieve.bench.demo import BATCH_SIZE, FINAL_ANGLE, NOISE_RATE, turning_digits
    from driftsieve.model.settings import Runtime, Settings

    trial = turning_digits(seed=0)
    note(f"{len(trial.truth):,} digits turn by {FINAL_ANGLE} degrees, and {NOISE_RATE:.0%} of their labels are wrong.")
    if serve:
        serve_demo(trial, port)
        return
    note(f"Each batch of {BATCH_SIZE} is predicted, scored against the true labels, and then learnt.")
    neural = ("cnldd", "er", "finetune") if has_torch() else ()
    runs = [Settings.parse({"method": name}, "demo") for name in ("sieve", *neural)]
    _report(trial, runs, Runtime(), as_json=False)
    if not neural:
        note(f"With PyTorch, the demo compares three neural methods too. {how_to_install('torch')}")


def evaluate(
    data: opt.Data,
    target: Annotated[str | None, Option(metavar="COL", help="The labels to learn from. Needed for a table.")] = None,
    truth: Annotated[
        str | None, Option(metavar="COL", help="The labels to score against. [default: the target]")
    ] = None,
    noise: opt.Noise = "none",
    methods: opt.Methods = "sieve",
    batch_size: opt.BatchSize = None,
    id_column: opt.Id = None,
    time: opt.Time = None,
    delay: Annotated[int, Option(metavar="N", min=0, help="Learn each batch's labels so many batches late.")] = 0,
    bad_cells: opt.BadCells = "refuse",
    ignore: opt.Ignore = None,
    buffer_size: opt.BufferSize = None,
    encoder: opt.Encoder = None,
    image_size: opt.ImageSize = None,
    sets: opt.Sets = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    seed: opt.Seed = None,
    device: opt.Device = "cpu",
    as_json: opt.AsJson = False,
) -> None:
    """Test, then train, on each batch of a file, beside a majority baseline.

    Among the methods, lightgbm names a LightGBM that is refitted for every batch.
    """
    from driftsieve.bench.boosted import BOOSTED
    from driftsieve.bench.corruption import NoiseSpec
    from driftsieve.bench.evaluate import prepare
    from driftsieve.data.bad_cells import BadCells
    from driftsieve.methods.driver import share_options
    from driftsieve.model.settings import Runtime, Settings

    choices = opt.given(
        target=target, id=id_column, ignore=ignore, batch_size=batch_size, seed=seed, decimal=decimal,
        types=opt.pairs(types, "--type"), encoder=encoder, image_size=image_size, time=time,
    )  # fmt: skip
    names = list(dict.fromkeys(opt.names(methods)))
    options = share_options([name for name in names if name != BOOSTED], opt.method_options(sets, buffer_size))
    runs = [Settings.parse(choices | {"method": name, "options": options.get(name, {})}, "evaluate") for name in names]
    spec, runtime = NoiseSpec.parse(noise), Runtime.parse({"device": device}, "evaluate")
    with opt.open_source(data, decimal) as source:
        source.wanted = [target] if target else []
        source.bad_cells = BadCells.asked(bad_cells)
        trial = prepare(source.whole(), runs[0], truth, spec, delay)
        _report(trial, runs, runtime, as_json)
    if source.bad_cells:
        source.bad_cells.warn()


def _results(trial: "Trial", runs: Sequence["Settings"], runtime: "Runtime") -> Iterator[dict[str, Any]]:
    from driftsieve.bench.evaluate import BOOSTED, run_boosted, run_majority, run_method

    for settings in runs:
        with progress(settings.method) as advance:
            run = run_boosted if settings.method == BOOSTED else partial(run_method, runtime=runtime)
            result = run(trial, settings, on_rows=lambda rows: advance(rows / len(trial.truth)))
        yield result
    yield run_majority(trial, runs[0].seed)


def _report(trial: "Trial", runs: Sequence["Settings"], runtime: "Runtime", as_json: bool) -> None:
    results, width = _results(trial, runs, runtime), max(len("majority"), *(len(own.method) for own in runs))
    if as_json:
        for result in results:
            print_json(result)
        return

    def row(run: dict[str, Any]) -> tuple[str, ...]:
        ranking = "–" if run["pr_auc"] is None else f"{run['pr_auc']:.3f}"
        return (
            run["method"],
            f"{run['accuracy']:.1%}",
            f"{run['balanced_accuracy']:.1%}",
            ranking,
            f"{run['seconds']:.1f}",
        )

    print_rows_as_they_come(("method", "accuracy", "balanced", "PR-AUC", "seconds"), map(row, results), width)

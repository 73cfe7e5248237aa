"""`driftsieve demo` and `driftsieve evaluate`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.serve import PORT, Port, serve_demo
from driftsieve.cli.terminal import note, print_json, print_rows_as_they_come
from driftsieve.core.errors import InputError, printable
from driftsieve.core.extras import has_torch, how_to_install

if TYPE_CHECKING:
    from driftsieve.bench.evaluate import Evaluated


def demo(
    serve: Annotated[bool, Option("--serve", help="Instead, open the review page on a model of the digits.")] = False,
    port: Port = PORT,
) -> None:
    """Compare four methods on handwritten digits with drift and wrong labels. Needs no network."""
    from driftsieve.bench.demo import BATCH_SIZE, FINAL_ANGLE, NOISE_RATE, turning_digits
    from driftsieve.bench.evaluate import evaluate, with_baselines
    from driftsieve.model.settings import Runtime, Settings

    trial = turning_digits(seed=0)
    note(f"{len(trial.truth):,} digits turn by {FINAL_ANGLE} degrees, and {NOISE_RATE:.0%} of their labels are wrong.")
    if serve:
        serve_demo(trial, port)
        return
    note(f"Each batch of {BATCH_SIZE} is predicted, scored against the true labels, and then learnt.")
    neural = ("cnldd", "er", "finetune") if has_torch() else ()
    methods = with_baselines({name: {} for name in ("sieve", *neural)}, trial)
    _print_table(evaluate({0: trial}, methods, Settings.parse({}, "demo"), Runtime()), methods)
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
    incumbent: opt.Incumbent = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Run so many seeds, from --seed on.")] = 1,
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
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Also write a page of the measures over time.")
    ] = None,
    overwrite: opt.Overwrite = False,
    as_json: opt.AsJson = False,
) -> None:
    """Test, then train, on each batch of a file, and compare the first method with the others and with baselines.

    Among the methods, lightgbm names a LightGBM that is refitted for every batch, and package.module:Class a method of
    your own or any scikit-learn classifier.
    """
    from driftsieve.bench.corruption import NoiseSpec
    from driftsieve.bench.evaluate import evaluate, with_baselines
    from driftsieve.bench.learners import learner_options
    from driftsieve.bench.trial import prepare
    from driftsieve.data.bad_cells import BadCells
    from driftsieve.data.output import REPORT, Output
    from driftsieve.model.settings import Runtime, Settings

    choices = opt.given(
        target=target, id=id_column, ignore=ignore, batch_size=batch_size, seed=seed, decimal=decimal,
        types=opt.pairs(types, "--type"), encoder=encoder, image_size=image_size, time=time,
        incumbent=opt.incumbent(incumbent),
    )  # fmt: skip
    settings = Settings.parse(choices, "evaluate")
    runtime = Runtime.parse({"device": device}, "evaluate")
    spec = NoiseSpec.parse(noise)
    runs = learner_options(opt.names(methods), opt.method_options(sets, buffer_size))
    page = Output.checked(output, REPORT, [data], overwrite) if output else None
    if page and page.path is None:
        raise InputError("evaluate prints its figures, so its page needs a file. Give one, as in -o evaluation.html.")
    with opt.open_source(data, decimal) as source:
        source.wanted = [target] if target else []
        source.bad_cells = BadCells.asked(bad_cells)
        trial = prepare(source.whole(), settings, truth, spec, delay)
        trials = {
            seed: trial.with_noise(spec, settings.model_copy(update={"seed": seed}))
            for seed in range(settings.seed, settings.seed + seeds)
        }
        runs = with_baselines(runs, trial)
        coming = evaluate(trials, runs, settings, runtime)
        found = _print_lines(coming) if as_json else _print_table(coming, runs)
    sentences = [printable(own.comparison["sentence"]) for own in found if own.comparison]
    if sentences and not as_json:
        print("", *sentences, sep="\n")
    if page:
        from driftsieve.bench.page import evaluation_html

        page.write_bytes(evaluation_html(found, source.name).encode(errors="replace"))
    if source.bad_cells:
        source.bad_cells.warn()


def _print_lines(coming: Iterable["Evaluated"]) -> list["Evaluated"]:
    found = []
    for own in coming:
        found.append(own)
        for result in own.results:
            print_json(result)
    return found


def _print_table(coming: Iterable["Evaluated"], names: Iterable[str]) -> list["Evaluated"]:
    from driftsieve.bench.evaluate import HEADER

    found = []

    def rows() -> Iterator[list[str]]:
        for own in coming:
            found.append(own)
            yield own.row()

    print_rows_as_they_come(HEADER, rows(), max(map(len, names)))
    return found

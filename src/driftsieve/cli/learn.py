"""`driftsieve learn`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note, print_table
from driftsieve.core.errors import InputError
from driftsieve.core.progress import progress

if TYPE_CHECKING:
    from driftsieve.learner import Learner, Tally

SHOWN_EVENTS = 5


def learn(
    model: opt.Model,
    data: Annotated[list[str], Argument(metavar="DATA...", help="Files or image folders in time order, or -.")],
    target: Annotated[str | None, Option(metavar="COL", help="The label column. Needed once, for a table.")] = None,
    id_column: opt.Id = None,
    ignore: opt.Ignore = None,
    batch_size: opt.BatchSize = None,
    method: Annotated[str | None, Option(metavar="NAME", help="The method. [default: sieve]")] = None,
    buffer_size: opt.BufferSize = None,
    encoder: opt.Encoder = None,
    image_size: opt.ImageSize = None,
    sets: opt.Sets = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    seed: opt.Seed = None,
    device: opt.Device = "cpu",
    ray: opt.Ray = None,
    class_weight: Annotated[
        str | None, Option(metavar="W", help="balanced favours rare classes. [default: none]")
    ] = None,
    gate: Annotated[bool | None, Option("--gate/--no-gate", help="Hold back a batch that looks broken.")] = None,
    force: Annotated[bool, Option("--force", help="Learn rows that were learnt before, or held back.")] = False,
) -> None:
    """Create or update a model. Choices made when it is created are remembered."""
    from driftsieve.cluster import joined
    from driftsieve.learner import Tally
    from driftsieve.store.folder import ModelFolder

    choices = opt.given(
        target=target, id=id_column, ignore=ignore, batch_size=batch_size, method=method, seed=seed, decimal=decimal,
        options=opt.method_options(sets, buffer_size), types=opt.pairs(types, "--type"), encoder=encoder,
        image_size=image_size, class_weight=class_weight, gate=gate,
    )  # fmt: skip
    folder, total = ModelFolder(model), Tally()
    with joined(ray, device), folder.locked():
        is_new = not folder.commits()
        learner = _open_or_create(model, is_new, choices, device)
        known_steps = learner.driver.steps if learner.is_fitted else 0
        for name in data:
            total += _learn_file(learner, name, batch_size, force)
        if not learner.is_fitted:
            raise InputError(
                f"{data[0]} has no labelled rows that can be read, so there is nothing to start a model from."
            )
        if total.learnt:
            folder.publish(learner.state())
    if is_new:
        print_table(("column", "type"), learner.encoder.describe().items(), stderr=True)
    for event in [event for event in learner.watch.drift.listed() if event["step"] > known_steps][-SHOWN_EVENTS:]:
        note(f"Step {event['step']}: {event['message']}.")
    if total.unlabelled:
        note(f"Passed over {count(total.unlabelled, 'row')} without a label.")
    if total.broken:
        note(f"Skipped {count(total.broken, 'broken image')}.")
    if total.repeated:
        note(
            f"Skipped {count(total.repeated, 'row')} already learnt under the same id. Add --force to learn them again."
        )
    print(
        f"Learnt {count(total.learnt, 'row')}. The model has seen {count(learner.driver.rows, 'row')} "
        f"of {count(len(learner.classes), 'class')} in {count(learner.driver.steps, 'step')}."
    )


def _open_or_create(model: Path, is_new: bool, choices: dict[str, Any], device: str) -> "Learner":
    from driftsieve.learner import Learner
    from driftsieve.settings import Runtime, Settings

    if is_new:
        learner = Learner(Settings.parse(choices, "learn"), Runtime.parse({"device": device}, "learn"))
    else:
        learner = opt.open_model(model, device)
        learner.proceed(choices)
    return learner


def _learn_file(learner: "Learner", name: str, batch_size: int | None, force: bool) -> "Tally":
    from driftsieve.feeding import learn_source

    settings = learner.settings
    with (
        opt.open_source(name, [settings.target, *learner.encoder.kinds], settings.decimal) as source,
        progress(f"Learning {source.name}") as advance,
    ):
        return learn_source(learner, source, batch_size, force, advance)

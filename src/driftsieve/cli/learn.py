"""`driftsieve learn`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note, print_table
from driftsieve.core.errors import InputError
from driftsieve.core.progress import progress

if TYPE_CHECKING:
    from driftsieve.model.learning import Tally
    from driftsieve.model.model import Model

SHOWN_EVENTS = 5


def learn(
    folder: opt.Folder,
    data: Annotated[list[str], Argument(metavar="DATA...", help="Files or folders in time order, or -.")],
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
    from driftsieve.model.learning import Tally, warn_of_unknown_weights
    from driftsieve.model.model import Model
    from driftsieve.model.settings import Settings

    choices = opt.given(
        target=target, id=id_column, ignore=ignore, batch_size=batch_size, method=method, seed=seed, decimal=decimal,
        options=opt.method_options(sets, buffer_size), types=opt.pairs(types, "--type"), encoder=encoder,
        image_size=image_size, class_weight=class_weight, gate=gate,
    )  # fmt: skip
    service, total = opt.open_service(folder, device), Tally()

    def create() -> Model:
        return Model(Settings.parse(choices, "learn"), service.runtime)

    with joined(ray, device), service.transaction(create) as model:
        if known_steps := model.steps:
            Settings.parse(choices, "learn")
            choices.pop("batch_size", None)  # it holds for this call alone
            model.update_settings(choices)
        for name in data:
            total += _learn_file(model, name, decimal, batch_size, force)
        if not model.is_fitted:
            raise InputError(
                f"{data[0]} has no labelled rows that can be read, so there is nothing to start a model from."
            )
        warn_of_unknown_weights(model)
    if not known_steps:
        print_table(("column", "type"), model.encoder.describe().items(), stderr=True)
    for event in [event for event in model.events if event["step"] > known_steps][-SHOWN_EVENTS:]:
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
        f"Learnt {count(total.learnt, 'row')}. The model has seen {count(model.rows, 'row')} "
        f"of {count(len(model.classes), 'class')} in {count(model.steps, 'step')}."
    )


def _learn_file(model: "Model", name: str, decimal: str | None, batch_size: int | None, force: bool) -> "Tally":
    from driftsieve.model.feeding import learn_source

    with (
        opt.open_source(name, [model.settings.target, *model.encoder.kinds], decimal) as source,
        progress(f"Learning {source.name}") as advance,
    ):
        return learn_source(model, source, batch_size, force, advance)

"""`driftsieve learn`."""

from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note, print_json, print_table
from driftsieve.core.errors import InputError, listing

if TYPE_CHECKING:
    from driftsieve.model.update import Update

SHOWN_EVENTS = 5
SHOWN_COLUMNS = 300
"""Nobody reads more, and laying out 20,000 lines takes longer than learning from them."""


def learn(
    folder: opt.Folder,
    data: Annotated[
        list[str] | None,
        Argument(metavar="DATA...", help="Files or folders in time order, or -. None changes settings."),
    ] = None,
    target: Annotated[str | None, Option(metavar="COL", help="The label column. Needed once, for a table.")] = None,
    id_column: opt.Id = None,
    time: opt.Time = None,
    source: Annotated[str | None, Option(metavar="COL", help="The column that says who gave each label.")] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="The column of row weights.")] = None,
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
    class_weight: opt.ClassWeight = None,
    threshold: opt.Threshold = None,
    incumbent: opt.Incumbent = None,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="NAME", help="Declare a class, such as NA. May be repeated.")
    ] = None,
    gate: Annotated[
        bool | None,
        Option("--gate/--no-gate", help="Fail on a batch that looks broken, or learn it. [default: hold it]"),
    ] = None,
    force: Annotated[bool, Option("--force", help="Learn rows that were learnt before, or held.")] = False,
    bad_cells: opt.BadCells = "refuse",
    track_rows: Annotated[
        int | None, Option(metavar="N", help="The most rows that predict --track keeps. [default: 200,000]")
    ] = None,
    history: Annotated[
        int | None,
        Option(metavar="ROWS", help="The most rows that the history keeps. 0 keeps none. [default: 200,000]"),
    ] = None,
    review_pool: Annotated[
        int | None, Option(metavar="N", help="The latest rows that review draws from. [default: 5,000]")
    ] = None,
    keep_commits: Annotated[int | None, Option(metavar="N", help="The commits to keep. [default: 20]")] = None,
    as_json: opt.AsJson = False,
) -> None:
    """Create or update a model. Choices made when it is created are remembered.

    DATA holds whole rows, or only the ids and labels of rows that predict --track has kept.
    """
    from driftsieve.cluster import joined
    from driftsieve.service.base import Learning

    choices = opt.given(
        target=target, id=id_column, ignore=ignore, method=method, seed=seed, decimal=decimal,
        options=opt.method_options(sets, buffer_size), types=opt.pairs(types, "--type"), encoder=encoder,
        image_size=image_size, class_weight=opt.class_weights(class_weight), gate=gate, time=time, history=history,
        track_rows=track_rows, keep_commits=keep_commits, source=source, weight=weight, review_pool=review_pool,
    )  # fmt: skip
    choices |= opt.given(incumbent=opt.incumbent(incumbent)) | opt.thresholds(threshold)
    if not (data or choices or classes):  # as when a script's pattern has matched no file
        raise InputError("Name the DATA to learn, or a setting to change.")
    call = Learning(batch_size, force, bad_cells, classes or ())
    with joined(ray, device), ExitStack() as opened:
        sources = [opened.enter_context(opt.open_source(name, decimal)) for name in data or ()]
        update = opt.open_service(folder, device).learn(sources, choices, call, files=data or ())
    model = update.model
    _tell(update)
    if as_json:
        print_json(update.outcome())
    else:
        held = f" and held {update.tally.held:,}" if update.tally.held else ""
        print(
            f"Learnt {count(update.tally.learnt, 'row')}{held}. The model has seen {count(model.rows, 'row')} "
            f"of {count(len(model.classes), 'class')} in {count(model.steps, 'step')}."
        )


def _tell_types(types: dict[str, str]) -> None:
    if len(types) <= SHOWN_COLUMNS:
        print_table(("column", "type"), types.items(), stderr=True)
        return
    counts = Counter(types.values()).most_common()
    print_table(("type", "columns"), [(kind, f"{number:,}") for kind, number in counts], stderr=True)
    note("status --json lists each column's type.")


def _tell(update: "Update") -> None:
    outcome = update.outcome()
    total = update.tally
    if not update.known_steps:
        _tell_types(update.model.encoder.describe())
    elif outcome["new_classes"]:
        new = outcome["new_classes"]
        note(f"New class{'es' * (len(new) > 1)}: {listing(new)}.")
    events = [event for event in outcome["events"] if event["kind"] != "held"]  # those were warned of
    for event in events[-SHOWN_EVENTS:]:
        start = "Step" if event["step"] > update.known_steps else "Since step"
        time = f" ({event['time']})" if event["time"] else ""
        note(f"{start} {event['step']}{time}: {event['message']}.")
    if total.unlabelled:
        note(f"Passed over {count(total.unlabelled, 'row')} without a label.")
    if total.weightless:
        note(f"Passed over {count(total.weightless, 'row')} of weight 0.")
    if total.further_votes:
        note(f"Counted {count(total.further_votes, 'further vote')} on rows that another source has labelled.")
    if total.broken:
        note(f"Skipped {count(total.broken, 'broken image')}.")
    if total.repeated:
        note(f"Skipped {count(total.repeated, 'row')} already learnt. Add --force to learn them again.")

"""`driftsieve history`, `forget`, `rebuild` and `rollback`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note, print_json, print_table
from driftsieve.core.errors import InputError, listing, quote

if TYPE_CHECKING:
    from driftsieve.history.listing import Listed
    from driftsieve.model.model import Model


def history(
    folder: opt.Readable,
    as_json: opt.AsJson = False,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the inputs' rows here, or to - .")
    ] = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """List the inputs that the model's history holds, and what became of each."""
    from driftsieve.data.output import ROWS, Output
    from driftsieve.history import listing
    from driftsieve.model.forgetting import older_rows

    service = opt.open_service(folder)
    out = output and Output.checked(output, ROWS, overwrite=overwrite, model=service.folder.path)
    model = service.snapshot()
    if out:
        out.write_table(*listing.rows(model.history))
        if out.path is None:
            return
    inputs = listing.inputs(model.history)
    if as_json:
        print_json(inputs)
    else:
        print_table(
            ["input", "name", "rows", "state", "agreement", "steps", "dates", "given (UTC)"], map(_line, inputs)
        )
    older = older_rows(model.history, model.rows)
    if older:
        note(f"The model also learnt {count(older, 'row')} before these. They are too old to be forgotten.")


def _line(own: "Listed") -> list[object]:
    def span(first: object, last: object) -> str:
        return "" if first is None else str(first) if first == last else f"{first} to {last}"

    parts = {"held": own["held_rows"], "forgotten": own["forgotten_rows"]}
    details = [
        f"{rows:,} {state}" for state, rows in parts.items() if rows and (state, rows) != (own["state"], own["rows"])
    ]
    return [
        own["input"],
        own["name"],
        f"{own['rows']:,}",
        own["state"] + (f" ({', '.join(details)})" if details else ""),
        "" if own["agreement"] is None else f"{own['agreement']:.0%}",
        span(own["from_step"], own["to_step"]),
        span(own["from_time"], own["to_time"]),
        own["time"][:19].replace("T", " "),
    ]


def forget(
    folder: opt.Folder,
    files: Annotated[
        list[str] | None, Option("--file", metavar="NAME", help="A file or folder that was learnt.")
    ] = None,
    inputs: Annotated[list[int] | None, Option("--input", metavar="N", help="An input, as history numbers it.")] = None,
    steps: Annotated[list[int] | None, Option("--step", metavar="N", help="A timestep.")] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID", help="A row's id.")] = None,
    id_file: Annotated[
        str | None, Option("--ids", metavar="FILE", help="A table with a column of ids, or one id a line.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COL=VALUE", help="The rows with this value. Several columns must all fit.")
    ] = None,
    erase: Annotated[
        bool, Option("--erase", help="Also delete all earlier commits and every other copy. It cannot be undone.")
    ] = False,
    device: opt.Device = "cpu",
) -> None:
    """Make the model as if it had never been given some rows. Each way to name them may be repeated."""
    from driftsieve.model.selection import Selection

    service = opt.open_service(folder, device)
    values = defaultdict(list)
    for item in where or ():
        column, equals, value = item.partition("=")
        if not (column and equals):
            raise InputError(f"--where takes COL=VALUE, but was given {quote(item)}.")
        values[column.strip()].append(value)
    listed = _read_ids(id_file, service.snapshot()) if id_file else []
    selection = Selection(files or (), inputs or (), steps or (), [*(ids or ()), *listed], values)
    result = service.erase(selection) if erase else service.forget(selection)
    origin = f" of {listing(result.names)}" if result.names else ""
    print(f"Forgot {count(result.rows, 'row')}{origin}. The model has seen {count(result.model.rows, 'row')}.")
    if erase:
        note("The earlier commits and all other copies in the model's folder are deleted.")
    else:
        note("Earlier commits still hold the rows, so rollback undoes this. --erase deletes those.")


def _read_ids(name: str, model: "Model") -> list[str]:
    from driftsieve.model.selection import ids_in

    with opt.open_source(name, None) as source:
        return ids_in(source, model)


def rebuild(
    folder: opt.Readable,
    output: Annotated[Path | None, Option("-o", "--output", metavar="NEW", help="A new folder for the result.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="Another method.")] = None,
    sets: opt.Sets = None,
    buffer_size: opt.BufferSize = None,
    types: opt.Types = None,
    ignore: opt.Ignore = None,
    encoder: opt.Encoder = None,
    image_size: opt.ImageSize = None,
    seed: opt.Seed = None,
    device: opt.Device = "cpu",
) -> None:
    """Learn the history afresh, with another method, options or column types if any are given."""
    choices = opt.given(
        method=method, options=opt.method_options(sets, buffer_size), types=opt.pairs(types, "--type"), ignore=ignore,
        encoder=encoder, image_size=image_size, seed=seed,
    )  # fmt: skip
    model, too_old, _ = opt.open_service(folder, device).rebuild(choices, output)
    print_table(("column", "type"), model.encoder.describe().items(), stderr=True)
    left_out = f" {count(too_old, 'row')} that it had learnt were too old to take part." if too_old else ""
    print(f"Rebuilt the model from {count(model.rows, 'row')} in {count(model.steps, 'step')}.{left_out}")


def rollback(
    folder: opt.Folder,
    to: Annotated[int | None, Option(metavar="COMMIT", help="A commit that status lists.")] = None,
) -> None:
    """Undo the last change, or go back to a commit. The undone commit is kept for a while too."""
    print(f"The model is as it was at commit {opt.open_service(folder).folder.roll_back(to)}.")

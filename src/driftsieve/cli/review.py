"""`driftsieve audit`, `review` and `correct`."""

from contextlib import nullcontext
from typing import Annotated, Any

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note

_QUEUE_COLUMNS = ("id", "given", "suggested", "score", "flagged", "source")


def audit(
    folder: opt.Readable,
    data: Annotated[
        str | None, Argument(help="Labelled rows. Without them, the suspects that learn has queued.")
    ] = None,
    output: opt.Output = None,
    overwrite: opt.Overwrite = False,
    label: Annotated[
        str | None, Option("--class", metavar="NAME", help="Seek the rows that lost this label, or got it by mistake.")
    ] = None,
    target: opt.Target = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Write each row's given and suggested label as CSV, most suspect first. The model is not changed."""
    from driftsieve.data.output import AUDIT, Output
    from driftsieve.review.audit import queued_suspects

    out = Output.checked(output, AUDIT, [data], overwrite)
    service = opt.open_service(folder, device)
    choices = opt.reading(encoder, decimal, types, target=target)
    columns: dict[str, list[Any]]
    if data is None:
        queue = queued_suspects(service.snapshot(choices), label)
        columns = {name: [suspect[name] for suspect in queue] for name in _QUEUE_COLUMNS}
    else:
        with opt.open_source(data, decimal) as source:
            judge = service.audit(source, choices, label)
        columns = judge.columns()
        if judge.passed_over:
            note(f"Passed over {count(judge.passed_over, 'row')} with no label or a broken image.")
    out.write_table(list(columns), zip(*columns.values(), strict=True))
    note(f"Flagged {sum(columns['flagged']):,} of {count(len(columns['id']), 'row')}.")
    if marked := sum(columns.get("memorised", [])):
        note(f"The model may have memorised {count(marked, 'row')}, whose scores may be too low: see the last column.")


def review(
    folder: opt.Folder,
    rows: Annotated[int, Option("-n", "--rows", metavar="N", help="How many rows to draw.")] = 200,
    output: opt.Output = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Draw the rows most worth a reviewer's time, as CSV. Fill the column reviewed, and give the file to correct."""
    from driftsieve.data.output import SHEET, Output

    service = opt.open_service(folder)
    out = Output.checked(output, SHEET, overwrite=overwrite, model=service.folder.path)

    def write(sheet: dict[str, list[Any]]) -> None:
        out.write_table(list(sheet), zip(*sheet.values(), strict=True))

    sheet = service.review(rows, deliver=write)
    note(f"Drew {count(len(sheet['id']), 'row')}. Fill the column reviewed from the top, as far as there is time.")


def correct(
    folder: opt.Folder,
    fixes: Annotated[str, Argument(help="A sheet, an edited audit file, a file of id and label, or whole rows.")],
    data: Annotated[str | None, Option(metavar="FILE", help="The rows that the ids refer to.")] = None,
    column: Annotated[str | None, Option(metavar="COL", help="The column of FIXES with the reviewed labels.")] = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Replace learnt labels by reviewed ones, and trust those. Doing it twice equals doing it once."""
    with (
        opt.open_source(fixes, decimal, flagged=not data) as reviews,
        opt.open_source(data, decimal) if data else nullcontext() as rows,
    ):
        outcome = opt.open_service(folder, device).correct(reviews, rows, column, opt.reading(encoder, decimal, types))
    if outcome.column:
        note(f"The reviewed labels were read from the column {outcome.column}.")
    if outcome.too_old:
        note(f"{count(outcome.too_old, 'row')} could not be relabelled: forgotten since, or older than the history.")
    earlier = f" {outcome.unchanged:,} had been corrected before." if outcome.unchanged else ""
    print(
        f"Replaced {count(outcome.replaced, 'label')}, confirmed {outcome.confirmed:,} and added "
        f"{count(outcome.added, 'row')}.{earlier}"
    )

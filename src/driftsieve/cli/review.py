"""`driftsieve audit`, `review`, `correct`, `score` and `rollback`."""

from contextlib import nullcontext
from typing import Annotated, Any

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.status import print_score
from driftsieve.cli.terminal import count, note, print_json
from driftsieve.core.progress import progress

_QUEUE_COLUMNS = ("id", "given", "suggested", "score", "flagged", "source")
Target = Annotated[str | None, Option(metavar="COL", help="The label column, if it has another name.")]


def audit(
    folder: opt.Folder,
    data: Annotated[
        str | None, Argument(help="Labelled rows. Without them, the suspects that learn has queued.")
    ] = None,
    output: opt.Output = None,
    overwrite: opt.Overwrite = False,
    target: Target = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Write each row's given and suggested label as CSV, most suspect first. The model is not changed."""
    from driftsieve.data.output import AUDIT, Output
    from driftsieve.model.feeding import identified, row_ids
    from driftsieve.review.audit import Audit, queued_suspects

    out = Output.checked(output, AUDIT, [data], overwrite)
    model = opt.open_service(folder, device).snapshot(opt.reading(encoder, decimal, types, target=target))
    columns: dict[str, list[Any]]
    if data is None:
        queue = queued_suspects(model)
        columns = {name: [suspect[name] for suspect in queue] for name in _QUEUE_COLUMNS}
    else:
        judge, settings = Audit(model), model.settings
        with (
            opt.open_source(data, [settings.target, *model.encoder.kinds], decimal) as source,
            progress(f"Auditing {source.name}") as advance,
        ):
            for chunk in identified(model, source, advance):
                judge.add(chunk.table, chunk.table.targets(settings.target), chunk.ids, row_ids(model, chunk.table))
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
    from driftsieve.review.sheet import draw

    out = Output.checked(output, SHEET, overwrite=overwrite)
    with opt.open_service(folder).transaction(files=["a draw for review"]) as model:  # a failed write draws nothing
        sheet = draw(model, rows)
        out.write_table(list(sheet), zip(*sheet.values(), strict=True))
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
    from driftsieve.model.feeding import configure_source
    from driftsieve.review.fixes import apply_fixes

    with opt.open_service(folder, device).transaction(files=[fixes]) as model:
        model.update_settings(opt.reading(encoder, decimal, types))
        settings, inputs = model.settings, list(model.encoder.kinds)
        with (
            opt.open_source(
                fixes, [settings.target, "id", settings.id, "given", *inputs], decimal, not data
            ) as reviews,
            opt.open_source(data, [settings.target, *inputs], decimal) if data else nullcontext() as rows,
        ):
            outcome, used = apply_fixes(model, configure_source(reviews, model).whole(), rows, column)
    note(f"The reviewed labels were read from the column {used}.")
    print(
        f"Replaced {count(outcome.replaced, 'label')}, confirmed {outcome.confirmed:,} and added "
        f"{count(outcome.added, 'row')}."
        + f" {outcome.unchanged:,} had been corrected before."
        * bool(outcome.unchanged)
    )


def score(
    folder: opt.Folder,
    data: Annotated[str, Argument(help="Rows whose labels are right, and which the model has not learnt.")],
    target: Target = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
    as_json: opt.AsJson = False,
) -> None:
    """Judge the model on labels that you trust. The model is not changed."""
    from driftsieve.model.feeding import tables_of
    from driftsieve.review import scoring

    model = opt.open_service(folder, device).snapshot(opt.reading(encoder, decimal, types, target=target))
    target = model.settings.target
    with opt.open_source(data, [target, *model.encoder.kinds], decimal) as source, progress("Scoring") as advance:
        found = scoring.score(model, ((table, table.targets(target)) for table in tables_of(model, source, advance)))
    if found["passed_over"]:
        note(f"Passed over {count(found['passed_over'], 'row')} with no label, a retired class or a broken image.")
    if as_json:
        print_json(found)
    else:
        print_score(found)


def rollback(
    folder: opt.Folder,
    to: Annotated[int | None, Option(metavar="COMMIT", help="A commit that status lists.")] = None,
) -> None:
    """Undo the last change, or go back to a commit. The undone commit is kept for a while too."""
    print(f"The model is as it was at commit {opt.open_service(folder).folder.roll_back(to)}.")

"""`driftsieve predict` and `export`."""

from typing import Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note
from driftsieve.core.progress import progress


def predict(
    folder: opt.Readable,
    data: opt.Data,
    output: opt.Output = None,
    overwrite: opt.Overwrite = False,
    proba: Annotated[bool, Option("--proba", help="Add a column of probabilities for each class.")] = False,
    threshold: opt.Threshold = None,
    min_confidence: Annotated[
        float, Option(metavar="P", help="Leave a less sure prediction empty, for a person to make.")
    ] = 0.0,
    class_weight: opt.ClassWeight = None,
    explain: Annotated[bool, Option("--explain", help="Add the columns that most moved each prediction.")] = False,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="A column to pass through. May be repeated.")] = None,
    track: Annotated[bool, Option("--track", help="Keep the rows by id, to learn their labels later.")] = False,
    id_column: opt.Id = None,
    bad_cells: opt.BadCells = "refuse",
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
    ray: opt.Ray = None,
) -> None:
    """Write id, prediction and confidence for each row, as CSV."""
    from driftsieve.cluster import joined
    from driftsieve.data.output import PREDICTIONS, Output
    from driftsieve.model.deciding import Wishes
    from driftsieve.model.feeding import tables_of
    from driftsieve.model.spreading import decided

    out = Output.checked(output, PREDICTIONS, [data], overwrite)
    asked = opt.given(
        min_confidence=min_confidence, proba=proba, explain=explain,
        keep=keep, track=track, bad_cells=bad_cells,
    )  # fmt: skip
    choices = opt.reading(encoder, decimal, types, id=id_column, class_weight=opt.class_weights(class_weight))
    choices |= opt.thresholds(threshold)
    with (
        opt.open_service(folder, device).deciding(Wishes.parse(asked, "predict"), choices) as decider,
        opt.open_source(data, decimal) as source,
        joined(ray, device),
        progress(f"Predicting {source.name}") as advance,
    ):
        parts = decided(decider, tables_of(decider.model, source, advance, labelled=False))
        out.write_table(decider.header, (row for columns in parts for row in zip(*columns, strict=True)))
    if broken := decider.counts["broken"]:
        note(f"Skipped {count(broken, 'broken image')}.")
    if undecided := decider.counts["undecided"]:
        note(f"Left {count(undecided, 'prediction')} empty, for a person to make.")


def export(
    folder: opt.Readable,
    output: opt.File,
    overwrite: opt.Overwrite = False,
    with_rows: Annotated[bool, Option("--with-rows", help="Let the file hold sieve's stored training rows.")] = False,
) -> None:
    """Write one ONNX file, with the table's preprocessing and the class names."""
    from driftsieve.data.output import EXPORT, EXPORT_WITH_ROWS, Output
    from driftsieve.export.model import write_onnx

    service = opt.open_service(folder)
    kind = EXPORT_WITH_ROWS if with_rows else EXPORT
    out = Output.checked(output, kind, overwrite=overwrite, model=service.folder.path)
    for remark in write_onnx(service.snapshot(), out, with_rows):
        note(remark)
    if out.path:
        print(f"Wrote {output}.")

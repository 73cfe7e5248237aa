"""`driftsieve predict` and `export`."""

from collections.abc import Iterator
from itertools import compress
from typing import Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note
from driftsieve.core.progress import progress


def predict(
    folder: opt.Folder,
    data: opt.Data,
    output: opt.Output = None,
    proba: Annotated[bool, Option("--proba", help="Add a column of probabilities for each class.")] = False,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Write id, prediction and confidence for each row, as CSV."""
    from driftsieve.data.output import write_csv
    from driftsieve.model.feeding import identified

    opt.keep_input(data, output)
    model = opt.open_service(folder, device).snapshot(opt.reading(encoder, decimal, types))
    broken: list[int] = []
    order = model.classes.sorted_order()
    labels = [model.classes.labels[index] for index in order]
    with (
        opt.open_source(data, model.encoder.kinds, decimal) as source,
        progress(f"Predicting {source.name}") as advance,
    ):
        source.with_labels = False

        def rows() -> Iterator[list[object]]:
            for chunk in identified(model, source, advance):
                cells = model.parse(chunk.table)
                scores, readable = model.probabilities(cells)[:, order], ~cells.broken
                broken.extend(cells.broken.nonzero()[0])
                results = zip(chunk.ids, scores.argmax(1), scores.round(6).tolist(), strict=True)
                for name, best, shares in compress(results, readable):
                    yield [name, labels[best], shares[best], *(shares if proba else ())]

        write_csv(output, ["id", "prediction", "confidence", *(f"p_{label}" for label in labels if proba)], rows())
    if broken:
        note(f"Skipped {count(len(broken), 'broken image')}.")


def export(
    folder: opt.Folder,
    output: opt.File,
    with_rows: Annotated[bool, Option("--with-rows", help="Let the file hold sieve's stored training rows.")] = False,
) -> None:
    """Write one ONNX file, with the table's preprocessing and the class names."""
    from driftsieve.export.model import write_onnx

    for remark in write_onnx(opt.open_service(folder).snapshot(), output, with_rows):
        note(remark)
    print(f"Wrote {output}.")

"""`driftsieve predict` and `export`."""

from collections.abc import Iterator
from itertools import compress
from typing import Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, note
from driftsieve.core.progress import progress


def predict(
    model: opt.Model,
    data: opt.Data,
    output: opt.Output = None,
    proba: Annotated[bool, Option("--proba", help="Add a column of probabilities for each class.")] = False,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Write id, prediction and confidence for each row, as CSV."""
    from driftsieve.data.output import write_csv
    from driftsieve.feeding import identified

    opt.keep_input(data, output)
    learner = opt.open_model(model, device)
    learner.proceed(opt.given(encoder=encoder, decimal=decimal))
    broken: list[int] = []
    order = learner.classes.sorted_order()
    labels = [learner.classes.labels[index] for index in order]
    with (
        opt.open_source(data, learner.encoder.kinds, learner.settings.decimal) as source,
        progress(f"Predicting {source.name}") as advance,
    ):

        def rows() -> Iterator[list[object]]:
            for chunk in identified(learner, source, advance):
                cells = learner.parse(chunk.table)
                scores, readable = learner.probabilities(cells)[:, order], ~cells.broken
                broken.extend(cells.broken.nonzero()[0])
                results = zip(chunk.ids, scores.argmax(1), scores.round(6).tolist(), strict=True)
                for name, best, shares in compress(results, readable):
                    yield [name, labels[best], shares[best], *(shares if proba else ())]

        write_csv(output, ["id", "prediction", "confidence", *(f"p_{label}" for label in labels if proba)], rows())
    if broken:
        note(f"Skipped {count(len(broken), 'broken image')}.")


def export(
    model: opt.Model,
    output: opt.File,
    with_rows: Annotated[bool, Option("--with-rows", help="Let the file hold sieve's stored training rows.")] = False,
) -> None:
    """Write one ONNX file, with the table's preprocessing and the class names."""
    from driftsieve.export.model import write_onnx

    for remark in write_onnx(opt.open_model(model), output, with_rows):
        note(remark)
    print(f"Wrote {output}.")

"""`driftsieve predict`."""

from collections.abc import Iterator
from typing import Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import progress


def predict(
    model: opt.Model,
    data: opt.Data,
    output: opt.Output = None,
    proba: Annotated[bool, Option("--proba", help="Add a column of probabilities for each class.")] = False,
    decimal: opt.Decimal = None,
    device: opt.Device = "cpu",
) -> None:
    """Write id, prediction and confidence for each row, as CSV."""
    from driftsieve.data.output import write_csv
    from driftsieve.feeding import identified

    opt.keep_input(data, output)
    learner = opt.open_model(model, device)
    order = learner.classes.sorted_order()
    labels = [learner.classes.labels[index] for index in order]
    with (
        opt.open_source(data, learner.encoder.kinds, decimal or learner.settings.decimal) as source,
        progress(f"Predicting {source.name}") as advance,
    ):

        def rows() -> Iterator[list[object]]:
            for chunk in identified(learner, source, advance):
                scores = learner.probabilities(chunk.table)[:, order]
                for name, best, shares in zip(chunk.ids, scores.argmax(1), scores.round(6).tolist(), strict=True):
                    yield [name, labels[best], shares[best], *(shares if proba else ())]

        write_csv(output, ["id", "prediction", "confidence", *(f"p_{label}" for label in labels if proba)], rows())

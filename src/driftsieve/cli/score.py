"""`driftsieve score`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from driftsieve.cli import options as opt
from driftsieve.cli.status import print_left_out, print_section
from driftsieve.cli.terminal import count, note, print_json, print_table

if TYPE_CHECKING:
    from driftsieve.review.scoring import Score

SCORE_CLASSES = 30


def score(
    folder: opt.Readable,
    data: Annotated[str, Argument(help="Rows whose labels are right, and which the model has not learnt.")],
    target: opt.Target = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
    as_json: opt.AsJson = False,
) -> None:
    """Judge the model on labels that you trust. The model is not changed."""
    with opt.open_source(data, decimal) as source:
        found = opt.open_service(folder, device).score(source, opt.reading(encoder, decimal, types, target=target))
    if found["passed_over"]:
        note(f"Passed over {count(found['passed_over'], 'row')} with no label, a retired class or a broken image.")
    if as_json:
        print_json(found)
    else:
        print_score(found)


def print_score(score: "Score") -> None:
    lines = [
        ("rows", f"{score['rows']:,}"),
        ("accuracy", "{:.1%} ({:.1%} to {:.1%})".format(score["accuracy"], *score["accuracy_interval"])),
        ("balanced accuracy", f"{score['balanced_accuracy']:.1%}"),
        ("log loss", f"{score['log_loss']:.3f}"),
        ("majority baseline", f"{score['majority_baseline']:.1%}"),
    ]
    print_table(None, lines)
    rows = [
        [
            own["label"],
            f"{own['rows']:,}",
            *("–" if x is None else f"{x:.0%}" for x in (own["recall"], own["precision"])),
        ]
        for own in score["classes"]
    ]
    print_section(["class", "rows", "recall", "precision"], rows[:SCORE_CLASSES])
    print_left_out(len(rows), SCORE_CLASSES)

"""`driftsieve score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.status import print_left_out, print_section
from driftsieve.cli.terminal import count, note, print_json, print_table
from driftsieve.core.errors import printable

if TYPE_CHECKING:
    from driftsieve.ops.comparison import Comparison
    from driftsieve.review.scoring import ClassScore, Score

SCORE_CLASSES = 30


def score(
    folder: opt.Readable,
    data: Annotated[str, Argument(help="Rows whose labels are right, and which the model has not learnt.")],
    against: Annotated[Path | None, Option(metavar="MODEL", help="Compare with another model, or MODEL@N.")] = None,
    incumbent: opt.Incumbent = None,
    threshold: opt.Threshold = None,
    target: opt.Target = None,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
    as_json: opt.AsJson = False,
) -> None:
    """Judge the model on labels that you trust, alone or against a rival. The model is not changed."""
    choices = opt.reading(encoder, decimal, types, target=target) | opt.thresholds(threshold)
    rival = opt.open_service(against, device) if against else None
    with opt.open_source(data, decimal) as source:
        names = str(folder), str(against)
        found = opt.open_service(folder, device).score(source, choices, rival, opt.incumbent(incumbent), names)
    if found["passed_over"]:
        note(f"Passed over {count(found['passed_over'], 'row')} with no label, a retired class or a broken image.")
    if as_json:
        print_json(found)
        return
    print_score(found)
    if "comparison" in found:
        print_comparison(found["comparison"], str(against or "incumbent"))


def print_score(score: "Score") -> None:
    from driftsieve.ops.comparison import written

    lines = [
        ("rows", f"{score['rows']:,}"),
        ("accuracy", "{:.1%} ({:.1%} to {:.1%})".format(score["accuracy"], *score["accuracy_interval"])),
        ("balanced accuracy", f"{score['balanced_accuracy']:.1%}"),
        ("log loss", f"{score['log_loss']:.3f}"),
        ("AUROC", written("auroc", score["auroc"])),
        ("PR-AUC", written("pr_auc", score["pr_auc"])),
        ("majority baseline", f"{score['majority_baseline']:.1%}"),
    ]
    print_table(None, lines)
    header = ["class", "rows", "recall", "precision"]
    if any(own["threshold"] is not None for own in score["classes"]):
        header.append("threshold")
    rows = [_class_row(own)[: len(header)] for own in score["classes"]]
    print_section(header, rows[:SCORE_CLASSES])
    print_left_out(len(rows), SCORE_CLASSES)


def _class_row(own: "ClassScore") -> list[str]:
    shares = ["–" if share is None else f"{share:.0%}" for share in (own["recall"], own["precision"])]
    return [own["label"], f"{own['rows']:,}", *shares, "–" if own["threshold"] is None else f"{own['threshold']:.3g}"]


def print_comparison(comparison: "Comparison", rival: str) -> None:
    from driftsieve.ops.comparison import NAMES, written, written_difference

    rows = [
        [
            NAMES[measure],
            written(measure, comparison["model"][measure]),
            written(measure, comparison["rival"][measure]),
            written_difference(measure, difference),
        ]
        for measure, difference in comparison["difference"].items()
    ]
    print_section(["measure", "model", rival, "difference (95% interval)"], rows)
    print("\n" + printable(comparison["sentence"]))

"""`driftsieve status` and `driftsieve methods`."""

from typing import Annotated

from typer import Argument

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import print_json, print_table
from driftsieve.methods import registry

SHOWN_CLASSES = 12


def status(model: opt.Model, as_json: opt.AsJson = False) -> None:
    """Show what a model has learnt, how noisy its labels are, and when its data changed."""
    from driftsieve.summary import summarise

    summary = summarise(opt.open_model(model))
    if as_json:
        print_json(summary)
        return
    classes = summary["classes"]
    more = f" and {len(classes) - SHOWN_CLASSES} more" if len(classes) > SHOWN_CLASSES else ""
    print_table(
        None,
        [
            ("method", summary["method"]),
            ("steps", f"{summary['steps']:,}"),
            ("rows", f"{summary['rows']:,}"),
            ("classes", ", ".join(map(str, classes[:SHOWN_CLASSES])) + more),
            ("noise rate", f"{summary['noise_rate']:.1%}"),
        ],
    )
    if not more:
        print()
        shares = (
            [label, *(f"{share:.2f}" for share in row)]
            for label, row in zip(classes, summary["noise_matrix"], strict=True)
        )
        print_table(["true \\ given", *classes], shares)


def methods(
    name: Annotated[str | None, Argument(help="Show this method's options.")] = None, as_json: opt.AsJson = False
) -> None:
    """List the methods, or the options of one."""
    if name is None:
        rows = [{"name": entry.name, "summary": entry.summary} for entry in registry.entries().values()]
    else:
        fields = registry.load(name).Options.model_fields
        rows = [
            {"name": key, "default": field.default, "meaning": field.description or ""} for key, field in fields.items()
        ]
    if as_json:
        print_json(rows)
    else:
        print_table(list(rows[0]), (list(row.values()) for row in rows))

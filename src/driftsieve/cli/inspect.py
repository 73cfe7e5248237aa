"""`driftsieve status`, `report` and `methods`."""

import textwrap
from typing import Annotated, cast

from typer import Argument

from driftsieve.cli import options as opt
from driftsieve.cli.status import print_classes, print_commits, print_decisions, print_events, print_gaps, print_sources
from driftsieve.cli.terminal import note, print_json, print_table
from driftsieve.methods import registry


def status(folder: opt.Readable, as_json: opt.AsJson = False) -> None:
    """Show what a model has learnt, how noisy its labels are, and when its data changed."""
    from driftsieve.model.status import Status, headline

    known = opt.open_service(folder).status()
    if as_json:
        print_json(known)
        return
    summary, tracked = (
        cast(Status, known),
        [("tracked rows", f"{known['tracked_rows']:,}")] * bool(known["tracked_rows"]),
    )
    print_table(None, [*headline(summary), *tracked, ("commits", ", ".join(map(str, known["commits"])))])
    print(textwrap.fill(summary["basis"], 100), end="\n\n")
    print_classes(summary)
    print_sources(summary)
    print_decisions(summary)
    print_gaps(summary)
    print_events(summary)
    print_commits(known["commit_log"])
    for warning in summary["warnings"]:
        note(f"warning: {warning}")


def report(folder: opt.Readable, output: opt.File, overwrite: opt.Overwrite = False) -> None:
    """Write one HTML page, which works offline, on accuracy, noise, drift and the suspects."""
    from driftsieve.data.output import REPORT, Output
    from driftsieve.report.page import write_report

    out = Output.checked(output, REPORT, overwrite=overwrite)
    write_report(opt.open_service(folder).snapshot(), out, folder.resolve().name)
    if out.path:
        print(f"Wrote {output}.")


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

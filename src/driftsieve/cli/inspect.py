"""`driftsieve status`, `report` and `methods`."""

import textwrap
from typing import Annotated, cast

from typer import Argument, Option

from driftsieve.cli import options as opt
from driftsieve.cli.status import print_classes, print_commits, print_decisions, print_events, print_gaps, print_sources
from driftsieve.cli.terminal import note, print_json, print_table
from driftsieve.core.errors import printable
from driftsieve.methods import registry


def status(
    folder: opt.Readable,
    everything: Annotated[
        bool, Option("--all", help="Add the tables: classes, sources, thresholds, events, commits.")
    ] = False,
    as_json: opt.AsJson = False,
) -> None:
    """Say whether the model is fine and what to do next, how accurate it is, and how noisy its labels are."""
    from driftsieve.model.overview import overview_lines
    from driftsieve.model.status import Status, headline

    known = opt.open_service(folder).status(brief=not as_json)
    if as_json:
        print_json(known)
        return
    verdict = known["verdict"]
    print(textwrap.fill(printable(f"{verdict['level'].upper()}: {verdict['message']}"), 100))
    print(f"Next: {printable(verdict['next'])}\n" if verdict["next"] else "")
    summary = cast(Status, known)
    tracked = [("tracked rows", f"{known['tracked_rows']:,}")] if known["tracked_rows"] else []
    commits = [("commits", ", ".join(map(str, known["commits"])))] if everything else []
    print_table(None, [*headline(summary), *overview_lines(known), *tracked, *commits])
    for warning in summary["warnings"]:
        note(f"warning: {warning}")
    if not everything:
        return
    print(textwrap.fill(summary["basis"], 100), end="\n\n")
    for print_part in (print_classes, print_sources, print_decisions, print_gaps, print_events):
        print_part(summary)
    print_commits(known["commit_log"])


def report(folder: opt.Readable, output: opt.File, overwrite: opt.Overwrite = False) -> None:
    """Write one HTML page, which works offline, on whether the model is fine, what happened and what to do."""
    from driftsieve.data.output import REPORT, Output
    from driftsieve.report.page import report_html

    service = opt.open_service(folder)
    out = Output.checked(output, REPORT, overwrite=overwrite, model=service.folder.path)
    out.write_bytes(report_html(service.snapshot(), folder.resolve().name, service.name, service.folder.log()))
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

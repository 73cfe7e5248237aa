"""A sweep's results as Markdown and LaTeX tables."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from driftsieve.bench.plans import OWN_TABLE
from driftsieve.bench.results import figure
from driftsieve.bench.sweep.grid import Cell, Sweep
from driftsieve.core.errors import printable

Results = Mapping[str, dict[str, Any]]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "–": "--"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_MARKUP = re.compile(r"[\\`*<>|~$&]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")
"""An underscore within a word, and brackets that make no link, are plain text."""


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


def runs_of(cell: Cell, results: Results) -> list[dict[str, Any]]:
    return [results[plan.key] for plan in cell.plans if plan.key in results]


def _entry(cell: Cell | None, sweep: Sweep, results: Results) -> str:
    if cell is None:
        return "–"
    runs = runs_of(cell, results)
    text = figure(runs, sweep.header.score) if runs else "failed"
    if 0 < len(runs) < len(cell.plans):
        text += f" [{len(cell.plans) - len(runs)} failed]"
    published = sweep.published.get((cell.scenario, cell.label, cell.noise))
    return text if published is None else f"{text} ({published:.1f})"


def tables(sweep: Sweep, results: Results) -> Iterator[Table]:
    """One for each scenario and preset, with a row a method and a column a noise."""
    groups: dict[tuple[str, str], dict[str, dict[str, Cell]]] = {}
    for cell in sweep.cells:
        rows = groups.setdefault((cell.scenario, cell.plans[0].preset), {})
        earlier = rows.get(cell.label, {}).get(cell.noise)
        is_taken = earlier is not None and earlier.plans != cell.plans
        label = f"{cell.label} (grid {cell.grid + 1})" if is_taken else cell.label
        rows.setdefault(label, {})[cell.noise] = cell
    for (scenario, preset), rows in groups.items():
        noises = list(dict.fromkeys(noise for row in rows.values() for noise in row))
        lines = []
        for label, row in rows.items():
            last = runs_of(row[noises[-1]], results) if noises[-1] in row else []
            details = (figure(last, name) for name in sweep.header.details)
            lines.append([label, *(_entry(row.get(noise), sweep, results) for noise in noises), *details])
        notes = {run.get("note") for row in rows.values() for cell in row.values() for run in runs_of(cell, results)}
        title = sweep.header.title or sweep.header.score.replace("_", " ").capitalize()
        setting = "test-then-train" if preset == OWN_TABLE else f"preset {preset}"
        caption = f"{title}: {scenario}, {setting}. Percent, as mean ± deviation"
        caption += " over seeds" + ("; published figures in brackets. " if sweep.published else ". ")
        header = ["Method", *noises, *(name.replace("_", " ") for name in sweep.header.details)]
        yield Table((caption + " ".join(sorted(filter(None, notes)))).strip(), header, lines)


def _one_line(text: str) -> str:
    return printable(re.sub(r"[\r\n\t]+", " ", text))


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", _one_line(text))

    def code(text: str) -> str:
        """Its fence is longer than any run of backticks within."""
        fence, space = "`" * (1 + max(map(len, re.findall("`+", text)), default=0)), " " * ("`" in text)
        return fence + space + _one_line(text).replace("|", r"\|") + space + fence

    rows = ([code(row[0]), *map(escaped, row[1:])] for row in table.rows)
    lines = [list(map(escaped, table.header)), ["---"] * len(table.header), *rows]
    caption = re.sub(r"^[#+-]", r"\\\g<0>", escaped(table.caption))
    return "\n".join([caption, "", *("| " + " | ".join(line) + " |" for line in lines), ""])


def latex(table: Table) -> str:
    """Needs the package booktabs."""

    def escaped(text: str) -> str:
        text = re.sub(r"[\\~^±–&%$#_{}<>|]", lambda match: _LATEX.get(match[0], "\\" + match[0]), _one_line(text))
        return "{}" + text if text.startswith(("[", "*")) else text  # or the row's end before would take it

    header, *rows = (" & ".join(map(escaped, line)) + r" \\" for line in [table.header, *table.rows])
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{escaped(table.caption)}}}"]
    body = [rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])

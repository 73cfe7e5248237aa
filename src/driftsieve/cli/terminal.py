"""Printing. Results go to standard output, and everything else to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from driftsieve.core.errors import printable
from driftsieve.core.progress import Advance, display


def write_utf8() -> None:
    """Whatever the locale, so that any label can be written and a redirected result is the same everywhere."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=str), flush=True)


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]], stderr: bool = False) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=header is not None)
    for title in header or ():
        table.add_column(Text(printable(title)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(stderr=stderr)
    if not console.is_terminal:
        console.width = 200
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n", file=console.file)


def print_rows_as_they_come(header: Sequence[str], rows: Iterable[Sequence[str]], first_width: int) -> None:
    """Further columns are as wide as their titles. The header waits for the first row, which may be an error."""
    widths = [first_width, *map(len, header[1:])]
    for number, row in enumerate(rows):
        for line in [row] if number else [header, row]:
            print("  ".join(map(str.ljust, line, widths)).rstrip(), flush=True)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each piece of long work, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def bar(description: str) -> Iterator[Advance]:
        task = bars.add_task(printable(description), total=1)
        bars.start()
        try:
            yield lambda share: bars.update(task, completed=share)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    token = display.set(bar)
    try:
        yield
    finally:
        display.reset(token)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")

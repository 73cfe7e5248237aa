"""Writing results as CSV."""

import csv
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from driftsieve.core.errors import InputError

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HARMLESS = re.compile(r"[-+]?[\d.]*(?:[eE][-+]?\d+)?")


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `from_text` undoes it."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def write_csv(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write to `path`, or to standard output. If `rows` fails, nothing is written."""

    def fill(file: IO[str]) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(as_text, row) for row in rows)

    if path is None or (path.exists() and not path.is_file() and not path.is_dir()):
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
            fill(spool)
            spool.seek(0)
            if path is None:
                shutil.copyfileobj(spool, sys.stdout)
            else:
                with path.open("w", encoding="utf-8", newline="") as stream:
                    shutil.copyfileobj(spool, stream)
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        fill(file)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)

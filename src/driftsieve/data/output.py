"""Writing results as CSV."""

import csv
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import IO

from driftsieve.core.errors import InputError, printable

_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")
_HARMLESS = re.compile(r"[-+]?[\d.]*(?:[eE][-+]?\d+)?")


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. `from_text` undoes it."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def write_csv(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write to `path`, or to standard output. If `rows` fails, nothing is written."""

    def fill(file: IO[str]) -> None:
        # The writer quotes only the characters of its own line end, so it is given both, and a row ends in one.
        writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n")), lineterminator="\r\n")
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)

    if path is None or (path.exists() and not path.is_file() and not path.is_dir()):
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
            fill(spool)
            spool.seek(0)
            if path is None:
                _send(spool, sys.stdout)
            else:
                with path.open("w", encoding="utf-8", newline="") as stream:
                    _send(spool, stream)
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        fill(file)


def _send(spool: IO[str], stream: IO[str]) -> None:
    """Only a file gets control characters as they are, since a pipe may end at a terminal too."""
    try:
        is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except (OSError, ValueError):
        is_file = False
    kept = "\n\t" if stream.isatty() else "\n\t\r"
    while block := spool.read(2**16):
        stream.write(block if is_file else printable(block, kept))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole, with the permissions that it had."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if earlier := path.exists() and path.stat():
            scratch.touch(0o600)  # no one else may read it meanwhile
        yield scratch
        if earlier:
            with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
                os.chown(scratch, -1, earlier.st_gid)
                os.chown(scratch, earlier.st_uid, -1)
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)

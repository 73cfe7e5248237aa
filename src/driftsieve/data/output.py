"""Where a result may be written, and in which format. Every command that writes a file does so through `Output`."""

import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from driftsieve.core.errors import InputError, printable
from driftsieve.core.labels import canonical
from driftsieve.data.files import Source
from driftsieve.data.table import Table, fold
from driftsieve.data.writers import WRITERS, Rows

STANDARD_STREAM = "-"
FORMAT_SUFFIXES = {
    *WRITERS,
    *(".html", ".htm", ".onnx", ".xlsx", ".xlsm", ".xls", ".ods", ".psv", ".arff", ".xml", ".yaml", ".yml", ".md"),
    *(".arrow", ".feather", ".avro", ".orc", ".npy", ".npz", ".h5", ".db", ".sqlite", ".pkl", ".joblib", ".pt"),
    *(".pdf", ".docx", ".png", ".jpg", ".jpeg", ".svg", ".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"),
}
"""Suffixes that promise a format. Any other, such as that of a temporary file, gets the output's usual one."""
SIGNATURE_BYTES = 8192
"""A report has named driftsieve by the end of its title, and an ONNX file in its first field but one."""


@dataclass(frozen=True)
class Kind:
    """A kind of output."""

    name: str
    suffixes: tuple[str, ...] = tuple(WRITERS)
    """The first is the usual format."""
    is_earlier: Callable[[Path], bool] = lambda path: False
    """Whether a file is an earlier output of this kind that holds nobody's work, and so may be replaced."""
    flags: tuple[str, ...] = ()
    """The columns that CSV spells true and false."""
    shows_rows: bool = False
    """Whether it holds cells that a model has learnt."""


def _tables(path: Path, columns: list[str]) -> Iterator[Table]:
    return Source(path, str(path), columns).tables()


def _are_predictions(path: Path) -> bool:
    first = ["id", "prediction", "confidence"]
    return list(next(_tables(path, first)).columns)[: len(first)] == first


def _is_untouched_audit(path: Path) -> bool:
    """An audit suggests another class just where it flags, and leaves the column for a reviewer empty."""
    needed = ["id", "given", "suggested", "score", "flagged"]
    optional = ["reviewed", "source", "was_reviewed", "memorised"]
    for table in _tables(path, needed):
        if not set(needed) <= set(table.columns) <= {*needed, *optional}:
            return False
        if table.find("reviewed") and any(cell is not None for cell in table.labels("reviewed")):
            return False
        for given, suggested, flagged in zip(*map(table.labels, ("given", "suggested", "flagged")), strict=True):
            differs = fold(canonical(given)) != fold(canonical(suggested))
            if differs != (canonical(flagged) == "true"):
                return False
    return True


def _begins_with(signature: bytes) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return signature in file.read(SIGNATURE_BYTES)

    return matches


PREDICTIONS = Kind("a file of predictions", is_earlier=_are_predictions)
AUDIT = Kind("an unedited audit", is_earlier=_is_untouched_audit, flags=("flagged", "was_reviewed", "memorised"))
SHEET = Kind("a sheet", shows_rows=True)
"""Never replaced, since even an empty one may be open in a reviewer's spreadsheet."""
ROWS = Kind("a table", shows_rows=True)
"""Never replaced, since it cannot be told from the user's own data."""
REPORT = Kind("a report", (".html", ".htm"), _begins_with(" · driftsieve</title>".encode()), shows_rows=True)
EXPORT = Kind("an export", (".onnx",), _begins_with(b"\x12\x0adriftsieve"))  # ONNX's field producer_name
EXPORT_WITH_ROWS = replace(EXPORT, shows_rows=True)


@dataclass(frozen=True)
class Output:
    """A place that has been found safe to write to. What is written arrives whole or not at all."""

    path: Path | None
    """None is standard output."""
    kind: Kind
    suffix: str
    mode: int = 0o666
    """Of a new file, before the umask."""

    @classmethod
    def checked(
        cls,
        path: str | os.PathLike[str] | None,
        kind: Kind,
        inputs: Iterable[str | os.PathLike[str] | None] = (),
        overwrite: bool = False,
        model: Path | None = None,
    ) -> "Output":
        """Call it before the work, so that a refusal costs nothing. `inputs` are the files and folders that are read.

        An input, a person's work and a file of another kind are replaced only with `overwrite`, and nothing in a
        model's folder ever is. A new file that shows rows is for its owner, and whoever may read the `model`'s folder.
        """
        if path is None or os.fspath(path) == STANDARD_STREAM:
            return cls(None, kind, kind.suffixes[0])
        path = Path(path)
        check_outside_models(path)
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
        suffix = _suffix(path, kind)
        if not overwrite and path.is_file() and path.stat().st_size:
            _check_replaceable(path, kind, inputs)
        if not kind.shows_rows:
            return cls(path, kind, suffix)
        readers = model.stat().st_mode & 0o666 if model and model.is_dir() else 0
        return cls(path, kind, suffix, 0o600 | readers)

    def write_table(self, header: Sequence[str], rows: Rows) -> None:
        flags = [place for place, name in enumerate(header) if name in self.kind.flags]
        if flags and self.suffix in (".csv", ".tsv"):
            rows = ([str(cell).lower() if place in flags else cell for place, cell in enumerate(row)] for row in rows)
        with self._opened() as file:
            WRITERS[self.suffix](file, header, rows)

    def write_bytes(self, content: bytes) -> None:
        with self._opened() as file:
            file.write(content)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        is_device = self.path is not None and self.path.exists() and not self.path.is_file()
        if self.path is not None and not is_device:
            with replacing(self.path, self.mode) as scratch, scratch.open("wb") as file:
                yield file
            return
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            if self.path is None:
                self._send(spool, sys.stdout)
            else:
                with self.path.open("w", encoding="utf-8", newline="") as stream:
                    self._send(spool, stream)

    def _send(self, spool: IO[bytes], stream: IO[str]) -> None:
        """Only a file gets text with its control characters as they are, since a pipe may end at a terminal too."""
        if self.suffix in (".onnx", ".parquet", ".pq"):
            if stream.isatty():
                raise InputError("This output is not text, so a terminal cannot show it. Name a file with -o.")
            shutil.copyfileobj(spool, stream.buffer)  # type: ignore[attr-defined]
            return
        try:
            is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
        except (OSError, ValueError):
            is_file = False
        kept = "\n\t" if stream.isatty() else "\n\t\r"
        with io.TextIOWrapper(spool, "utf-8", newline="") as text:
            while block := text.read(2**16):
                stream.write(block if is_file else printable(block, kept))


def check_outside_models(path: Path) -> None:
    """Refuse a path inside a model's folder, which is known by its commits."""
    for folder in path.resolve().parents:
        if any(folder.glob("commit-[0-9]*/manifest.json")):
            raise InputError(f"{path} is inside the model's folder {folder}. Write to another folder.")


def _suffix(path: Path, kind: Kind) -> str:
    suffix = path.suffix.lower()
    if suffix in kind.suffixes:
        return suffix
    if suffix in FORMAT_SUFFIXES:
        raise InputError(f"Cannot write {path} as {suffix}. End its name in {' or '.join(kind.suffixes)}.")
    return kind.suffixes[0]


def _check_replaceable(path: Path, kind: Kind, inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    remedy = "Write to another file, or replace it with --overwrite (overwrite=True in Python)."
    if any(name is not None and _is_read(path, name) for name in inputs):
        raise InputError(f"{path} is the input, or a part of it. {remedy}")
    with suppress(InputError):  # it is not even a table
        if kind.is_earlier(path):
            return
    if kind in (SHEET, ROWS):
        raise InputError(f"{path} exists, and may hold a reviewer's work or other data. {remedy}")
    raise InputError(f"{path} exists, and is not {kind.name} by driftsieve. {remedy}")


def _is_read(path: Path, source: str | os.PathLike[str]) -> bool:
    with suppress(OSError):
        read = os.fstat(0) if os.fspath(source) == STANDARD_STREAM else os.stat(source)
        return any(os.path.samestat(read, place.stat()) for place in (path, *path.resolve().parents))
    return False


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole, with the permissions that it had, or `mode`."""
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        earlier = path.stat() if path.exists() else None
        scratch.touch(0o600 if earlier else mode)  # no one else may read it meanwhile
        yield scratch
        if earlier:
            with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
                os.chown(scratch, -1, earlier.st_gid)
                os.chown(scratch, earlier.st_uid, -1)
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)

"""Reading an input as a series of tables of bounded size. A file's format is told from its content, not its name."""

import hashlib
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from driftsieve.core.errors import InputError, listing, warn
from driftsieve.data import (
    annotations,
    arff,
    containers,
    delimited,
    folders,
    images,
    json_rows,
    lakes,
    parquet,
    sqlite,
    text,
    workbook,
)
from driftsieve.data.joining import joined
from driftsieve.data.reading import Reader, Request
from driftsieve.data.table import Table, fold

WHOLE = 2**31
"""As a multiple of rows, it puts all of a file's rows in one table."""
UNREADABLE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


def reason_of(error: BaseException) -> str:
    return (getattr(error, "strerror", None) or str(error) or type(error).__name__).splitlines()[0]


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_text(request: Request) -> Iterator[Table]:
    with text.opened(request) as (stream, share_read):
        position, start = stream.tell(), stream.read(text.SAMPLE_BYTES)
        stream.seek(position)
        if "\0" in start[:1024]:
            raise InputError(f"{request.name} is not text. Save it as CSV in UTF-8, JSON Lines, Parquet or .xlsx.")
        reader = json_rows if json_rows.START.match(start) else arff if arff.START.match(start) else delimited
        for table in reader.read(request, stream):
            request.progress = share_read()
            yield annotations.with_roles(table, request)


@dataclass
class Source(Request):
    """A file, a folder of images, or a folder or zip archive of files."""

    def digest(self) -> str:
        if self.path.is_dir():
            return containers.folder_digest(self.path, self._annotation_files() or images.files_under(self.path))
        details = [self.member, self.sheet and fold(self.sheet), self.partitions, self.table_name, self.query]
        details += self.wanted[:1] if self.path.suffix == ".npz" else ()
        log = self.path.with_name(self.path.name + "-wal")  # where SQLite keeps its latest rows
        with self._explained():
            details += [_file_digest(log)] if log.is_file() and log.stat().st_size else []
            return _file_digest(self.path) + "".join(map(str, filter(None, details)))

    @contextmanager
    def parts(self) -> Iterator[list["Source"]]:
        """The files of a folder or an archive of tables, in order. Any other input is its own only part."""
        with self._explained():
            is_archive = any(folders.TABLE_NAME.search(name) for name in self._members()) and not self._holds_arrays()
            is_archive = is_archive and "[Content_Types].xml" not in self._members()
        if not is_archive:
            yield (self.path.is_dir() and self._parts_in(self.path)) or [self]
            return
        with tempfile.TemporaryDirectory() as folder:
            with self._explained(), zipfile.ZipFile(self.path) as archive:
                containers.check_archive(self.path, self.name)
                archive.extractall(folder)
            yield self._parts_in(Path(folder)) or [self]

    def _parts_in(self, folder: Path) -> list["Source"]:
        files = folders.files_under(folder)
        if annotations.are_stored_annotations(files):
            return [replace(self, path=folder)] if folder != self.path else []
        live = lakes.live_files(folder, files, self.name)
        if files and not live:
            raise InputError(f"{self.name} holds a Delta table without rows. Give one that has some.")
        files = list(live)
        if any(images.has_suffix(path.name) for path in files) and not self._is_mostly_tables(files):
            return []
        tables = folders.tables_among(files)
        if tables and (others := sorted(set(files) - set(tables))):
            names = listing(path.relative_to(folder).as_posix() for path in others)
            warn(f"{self.name}: passed over {names}, since only tables are read. Name such a file itself to read it.")
        parts = [self._part(path, path.relative_to(folder), live[path]) for path in tables]
        return sorted(parts, key=lambda part: part.live.order if part.live else -1)

    def _part(self, path: Path, relative: Path, live: lakes.Live | None) -> "Source":
        partitions = live.partitions if live else folders.partition_values(relative.parts[:-1])
        return replace(self, path=path, name=str(Path(self.name, relative)), partitions=partitions, live=live)

    @staticmethod
    def _is_mostly_tables(files: list[Path]) -> bool:
        n_tables = sum(bool(folders.TABLE_NAME.search(path.name)) for path in files)
        return n_tables > 2 * sum(images.has_suffix(path.name) for path in files)

    def tables(self, multiple: int = 1, learning: bool = False) -> Iterator[Table]:
        """At least one table, which is empty only if its file has no rows.

        All but the last of each file hold a multiple of rows.
        """
        start = 0
        with self.parts() as parts:
            for done, part in enumerate(parts):
                request = replace(part, multiple=multiple)
                for table in request._read(learning):
                    self.progress = (done + request.progress) / len(parts)
                    marks = table.marks._replace(stated=self.decimal)
                    yield replace(table, start=start, marks=marks, bad_cells=self.bad_cells)
                    start += len(table)

    def whole(self) -> Table:
        """All rows that are not empty, as one table to learn from."""
        return joined(list(replace(self, keeps_empty_rows=False).tables(WHOLE, learning=True)), self.name)

    def _read(self, learning: bool) -> Iterator[Table]:
        if files := self._annotation_files():
            with self._explained():
                yield from json_rows.tables(self, annotations.stored_tasks(files, self.name), "file")
            return
        if self.path.is_dir():
            yield from self.cut(containers.read_folder(self.path, self.name, mixed=learning))
            return
        with self._explained():
            reader = self._reader()
            if self.sheet is not None and reader is not workbook.read:
                warn(f"{self.name} is no workbook, so --sheet has no effect on it.")
            if (self.table_name or self.query) and reader is not sqlite.read:
                raise InputError(f"{self.name} is no SQLite file, so --table and --query cannot apply. Leave them out.")
            yield from map(self._with_partitions, reader(self))

    def _annotation_files(self) -> list[Path]:
        """In the order in which they were made, if this is the folder in which Label Studio stores them."""
        files = folders.files_under(self.path) if self.path.is_dir() else []
        return sorted(files, key=lambda path: int(path.stem)) if annotations.are_stored_annotations(files) else []

    def _reader(self) -> Reader:
        with self.path.open("rb") as file:
            magic = file.read(len(sqlite.MAGIC))
        if magic == sqlite.MAGIC:
            return sqlite.read
        if magic.startswith(b"PK\x03\x04"):
            containers.check_archive(self.path, self.name)
        if magic.startswith(b"PAR1"):
            return parquet.read
        if magic.startswith(b"\x93NUMPY") or self._holds_arrays():
            return containers.read
        return workbook.read if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else _read_text

    def _members(self) -> list[str]:
        """The names in a zip archive."""
        if self.path.is_dir():
            return []
        with self.path.open("rb") as file:
            return zipfile.ZipFile(file).namelist() if file.read(4) == b"PK\x03\x04" else []

    def _holds_arrays(self) -> bool:
        return bool(names := self._members()) and all(name.endswith(".npy") for name in names)

    def _with_partitions(self, table: Table) -> Table:
        """The folders above the input count too, but only for the columns that are wanted."""
        above, wanted = folders.partition_values(self.path.absolute().parts[:-1]), set(map(fold, self.wanted))
        values = {key: value for key, value in above.items() if fold(key) in wanted} | self.partitions
        added = {
            key: pl.repeat(value, len(table), dtype=pl.String, eager=True)
            for key, value in values.items()
            if table.find(key) is None
        }
        return replace(table, columns=table.columns | added, partitions=tuple(added)) if added else table

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise InputError(f"{self.name} does not exist. Check the path.") from None
        except UNREADABLE as error:
            reason = reason_of(error)
            raise InputError(f"{self.name} cannot be read: {reason}. Check that it is whole, and a table.") from None

"""Reading a file as a series of tables of bounded size. The format is told from the content, not the name."""

import bz2
import codecs
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, TextIO

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError
from driftsieve.data import cells, containers, delimited, json_rows
from driftsieve.data.table import Table

MAX_COLUMNS = 20_000
CHUNK_CELLS = 400_000
BLOCK_COLUMNS = 128

_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNREADABLE = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
)


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


@dataclass
class Source:
    """One input. `wanted` names columns that its header should hold; `name` is what messages call it."""

    path: Path
    name: str
    wanted: Sequence[str] = ()
    decimal: str | None = None
    """The decimal mark that the user gave for this input."""
    progress: float = 0.0
    """The share that has been read."""

    member: str | None = None
    """The array of a `.npz` file that holds the inputs."""
    most_rows: int = 20_000
    block_rows: int | None = None
    """The rows of a table, in place of the usual limits, if the input has at most `BLOCK_COLUMNS` columns."""

    def digest(self) -> str:
        if self.path.is_dir():
            return containers.folder_digest(self.path)
        with self._explained(), self.path.open("rb") as file:
            return (
                hashlib.file_digest(file, "sha256").hexdigest()
                + str(self.member or "")
                + ("".join(self.wanted[:1]) if self.path.suffix == ".npz" else "")
            )

    def tables(self, multiple: int = 1, learning: bool = False) -> Iterator[Table]:
        """At least one table, which is empty only if the file has no rows. All but the last hold a multiple of rows."""
        start = 0
        for table in self._read(multiple, learning):
            yield replace(table, start=start, marks=table.marks._replace(stated=self.decimal))
            start += len(table)

    def _read(self, multiple: int, learning: bool) -> Iterator[Table]:
        if self.path.is_dir():
            yield from self._cut(containers.read_folder(self.path, self.name, mixed=learning), multiple)
            return
        with self._explained(), self.path.open("rb") as file:
            magic, size = file.peek(8)[:8], max(self.path.stat().st_size, 1)
            if magic.startswith(b"PK\x03\x04"):
                containers.check_archive(self.path, self.name)
            if magic.startswith(b"PAR1"):
                yield from self._parquet(multiple)
            elif magic.startswith(b"\x93NUMPY") or (magic.startswith(b"PK") and _holds_arrays(self.path)):
                yield from self._cut(containers.read_arrays(self.path, self.name, self.member, self.wanted), multiple)
            elif magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                yield from self._sheet(multiple)
            else:
                unpack = next((opener for mark, opener in _UNPACKERS.items() if magic.startswith(mark)), None)
                for table in self._text(unpack(file) if unpack else file, multiple):
                    self.progress = file.tell() / size
                    yield table

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise InputError(f"{self.name} does not exist. Check the path.") from None
        except _UNREADABLE as error:
            reason = (getattr(error, "strerror", None) or str(error)).splitlines()[0]
            raise InputError(f"{self.name} cannot be read: {reason}. Check that it is whole, and a table.") from None

    def _chunk_rows(self, n_columns: int, multiple: int) -> int:
        if n_columns > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out."
            )
        if self.block_rows and n_columns <= BLOCK_COLUMNS:
            return self.block_rows
        return max(min(CHUNK_CELLS // max(n_columns, 1), self.most_rows) // multiple, 1) * multiple

    def whole(self) -> Table:
        """All rows as one table, to learn from."""
        return next(self.tables(2**31, learning=True))

    def _cut(self, table: Table, multiple: int) -> Iterator[Table]:
        for rows in chunks(max(len(table), 1), self._chunk_rows(len(table.columns), multiple)):
            self.progress = rows.stop / max(len(table), 1)
            yield table[rows]

    def _parquet(self, multiple: int) -> Iterator[Table]:
        scan = pl.scan_parquet(self.path, glob=False).drop("__index_level_0__", strict=False)
        total, step = scan.select(pl.len()).collect().item(), self._chunk_rows(len(scan.collect_schema()), multiple)
        for start in range(0, max(total, 1), step):
            frame = scan.slice(start, step).collect()
            self.progress = (start + len(frame)) / max(total, 1)
            yield Table(frame.to_dict(), start + 1 + np.arange(len(frame)), self.name, folder=self.path.parent)

    def _sheet(self, multiple: int) -> Iterator[Table]:
        import fastexcel

        try:
            sheet = fastexcel.read_excel(self.path.read_bytes()).load_sheet(
                0, header_row=None, skip_rows=0, dtypes="string"
            )
        except fastexcel.FastExcelError:
            raise InputError(
                f"{self.name} is an archive, but not a workbook that can be read. Unpack it first."
            ) from None
        records = ((line, [cell or "" for cell in row]) for line, row in enumerate(sheet.to_polars().iter_rows(), 1))
        blocks = self._blocks(*delimited.under_header(records, self.wanted, self.name), multiple)
        yield from self._marked(blocks, cells.Marks(dots_are_decimal=True), "row")

    def _text(self, stream: IO[bytes], multiple: int) -> Iterator[Table]:
        start = stream.peek(1024)[:1024]  # type: ignore[attr-defined]
        wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if b"\0" in start and not wide:
            raise InputError(f"{self.name} is not text. Save it as CSV in UTF-8, JSON Lines, Parquet or .xlsx.")
        text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", "strict" if wide else "windows-1252", "")
        if start.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"").lstrip(b"\xff\xfe[ \t\r\n").startswith(b"{"):
            yield from self._json(text, multiple)
        else:
            records, delimiter, lines = delimited.split_text(text, self.wanted, self.name)
            names, rows = delimited.under_header(records, self.wanted, self.name)
            blocks = self._blocks(names, rows, multiple, lines, delimiter)
            yield from self._marked(blocks, cells.Marks(usual=None if delimiter == ";" else "."), "line")

    def _blocks(
        self,
        names: list[str],
        records: Iterator[delimited.Record],
        multiple: int,
        lines: delimited.Lines | None = None,
        delimiter: str = "",
    ) -> Iterator[tuple[dict[str, pl.Series], Array]]:
        """Text columns and their line numbers, at least once. Between records, `lines` may be taken in bulk."""
        step, last = self._chunk_rows(len(names), multiple), 0

        def take(count: int) -> tuple[list[pl.Series], Array]:
            nonlocal last
            frame = lines.plain_block(count, names, delimiter) if lines and lines.taken == last else None
            if frame is not None:
                columns, places = frame.get_columns(), last + 1 + np.arange(len(frame))
            else:
                chunk = list(islice(records, count))
                by_column = zip(*(row for _, row in chunk), strict=True) if chunk else [()] * len(names)
                columns = [pl.Series("", values, pl.String) for values in by_column]
                places = np.array([line for line, _ in chunk], np.int64)
            last = int(places.max(initial=last))
            return columns, places

        columns, places = take(min(step, delimited.SAMPLE_LINES))  # the header was sought among these
        if len(places) < step:
            more, later = take(step - len(places))
            columns = [head.append(tail) for head, tail in zip(columns, more, strict=True)]
            places = np.concatenate([places, later])
        while True:
            yield {name: values for name, values in zip(names, columns, strict=True) if name}, places
            columns, places = take(step)
            if not len(places):
                return

    def _marked(
        self, blocks: Iterator[tuple[dict[str, pl.Series], Array]], marks: cells.Marks, unit: str
    ) -> Iterator[Table]:
        """Tables that know their decimal mark, as soon as the file shows it."""
        for columns, places in blocks:
            shown = marks.shown or cells.decimal_mark(values.head(1000) for values in columns.values())
            marks = marks._replace(shown=shown)
            yield Table(columns, places, self.name, unit, from_text=True, marks=marks, folder=self.path.parent)

    def _json(self, text: TextIO, multiple: int) -> Iterator[Table]:
        objects, names = json_rows.objects(text, self.name), dict[str, None]()
        while chunk := list(islice(objects, self._chunk_rows(40, multiple))):
            names.update((name, None) for _, row in chunk for name in row)
            self._chunk_rows(len(names), multiple)
            columns = {
                name: pl.Series(name, [json_rows.cell(row.get(name)) for _, row in chunk], pl.String) for name in names
            }
            lines = np.array([line for line, _ in chunk])
            marks = cells.Marks(dots_are_decimal=True)
            yield Table(columns, lines, self.name, "line", from_text=True, marks=marks, folder=self.path.parent)


def _holds_arrays(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())

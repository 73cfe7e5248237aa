"""Writing a table in each of the formats that an output can have."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import IO, Any

import polars as pl

from driftsieve.data.escaping import as_text

Rows = Iterable[Sequence[Any]]
Writer = Callable[[IO[bytes], Sequence[str], Rows], None]

PARQUET_PART = 50_000
"""The rows that are held as Python objects at once. A rule of thumb."""


def write_delimited(file: IO[bytes], header: Sequence[str], rows: Rows, delimiter: str = ",") -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    # The writer quotes only the characters of its own line end, so it is given both, and a row ends in one.
    lines = SimpleNamespace(write=lambda line: text.write(line[:-2] + "\n"))
    writer = csv.writer(lines, delimiter=delimiter, lineterminator="\r\n")
    try:
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)
    finally:
        text.detach()


def _objects(header: Sequence[str], rows: Rows) -> Iterator[bytes]:
    for row in rows:
        cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
        yield json.dumps(dict(zip(header, cells, strict=True)), ensure_ascii=False, default=str).encode()


def write_json_lines(file: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    file.writelines(line + b"\n" for line in _objects(header, rows))


def write_json(file: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    file.write(b"[")
    for number, line in enumerate(_objects(header, rows)):
        file.write((b",\n" if number else b"\n") + line)
    file.write(b"\n]\n")


def write_parquet(file: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    parts = [pl.DataFrame(schema=dict.fromkeys(header, pl.Null))]
    rows = iter(rows)
    while part := list(islice(rows, PARQUET_PART)):
        columns = zip(header, zip(*part, strict=True), strict=True)
        parts.append(pl.DataFrame([pl.Series(name, cells, strict=False) for name, cells in columns]))
    pl.concat(parts, how="vertical_relaxed").write_parquet(file)


WRITERS: dict[str, Writer] = {
    ".csv": write_delimited,
    ".tsv": partial(write_delimited, delimiter="\t"),
    ".parquet": write_parquet,
    ".pq": write_parquet,
    ".json": write_json,
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
}

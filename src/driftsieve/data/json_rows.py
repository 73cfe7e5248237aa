"""JSON Lines, or a JSON array of objects. Numbers stay as they were spelt."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError, quote
from driftsieve.data import annotations, text
from driftsieve.data.cells import Marks
from driftsieve.data.limits import MAX_JSON, check_width
from driftsieve.data.reading import Request
from driftsieve.data.table import Table, fold
from driftsieve.data.typed import flat_record, without_empty_parents

START = re.compile(r"(?:(?://|/\*|#|```)[^\n]*\n)*+[\s\[]*\{")
"""With any comment or code fence before it, so that such a file is refused as JSON, and not as CSV."""
USUAL_COLUMNS = 40
"""What a chunk is sized for, since the keys are not known beforehand."""


def objects(stream: TextIO, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line, or one array of objects, or one object over several lines."""
    for line, content in enumerate(text.lines(stream, source, MAX_JSON), 1):
        if content.isspace():
            continue
        is_array = content.lstrip().startswith("[")
        is_spread = is_array or (line == 1 and content.strip() == "{")
        rest = stream.read(max(MAX_JSON - len(content), 0)) if is_spread else ""
        if len(content) + len(rest) >= MAX_JSON:
            raise InputError(
                f"{source}, line {line}: a JSON value is longer than {MAX_JSON:,} characters. Give one object a line."
            )
        try:
            parsed = json.loads(content + rest, parse_float=str, parse_int=str)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{source}, line {line}: this is not JSON ({error}). Give one object a line.") from None
        for offset, row in enumerate(parsed if is_array else [parsed]):
            if not isinstance(row, dict):
                raise InputError(f"{source}, line {line}: {quote(row)} is not an object. Give one object a line.")
            yield line + offset, row


def cell(value: Any) -> str | None:
    """Half of a surrogate pair, which a cut-off emoji leaves, cannot be stored."""
    spelt = value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return spelt if spelt is None or spelt.isascii() else spelt.encode(errors="replace").decode()


def read(request: Request, stream: TextIO) -> Iterator[Table]:
    return tables(request, objects(stream, request.name), "line")


def tables(request: Request, numbered: Iterator[tuple[int, dict[str, Any]]], unit: str) -> Iterator[Table]:
    """From objects, each with the number of its line or other `unit`."""
    export, intact = annotations.Export(request), set(map(fold, request.intact))
    rows = (
        (
            line,
            {name: cell(value) for name, value in flat_record(row, f"{request.name}, {unit} {line}", intact).items()},
        )
        for line, given in numbered
        for row in export.rows(given, line)
    )
    names: dict[str, None] = {}
    while chunk := list(islice(rows, request.chunk_rows(USUAL_COLUMNS))):
        names.update((name, None) for _, row in chunk for name in row)
        check_width(len(names), request.name)
        columns = {name: pl.Series(name, [row.get(name) for _, row in chunk], pl.String) for name in names}
        yield request.table(
            without_empty_parents(columns, intact), np.array([line for line, _ in chunk]), unit,
            from_text=True, marks=Marks(dots_are_decimal=True), records=True, roles=export.roles,
        )  # fmt: skip

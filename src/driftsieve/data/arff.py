"""ARFF, the format of Weka, MOA and OpenML. SciPy's reader holds all rows, and takes no strings or sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

import polars as pl

from driftsieve.core.errors import InputError, quote
from driftsieve.data import text
from driftsieve.data.cells import Marks
from driftsieve.data.header import Record
from driftsieve.data.limits import MAX_LINE
from driftsieve.data.reading import Request
from driftsieve.data.records import tables
from driftsieve.data.table import Table, check_names

START = re.compile(r"(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|numeric|real|integer|string|date)", re.IGNORECASE
)
_VALUE = re.compile(rf"((?:\d+\s+)?(?:{_QUOTED})|[^,\t\s][^,\t]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def _unquoted(value: str) -> str:
    """A bare question mark is a gap."""
    if (value := value.strip())[:1] not in ("'", '"'):
        return "" if value == "?" else value
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])


def read(request: Request, stream: TextIO) -> Iterator[Table]:
    stripped = enumerate(map(str.strip, text.lines(stream, request.name, MAX_LINE)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    names, kinds = list[str](), list[str]()
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]))
            kinds.append(attribute[2])
        elif not line.lower().startswith("@relation"):
            raise InputError(
                f"{request.name}, line {number}: {quote(line)} is no ARFF attribute of numbers, names, strings or "
                "dates. Mend the line, or save the data as CSV."
            )
    check_names(names, request.name)
    nominal = [name for name, kind in zip(names, kinds, strict=True) if kind.startswith("{")]
    # What a sparse row leaves out is 0, or a nominal attribute's first value.
    zeros = [_unquoted([*_VALUE.findall(kind[1:-1]), ""][0]) if kind.startswith("{") else "0" for kind in kinds]
    records = (_record(number, line, zeros, request.name) for number, line in lines)
    for table in tables(request, names, records, Marks(dots_are_decimal=True), "line"):
        declared = {name: table.columns[name].cast(pl.Categorical) for name in nominal}
        yield replace(table, columns=table.columns | declared)


def _record(number: int, line: str, zeros: list[str], source: str) -> Record:
    if line.startswith("{"):
        cells = list(zeros)
        for entry in _VALUE.findall(line[1:].removesuffix("}")):
            position, *value = entry.split(maxsplit=1)
            if not (value and position.isdecimal() and int(position) < len(cells)):
                raise InputError(f"{source}, line {number}: {quote(entry)} is not a position and a value. Mend it.")
            cells[int(position)] = _unquoted(value[0])
        return number, cells
    cells = list(map(_unquoted, _VALUE.findall(line)))
    if len(cells) != len(zeros):
        raise InputError(
            f"{source}, line {number}: there are {len(cells)} values, but {len(zeros)} attributes. "
            "Complete or remove the line, and write a gap as ?."
        )
    return number, cells

"""A table of a SQLite file, or the result of a query on it. Nothing is ever written."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from driftsieve.core.errors import InputError, alternatives, listing, quote
from driftsieve.data.cells import Marks
from driftsieve.data.header import told_apart
from driftsieve.data.parquet import CHUNK_BYTES
from driftsieve.data.reading import Request
from driftsieve.data.table import Table, fold
from driftsieve.data.typed import flat_columns

MAGIC = b"SQLite format 3\0"
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def read(request: Request) -> Iterator[Table]:
    if request.table_name and request.query:
        raise InputError("Give --table or --query, not both.")
    address = request.path.absolute().as_uri() + "?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as base:
            base.execute("BEGIN")  # so that the rows are those that were counted
            base.set_authorizer(_only_reading)
            yield from _tables(base, request.query or _selection(_table_name(base, request)), request)
    except sqlite3.Error as error:
        remedy = "Give --query one SELECT statement." if request.query else "Check that it is whole."
        raise InputError(f"{request.name} cannot be read: {error}. {remedy}") from None


def _only_reading(action: int, *details: str | None) -> int:
    """A read-only connection could still write other files, by ATTACH or VACUUM INTO."""
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


def _selection(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))


def _table_name(base: sqlite3.Connection, request: Request) -> str:
    """The one that was asked for, or else the only one."""
    listed = base.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name")
    names = [name for (name,) in listed if not name.startswith("sqlite_")]
    if not names:
        raise InputError(f"{request.name} holds no table. Check the path.")
    if request.table_name is None:
        if len(names) > 1:
            raise InputError(f"{request.name} holds the tables {listing(names, 30)}. Give --table or --query.")
        return names[0]
    for name in names:
        if fold(name) == fold(request.table_name):
            return name
    remedy = alternatives(request.table_name, names)
    raise InputError(f"{request.name} has no table {quote(request.table_name)}. {remedy}")


def _tables(base: sqlite3.Connection, query: str, request: Request) -> Iterator[Table]:
    cursor = base.execute(query)
    (total,) = base.execute(f"SELECT count(*) FROM ({query.rstrip().rstrip(';')}\n)").fetchone()
    header = [name for name, *_ in cursor.description]
    most_rows = max(CHUNK_BYTES * total // request.path.stat().st_size, 1)
    step = request.chunk_rows(len(header), most_rows if most_rows < total else None)
    rows = cursor.fetchmany(min(step, total))
    names = told_apart(header, rows, request)
    start = 0
    while rows or not start:
        columns = ((name, [row[position] for row in rows]) for position, name in enumerate(names) if name)
        places = start + 1 + np.arange(len(rows))
        request.progress = (start + len(rows)) / max(total, 1)
        yield request.table(flat_columns(columns, request.name), places, marks=Marks(dots_are_decimal=True))
        start += step
        rows = cursor.fetchmany(min(step, total))

"""The sizes past which an input is refused."""

import polars as pl

from driftsieve.core.errors import InputError, quote

MAX_COLUMNS = 20_000
MAX_CELL = 1_000_000
MAX_LINE = 16 * MAX_CELL
MAX_JSON = 200_000_000


def check_width(n_columns: int, source: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out.")


def check_cells(name: str, cells: pl.Series, source: str) -> None:
    if cells.estimated_size() > MAX_CELL and cells.dtype == pl.String:
        for row in (cells.str.len_chars() > MAX_CELL).arg_true():
            raise InputError(
                f"{source}, row {row}: the cell in column {quote(name)} is longer than {MAX_CELL:,} characters. "
                "Shorten it."
            )

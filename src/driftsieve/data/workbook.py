"""One sheet of a workbook."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.data.cells import Marks
from driftsieve.data.header import under_header
from driftsieve.data.reading import Request
from driftsieve.data.records import tables
from driftsieve.data.table import Table, fold

ROUNDING = 1e-9
"""fastexcel spells numbers with nine decimals."""


def read(request: Request) -> Iterator[Table]:
    import fastexcel

    try:
        book = fastexcel.read_excel(request.path.read_bytes())
        sheet = _chosen(book, request)
        texts, values = sheet.to_polars(), _load(book, sheet.name, "float").to_polars()
    except fastexcel.FastExcelError:
        raise InputError(
            f"{request.name} is an archive, but not a workbook that can be read. Unpack it first."
        ) from None
    if texts.is_empty() and len(book.sheet_names) > 1:
        raise InputError(
            f"{request.name}: the sheet {quote(sheet.name)} is empty. Name another with --sheet. "
            + alternatives("", book.sheet_names)
        )
    exact = pl.DataFrame([_unrounded(text, values[text.name]) for text in texts])
    records = ((line, [cell or "" for cell in row]) for line, row in enumerate(exact.iter_rows(), 1))
    return tables(request, *under_header(records, request), Marks(dots_are_decimal=True), "row")


def _load(book: Any, name: str, dtype: str = "string") -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _chosen(book: Any, request: Request) -> Any:
    """The sheet that was asked for, or else the first that is not hidden."""
    if request.sheet is None:
        sheets = (_load(book, name) for name in book.sheet_names)
        return next((sheet for sheet in sheets if sheet.visible == "visible"), None) or _load(book, book.sheet_names[0])
    for name in book.sheet_names:
        if fold(name) == fold(request.sheet):
            return _load(book, name)
    remedy = alternatives(request.sheet, book.sheet_names)
    raise InputError(f"{request.name} has no sheet {quote(request.sheet)}. {remedy}")


def _unrounded(texts: pl.Series, values: pl.Series) -> pl.Series:
    """The cells, with every digit of the numbers that were rounded by more than the 15 digits that a sheet shows."""
    loss = (texts.cast(pl.Float64, strict=False) - values).abs()
    rounded = ((loss > values.abs() * 1e-15) & (loss <= ROUNDING)).fill_null(False)
    return values.cast(pl.String).zip_with(rounded, texts)

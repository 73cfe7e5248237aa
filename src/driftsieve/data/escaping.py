"""Keeping a spreadsheet from running a cell of a CSV file as a formula, and reading such a cell back."""

import re

import polars as pl

_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r\n])"
"""With any apostrophes before it, so that text which begins with one reads back unchanged too."""
_LOOKS_LIKE_FORMULA = re.compile(_FORMULA)
_HARMLESS = re.compile(r"[-+](?:[\w .,%/-]*|[\d ()./-]*|[\d.]+[eE]\+\d+)")
"""Signed words, numbers and telephone numbers. None of them can call a function or another program."""


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run."""
    if isinstance(cell, str) and _LOOKS_LIKE_FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return "'" + cell
    return cell


def from_text(cell: str) -> str:
    """Undo `as_text`. A harmless cell loses its apostrophe too, as in a spreadsheet."""
    return cell[1:] if cell.startswith("'") and _LOOKS_LIKE_FORMULA.match(cell, 1) else cell


def from_texts(cells: pl.Series) -> pl.Series:
    """`from_text` for a column."""
    if not cells.str.starts_with("'").any():
        return cells
    return pl.Series(cells.name, [cell and from_text(cell) for cell in cells], pl.String)

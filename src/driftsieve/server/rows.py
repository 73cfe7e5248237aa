"""A request's rows as a table. They are read as a file of JSON objects is, except that no cell is ever a path."""

import base64
import difflib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from driftsieve.core.errors import InputError, listing, quote
from driftsieve.data import images
from driftsieve.data.cells import Marks
from driftsieve.data.json_rows import cell
from driftsieve.data.limits import check_cells, check_width
from driftsieve.data.table import Roles, Table, fold
from driftsieve.data.typed import flat_record, without_empty_parents
from driftsieve.encoders.alignment import aligned
from driftsieve.model.model import Model
from driftsieve.server.limits import check_size

SOURCE, LABEL = "The request", "label"
_DATA_URL = re.compile(r"data:[^,]{0,100};base64,")
_NAMES_AN_IMAGE = re.compile(images.SUFFIX_PATTERN + r"\s*$")

Row = dict[str, Any]
"""Flat. A cell is a string, None, or the bytes of an image."""


def flat_rows(model: Model, given: Any) -> list[Row]:
    if not isinstance(given, list):
        raise InputError('The body needs "rows", a list of objects: {"rows": [{"column": "value"}]}.')
    nested = any(isinstance(value, dict) for row in given if isinstance(row, dict) for value in row.values())
    intact = {fold(name) for name in [*model.encoder.columns, model.settings.target] if name} if nested else ()
    rows = []
    for number, row in enumerate(given):
        if not isinstance(row, dict):
            raise InputError(f'{SOURCE}, row {number}: {quote(row)} is not an object. Give {{"column": "value"}}.')
        flat = flat_record(row, f"{SOURCE}, row {number}", intact) if nested else row
        rows.append({cell(name) or "": cell(value) for name, value in flat.items()})
    return rows


def as_table(model: Model, rows: Sequence[Row], may_be_learnt: bool = True) -> Table:
    names = dict.fromkeys(name for row in rows for name in row)
    check_width(len(names), SOURCE)
    check_size(len(rows), max(len(names), len(model.encoder.columns), len(model.classes)))
    risky = {fold(name): kind for name, kind in model.encoder.kinds.items() if kind in ("image", None)}
    columns = {}
    for name in names:
        cells = [row.get(name) for row in rows]
        # The encoder finds a column whatever its case and spacing, and takes "3" for "x3".
        kinds = {risky[own] for own in (fold(name), f"x{name}") if own in risky} if risky else ()
        if None in kinds and may_be_learnt:
            _refuse_paths(model, name, cells)
        if "image" in kinds:
            columns[name] = pl.Series([_image(value, row, name) for row, value in enumerate(cells)], dtype=pl.Binary)
        else:
            check_cells(name, columns.setdefault(name, pl.Series("", cells, pl.String)), SOURCE)
    if any("." in name for name in names):
        columns = without_empty_parents(columns, set(map(fold, model.encoder.columns)))
    roles = Roles(target=LABEL if LABEL in columns and LABEL not in model.encoder.kinds else None)
    marks = Marks(dots_are_decimal=True)
    return Table(columns, np.arange(len(rows)), SOURCE, from_text=True, marks=marks, records=True, roles=roles)


def check_complete(model: Model, table: Table) -> None:
    """Refuse rows that all lack a column which every learnt row had. Most often its key is misspelt."""
    encoder = model.encoder
    given = aligned(model.inputs(table), encoder.kinds, encoder.columns).columns
    lacking = [name for name, column in encoder.columns.items() if name not in given and not column.optional]
    if not (lacking and len(table)):
        return
    unknown = [name for name in given if name not in encoder.kinds]
    null_objects = tuple(f"{name}." for name in unknown if not given[name].count())
    lacking = [name for name in lacking if not name.startswith(null_objects)]
    if lacking:
        alike = difflib.get_close_matches(lacking[0], unknown, n=1)
        hint = f" Is {quote(alike[0])} meant for {quote(lacking[0])}?" if alike else ""
        raise InputError(
            f"{SOURCE} lacks {listing(lacking)}, which every learnt row had.{hint} Send all of the model's columns, "
            "with null for an empty cell."
        )


def _image(value: str | bytes | None, row: int, column: str) -> bytes | None:
    if value is None or value == "":
        return None
    try:
        if isinstance(value, str):
            value = base64.b64decode("".join(_DATA_URL.sub("", value, 1).split()), validate=True)
        images.opened(value)
    except images.BrokenImageError as error:
        reason = str(error)
    except InputError:
        raise
    except ValueError:
        reason = "it is not base 64"
    else:
        return value
    raise InputError(
        f"{SOURCE}, row {row}: column {quote(column)} holds no image, since {reason}. Send the image's content, "
        "in base 64 or as an upload. The server reads no path or address."
    )


def _refuse_paths(model: Model, column: str, cells: Sequence[str | None]) -> None:
    """A column that has been empty so far would become one of images, and its cells would be opened."""
    is_declared = any(kind == "image" for kind in model.settings.types.values())
    for row, value in enumerate(cells):
        if value and (is_declared or _NAMES_AN_IMAGE.search(value.lower())):
            raise InputError(
                f"{SOURCE}, row {row}: column {quote(column)} has been empty so far, and {quote(value)} could be taken "
                "for an image's path, which the server never reads. Learn its first values with the learn command."
            )

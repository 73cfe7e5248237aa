"""Reading an input as a model needs it, a bounded table at a time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from driftsieve.core.errors import quote, warn
from driftsieve.core.progress import Advance
from driftsieve.data.files import Source
from driftsieve.data.table import Table
from driftsieve.data.values import as_ids
from driftsieve.model.model import Model

Data: TypeAlias = Source | Table | Callable[[Model], Table]
"""A file, rows in memory with any labels and ids as their own, or a function that makes such rows for a model."""

RAW_ROWS = 500
"""Pixels take far more room than cells."""


def row_ids(model: Model, table: Table) -> list[str] | None:
    """The user's ids: those that came with the rows, or else the cells of the model's id column."""
    column = model.settings.id or table.roles.id
    if table.own_ids is not None or column is None or table.find(column) is None:
        return table.own_ids
    return as_ids(table.labels(column))


def configured(source: Source, model: Model, labelled: bool = True) -> Source:
    """The source, set to be read as this model needs it."""
    settings = model.settings
    names = list(model.encoder.kinds)
    wanted = [settings.target if labelled else None, *source.wanted, *names]
    return replace(
        source,
        wanted=list(dict.fromkeys(filter(None, wanted))),
        with_labels=labelled,
        most_rows=RAW_ROWS if model.media_choices.raw else source.most_rows,
        keeps_empty_rows=True,
        id_column=settings.id,
        intact=[*model.encoder.columns, *filter(None, [settings.target])],
        layouts=_layouts(model),
    )


def _layouts(model: Model) -> list[list[str]]:
    """The columns that a file without a header may have."""
    names = list(model.encoder.kinds)
    everything = [*{*names, *model.settings.other_columns}]
    if not names or not all(re.fullmatch(r"x\d+", name) for name in everything):
        return [names] if names else []
    everything.sort(key=lambda name: int(name[1:]))  # so the order of all columns is known
    return [everything, [name for name in everything if name != model.settings.target], names]


def name_of(data: Data) -> str:
    return data.name if isinstance(data, Source) else "the data"


def tables_of(
    model: Model, data: Data, advance: Advance = lambda share: None, labelled: bool = True
) -> Iterator[Table]:
    if not isinstance(data, Source):
        yield data if isinstance(data, Table) else data(model)
        return
    source = configured(data, model, labelled)
    for table in source.tables():
        yield table
        advance(source.progress)


def known_ids(model: Model, table: Table) -> list[str] | None:
    """`row_ids`, with a warning if the rows will have to be numbered."""
    ids = row_ids(model, table)
    if ids is None and model.settings.id:
        warn(f"{table.source} lacks the id column {quote(model.settings.id)}, so its rows are numbered.")
    return ids


@dataclass(frozen=True)
class Chunk:
    table: Table
    ids: list[Any]
    """The id column, or else each row's number in the file."""


def identified(model: Model, data: Data, advance: Advance = lambda share: None) -> Iterator[Chunk]:
    for table in tables_of(model, data, advance):
        ids = known_ids(model, table)
        yield Chunk(table, table.row_numbers.tolist() if ids is None else ids)

"""The ways in which a user names rows of the history."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import PurePath

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quietly, quote
from driftsieve.core.labels import canonical
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.files import Source
from driftsieve.data.table import FILE, Table, fold
from driftsieve.encoders.number import Number
from driftsieve.history.entries import Entry, Input, Part
from driftsieve.history.hashes import cell_hashes, column_hashes
from driftsieve.history.history import History
from driftsieve.history.listing import parts_by_input
from driftsieve.history.segments import SERIAL
from driftsieve.model.model import Model


@dataclass(frozen=True)
class Selection:
    """The rows that any of these names. A row must fit every column of `where`, by one of its values."""

    files: Sequence[str] = ()
    inputs: Sequence[int] = ()
    steps: Sequence[int] = ()
    ids: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.files or self.inputs or self.steps or self.ids or self.where):
            raise InputError("Name what to forget: a file, an input, a step, ids, or a column's value.")
        if not all(value.strip() for values in (self.files, self.ids, *self.where.values()) for value in values):
            raise InputError("An empty name, id or value selects nothing. Check that it was filled in.")

    @cached_property
    def id_keys(self) -> set[str]:
        return set(map(canonical, self.ids))

    def matches(self, model: Model, table: Table) -> Array:
        """The rows that `ids` or `where` names."""
        found = np.full(len(table), bool(self.where))
        for name, values in self.where.items():
            found &= _has_value(model, table, name, values)
        if self.ids and table.own_ids:
            found |= np.array([canonical(name) in self.id_keys for name in table.own_ids], bool)
        return found


def value_hashes(values: Sequence[str]) -> Array:
    return cell_hashes(pl.Series(values, dtype=pl.String))


def _has_value(model: Model, table: Table, name: str, values: Sequence[str]) -> Array:
    """As it is written, but for case. A number or a date is also found in another spelling."""
    hashes = column_hashes(table, name)
    if hashes is None:
        hashes = _own_column(model, table, name)
    found = np.zeros(len(table), bool) if hashes is None else np.isin(hashes, value_hashes(values))
    column = next((column for own, column in model.encoder.columns.items() if fold(own) == fold(name)), None)
    if isinstance(column, Number) and table.find(name):
        lenient = replace(table, bad_cells=BadCells())
        asked = Table({}, np.arange(len(values)), from_text=True, bad_cells=BadCells())
        with suppress(InputError):  # the spelling is ambiguous
            found |= np.isin(column.read(table.column(name), lenient), column.read(pl.Series(values), asked))
    return found


def _own_column(model: Model, table: Table, name: str) -> Array | None:
    """The hashes of what the history knows of each row beside its cells."""
    key = fold(name)
    if key in ("label", fold(model.settings.target or "")) and table.own_labels:
        return value_hashes([str(label) if label is not None else "" for label in table.own_labels])
    if key in ("id", fold(model.settings.id or "")) and table.own_ids:
        return value_hashes(table.own_ids)
    extra = {"row": SERIAL, "source": "source"}.get(key)
    return cell_hashes(table.extras[extra]) if extra in table.extras else None


def inputs_named(history: History, name: str) -> list[Input]:
    """The inputs of a file or a folder, by the path that it was learnt under or by the end of that.

    An input of several files comes under the name of each that is meant.
    """
    parts = parts_by_input(history)
    whole = [own[0].input for own in parts.values()]
    inputs = [own._replace(name=name) for own in whole for name in own.files or [own.name]]
    path = PurePath(os.path.normpath(name))

    def spellings(own: Input) -> Iterator[bool]:
        """From the closest to the loosest."""
        learnt = PurePath(os.path.normpath(own.name))
        yield learnt == path
        yield os.path.abspath(learnt) == os.path.abspath(path)
        yield learnt.parts[-len(path.parts) :] == path.parts

    for matches in zip(*map(spellings, inputs), strict=True):
        found = list(compress(inputs, matches))
        live = [own for own in found if any(part.blob for part in parts[own.number])]
        origins = {(own.continues or own.number, own.name * bool(own.files)) for own in live}
        if len(origins) > 1:  # a file that grew is one, and these are not
            raise InputError(
                f"{len(live)} different inputs were named {quote(name, 200)}: history lists them as "
                f"{', '.join(str(own.number) for own in live)}. Give more of the path, or choose with --input N "
                "(inputs= in Python)."
            )
        if found:
            return found
    folder = os.path.abspath(path)
    return [own for own in inputs if folder in map(os.path.abspath, PurePath(own.name).parents[:-1])]


def are_from(inputs: Collection[Input], entry: Entry, table: Table) -> Array:
    """Which of an entry's rows came from those inputs, or from those of an input's several files."""
    if not isinstance(entry, Part):
        return np.zeros(len(table), bool)
    if entry.input in inputs or FILE not in table.extras:
        return np.full(len(table), entry.input in inputs)
    return table.extras[FILE].is_in([own.name for own in inputs if own.number == entry.input.number]).to_numpy()


def ids_in(source: Source, model: Model) -> list[str]:
    """The model's id column of a table, or its column `id`, or else every line of a file that has no header."""
    names = [name for name in (model.settings.id, "id") if name]
    bare = replace(source, has_header=False)
    with quietly():
        first_row = next(bare.tables())[:1]
    is_header = any(fold(str(cells[0])) in map(fold, names) for cells in first_row.columns.values() if len(cells))
    is_bare = first_row.from_text and len(first_row.columns) == 1 and not is_header and not first_row.records
    table = (bare if is_bare else replace(source, wanted=names)).whole()
    name = next(iter(table.columns)) if len(table.columns) == 1 else next(filter(table.find, names), names[0])
    ids = [str(cell) for cell in table.labels(name, "id column") if cell is not None]
    if not ids:
        raise InputError(f"{source.name} holds no ids.")
    return ids

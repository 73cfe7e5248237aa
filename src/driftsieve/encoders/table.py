"""From a table to rows of features."""

import difflib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array
from driftsieve.core.batch import Encoded, Sparse
from driftsieve.core.errors import InputError, alternatives, listing, quote, warn
from driftsieve.core.space import Kind, Space
from driftsieve.core.state import State, Stateful, shallow_copy
from driftsieve.data import sparse
from driftsieve.data.frames import TEXT_COLUMN
from driftsieve.data.table import Table, fold
from driftsieve.encoders.alignment import aligned, warn_of_lost_names
from driftsieve.encoders.category import Boolean, Category
from driftsieve.encoders.columns import Column
from driftsieve.encoders.dates import Date, Time
from driftsieve.encoders.inference import Verdict, judge
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.matrix import Matrix
from driftsieve.encoders.media import Image, Media, MediaChoices, Text
from driftsieve.encoders.number import Number
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.ranges import holding_codes, settled, write_ranges
from driftsieve.encoders.tags import Tags
from driftsieve.encoders.vector import EMBEDDING_WIDTH, Vector

CATEGORY_FEATURES, MATRIX_FEATURES = {False: (1024, 8, 64), True: (64, 4, 16)}, {False: 2048, True: 256}
"""Dense features for all categories together, the least and most for one, and those for a sparse matrix. A method that
takes codes and terms needs few."""
MOST_CODES = 64
MISSPELT, MOST_COMPARED = 0.8, 20
"""The likeness of two names that differ by one letter in five, and how many unknown names are compared."""
_COLUMNS: dict[str, type[Column]] = {
    column.kind: column for column in (Number, Date, Time, Category, Boolean, Tags, Vector, Image, Text, Matrix)
}
_MEDIA = (Image.kind, Text.kind)  # `isinstance` is slow on abstract classes, which shows on wide tables
_CATEGORIES = (Category.kind, Boolean.kind)
_NUMBERS = (Number.kind, Date.kind, Time.kind)
DECLARABLE = (*(kind for kind in _COLUMNS if kind != Matrix.kind), "date-dmy", "date-mdy", "number-codes")
_NEED_CELLS = (*_MEDIA, Vector.kind)


def _kind_of(declared: str) -> str:
    """A declared type without its format."""
    return declared.partition("-")[0]


def _check_types(declared: Mapping[str, str]) -> None:
    for kind in declared.values():
        if kind not in DECLARABLE:
            raise InputError(f"There is no column type {quote(kind)}. {alternatives(kind, DECLARABLE)}")


class TableEncoder(Stateful):
    """The columns are those of the first table, matched by name from then on, until `change_columns` says otherwise.

    A later table may reorder them or hold others, which are left out, but may not lack one that is in use.
    """

    def __init__(self, with_sparse: bool = False) -> None:
        self.with_sparse = with_sparse
        self.kinds: dict[str, str | None] = {}  # None while a column has been empty
        self.columns: dict[str, Column] = {}
        self.layout = Layout()
        # These two lists only grow, so a dropped column leaves None in its places.
        self.coded: list[str | None] = []  # the columns of `Sparse.codes`
        self.owners: list[str | None] = []  # each feature's column
        self.space_kind: Kind | None = None  # kept from before the columns changed, since the method was built for it

    def copy(self) -> "TableEncoder":
        twin = shallow_copy(self)
        twin.kinds = dict(self.kinds)
        twin.columns = {name: shallow_copy(column) for name, column in self.columns.items()}
        twin.layout = Layout(*map(list, vars(self.layout).values()))
        twin.owners = list(self.owners)
        return twin

    @property
    def media(self) -> list[Media]:
        return self._of_kind(*_MEDIA)

    @property
    def _raw(self) -> Media | None:
        return next((column for column in self.media if column.raw), None)

    @property
    def space(self) -> Space:
        if self._raw:
            return self._raw.raw_space
        only_media = all(
            kind in ("image", "text", "identifier", "nested")
            or (kind == Vector.kind and cast(Vector, self.columns[name]).width >= EMBEDDING_WIDTH)
            for name, kind in self.kinds.items()
        )
        return self.layout.space(self.space_kind or ("embedding" if only_media else "table"))

    def describe(self) -> dict[str, str]:
        """Each column's type, in words."""
        return {
            name: "empty so far" if kind is None else kind if name in self.columns else f"{kind} (left out)"
            for name, kind in self.kinds.items()
        }

    def infer(self, table: Table, declared: Mapping[str, str], media: MediaChoices, decimal: str | None = None) -> None:
        """Give a type and a format to each column that lacks one. `decimal` is the user's mark, for new columns."""
        is_list_of_texts = table.positional and list(table.columns) == [TEXT_COLUMN]
        table = aligned(table, self.kinds, self.columns)
        first = not self.kinds
        if first:
            self.kinds = dict.fromkeys(table.without(set(table.roles.columns) - set(declared)).columns)
        wishes = self._wishes(declared)
        untyped = [name for name, kind in self.kinds.items() if kind is None]
        for name in untyped:
            if name in wishes and name not in table.columns:
                raise InputError(
                    f"{table.source} has no input column {quote(name)}, although it was given a type. Its columns "
                    f"are {listing(table.columns, 12)}."
                )
        verdicts = {
            name: Verdict(wishes[name]) if name in wishes else judge(table.columns[name], name)
            for name in untyped
            if name in table.columns
        }
        if is_list_of_texts:
            verdicts |= {
                name: Verdict("text") for name, own in verdicts.items() if own.kind not in ("image", wishes.get(name))
            }
        found = {name: verdict.kind for name, verdict in verdicts.items()}
        for name, (kind, doubt, other) in verdicts.items():
            if doubt:
                reading = "left out" if kind == "identifier" else f"read as {kind}"
                warn(
                    f"Column {quote(name)} is {reading}, which is a close call: {doubt}. Settle it with "
                    f"--type {quote(f'{name}={other}')} (column_types in Python)."
                )
        self._add_columns(found, late=not first)
        for added in filter(None, map(self.columns.get, found)):
            if added.kind in _MEDIA:
                cast(Media, added).configure(table.column(added.name), table, media)
            elif added.kind == Number.kind:
                cast(Number, added).decimal = decimal
            elif isinstance(added, Matrix):
                added.width, added.budget = sparse.width_of(table.column(added.name)), MATRIX_FEATURES[self.with_sparse]
        if self._raw and len(self.columns) > 1:
            raise InputError(
                f"A whole network trains on one column of images or texts, but there are {listing(self.columns)}. "
                "Leave the others out with --ignore."
            )
        if not self.columns:
            raise InputError(f"{table.source} has no column to learn from, beside the label. Check --ignore and --id.")
        self.override(declared)
        for name, column in self.columns.items():
            if name in table.columns:
                column.fix_format(table.columns[name], table)
                column.from_folders |= name in table.partitions
                column.optional |= table.records and table.columns[name].has_nulls()

    def change_columns(self, declared: Mapping[str, str], ignored: Collection[str]) -> bool:
        """Add the `declared` columns that are new, drop the `ignored` ones, and replace those of another type.

        A dropped column's features stay and are zero from now on, so stored rows and sums remain valid. A name that is
        both declared and ignored is ignored. Returns whether any column changed.
        """
        _check_types(declared)
        known = self._names()
        dropped = {own for name in ignored for own in known.parts_of(name)}
        added = {}
        for name, wish in declared.items():
            own = known.find(name)
            if own is None and fold(name) not in map(fold, ignored):
                added[name] = wish
            elif own and own not in dropped and self.kinds[own] not in (None, _kind_of(wish)):
                added[own] = wish
        if not (dropped or added):
            return False
        # A new name waits for the first table that has it, and some types need cells before they can be read.
        ready = {name: wish for name, wish in added.items() if name in self.kinds and wish not in _NEED_CELLS}
        self._check_change(dropped | added.keys(), ready)
        self.space_kind = self.space.kind
        self._drop(dropped | added.keys())
        self.kinds = {name: kind for name, kind in self.kinds.items() if name not in dropped} | dict.fromkeys(added)
        self._add_columns(ready, late=True)
        self.override(ready)
        return True

    def _check_change(self, changed: set[str], ready: Collection[str]) -> None:
        if self._raw or Matrix.kind in self.kinds.values():
            raise InputError("This model learns from one input as a whole, so its columns cannot change.")
        if self.columns.keys() <= changed and not ready:
            raise InputError(
                f"Without {listing(self.columns)} the model would have no column to learn from. "
                "Add another column first, or start a new model."
            )

    def _drop(self, names: set[str]) -> None:
        self.columns = {name: column for name, column in self.columns.items() if name not in names}
        self.coded = [None if name in names else name for name in self.coded]
        self.owners = [None if name in names else name for name in self.owners]

    def override(self, declared: Mapping[str, str], decimal: str | None = None) -> None:
        """Take the user's word for the columns' formats. Only `change_columns` changes a type."""
        for name, wish in self._wishes(declared).items():
            column = self.columns.get(name)
            if column and column.kind == Number.kind:
                number = cast(Number, column)
                number.takes_any_unit = wish == Number.kind
                number.takes_any_word = wish == "number-codes"
            if column and _kind_of(wish) != column.kind:
                raise InputError(
                    f"The model reads column {quote(name)} as {column.kind}. Give the new type to learn, which "
                    "changes it."
                )
            if isinstance(column, Date) and wish != "date":
                column.day_first = wish == "date-dmy"
        for column in self.columns.values() if decimal else ():
            if column.kind == Number.kind:
                cast(Number, column).decimal = decimal

    def _names(self) -> Table:
        """A table without rows, in which to look the model's columns up."""
        return Table(dict.fromkeys(self.kinds), np.zeros(0), "the model")  # type: ignore[arg-type]

    def _wishes(self, declared: Mapping[str, str]) -> dict[str, str]:
        """The declared types, under the model's spelling of each name."""
        _check_types(declared)
        known = self._names()
        for name in declared:
            known.column(name, "input column")
        return {known.find(name) or name: kind for name, kind in declared.items()}

    def _add_columns(self, found: Mapping[str, str | None], late: bool) -> None:
        self.kinds |= {name: kind and _kind_of(kind) for name, kind in found.items()}
        in_use = Counter(kind for kind in self.kinds.values() if kind in _COLUMNS)
        for name, kind in found.items():
            if kind == "identifier":
                warn(f"Column {quote(name)} looks like an identifier and is left out. Name it with --id or --ignore.")
            elif kind == "nested":
                warn(f"Column {quote(name)} holds bytes, or lists that are neither vectors nor tags, and is left out.")
            elif kind is not None:
                column = self.columns[name] = _COLUMNS[_kind_of(kind)](name, in_use.total() ** -0.5)
                if isinstance(column, Category):
                    total, least, most = CATEGORY_FEATURES[self.with_sparse]
                    column.budget = int(np.clip(total // max(in_use["category"], 1), least, most))
                    column.shares_features = not self.with_sparse or in_use["category"] > MOST_CODES
                if isinstance(column, Number):
                    column.flag_marks_gap = not late

    def unknown(self, table: Table) -> list[str]:
        """The table's columns that the model does not have."""
        others = aligned(table, self.kinds, self.columns).without(table.roles.columns).columns
        return [name for name in others if name not in self.kinds and not self._is_part(name)]

    def _is_part(self, name: str) -> bool:
        """Whether it is a key of an object that the model knows as one column."""
        return any(name[:end] in self.kinds for end, letter in enumerate(name) if letter == ".")

    def missing(self, table: Table) -> list[str]:
        """The columns that the table must have, and lacks."""
        table = aligned(table, self.kinds, self.columns)
        lacking = [column for name, column in self.columns.items() if name not in table.columns]
        has_none = len(lacking) == len(self.columns) and table.columns and not all(own.optional for own in lacking)
        return [own.name for own in lacking if has_none or not (table.records or own.from_folders)]

    def matched(self, table: Table) -> Table:
        """With the model's columns: gaps for the keys that records lack, and for those that folders' names gave."""
        table = aligned(table, self.kinds, self.columns)
        lacking = [column for name, column in self.columns.items() if name not in table.columns]
        if lacking and (missing := self.missing(table)):
            is_other = len(missing) == len(self.columns)
            raise InputError(
                f"{table.source} lacks the column{'s' * (len(missing) > 1)} {listing(missing)}, which the model uses. "
                + ("Check that it is the right input." if is_other else "Add what is missing; the cells may be empty.")
            )
        if usual := [column.name for column in lacking if not column.optional]:
            self._refuse_misspelt(usual, table)
            warn(f"{table.source} lacks {listing(usual)}, which every learnt row had. The cells are taken as empty.")
        gaps = {column.name: pl.repeat(None, len(table), dtype=pl.String, eager=True) for column in lacking}
        return replace(table, columns=table.columns | gaps) if gaps else table

    def _refuse_misspelt(self, lacking: list[str], table: Table) -> None:
        """A key that is misspelt would otherwise be read as a gap, and give a confident wrong answer."""
        unknown = set(self.unknown(table)[:MOST_COMPARED])
        by_case = {fold(name): [name] for name in lacking}
        for other in table.columns:
            alike = difflib.get_close_matches(other, lacking, n=1, cutoff=MISSPELT) if other in unknown else []
            for name in by_case.get(fold(other), alike):
                raise InputError(
                    f"{table.source} lacks {quote(name)}, which every learnt row had, and has {quote(other)}. "
                    f"Rename it, or give {quote(name)} as null if it is empty."
                )

    def parse(self, table: Table, device: str = "cpu") -> Cells:
        if table.positional:
            warn_of_lost_names(table, self.kinds)
        table = self.matched(table)
        values = {}
        factored = {}
        for name, column in self.columns.items():
            if column.kind in _CATEGORIES:
                distinct, index = factored[name] = cast(Category, column).parse_distinct(table.columns[name])
                values[name] = distinct[index]
            elif column.kind not in _MEDIA:
                values[name] = column.read(table.columns[name], table)
        values |= {column.name: column.parse(table.column(column.name), table, device) for column in self.media}
        return Cells(values, len(table), factored)

    def arrange(self, cells: Cells) -> None:
        """Before the first features are laid out, order the columns by the pattern of their first values.

        The order of features seeds a model. This way neither the order nor the names of a file's columns do.
        """

        def pattern(name: str) -> list[int]:
            values = cells.values[name][:64]
            return [] if values.dtype.names else np.unique(values, return_inverse=True)[1].tolist()

        self.columns = {name: self.columns[name] for name in sorted(self.columns, key=pattern)}

    def _of_kind(self, *kinds: str) -> list[Any]:
        return [column for column in self.columns.values() if column.kind in kinds]

    def adapt(self, cells: Cells) -> None:
        numbers = self._of_kind(Number.kind)
        categories = self._of_kind(*_CATEGORIES)
        unchanged = set(settled(numbers, cells, self.layout))
        unchanged.update(column.name for column in categories if column.is_settled(cells.distinct(column.name)[0]))
        for name, column in self.columns.items():
            if name not in unchanged:
                column.adapt(cells.values[name], self.layout)
                self.owners += [name] * (len(self.layout) - len(self.owners))
        if self.with_sparse and len(self.coded) < MOST_CODES:
            coded = set(self.coded)
            new = {column.name for column in categories}
            new.update(holding_codes([column.name for column in numbers if column.name not in coded], cells))
            ordered = [name for name in self.columns if name in new and name not in coded]
            ordered.sort(key=lambda name: self.columns[name].kind != Category.kind)
            self.coded = (self.coded + ordered)[:MOST_CODES]

    @property
    def n_inputs(self) -> int:
        matrix = self.columns.get(sparse.COLUMN)
        return matrix.width if isinstance(matrix, Matrix) else len(self.kinds)

    def encode(self, cells: Cells) -> Array:
        if self._raw:
            return np.ascontiguousarray(cells.values[self._raw.name]["data"])
        x = np.zeros((len(cells), len(self.layout)), np.float32, order="F")
        with np.errstate(over="ignore"):  # a number that overflows is clipped like any far one
            write_ranges(self._of_kind(*_NUMBERS), cells, x, self.layout)
            for name, column in self.columns.items():
                if column.kind in _CATEGORIES:
                    values, index = cells.distinct(name)
                    cast(Category, column).write(values, x, self.layout, index)
                else:
                    column.write(cells.values[name], x, self.layout)
        return np.ascontiguousarray(x)

    def encode_all(self, cells: Cells) -> Encoded:
        """The dense features, with the codes and terms if the method takes them."""
        if not self.with_sparse:
            return Encoded(self.encode(cells))
        codes = np.zeros((len(cells), len(self.coded)), np.int64)
        for position, name in enumerate(self.coded):
            if name is not None:
                values, index = cells.distinct(name)
                codes[:, position] = self.columns[name].codes(values)[index]
        terms = [own for name, column in self.columns.items() if (own := column.terms(cells.values[name])) is not None]
        return Encoded(self.encode(cells), Sparse(codes, sum(terms[1:], terms[0]) if terms else None))

    def state(self) -> State:
        twin = self.copy()
        return {
            "kinds": [[name, kind] for name, kind in self.kinds.items()],
            "columns": [[column.kind, vars(column)] for column in twin.columns.values()],
            "layout": vars(twin.layout),
            "owners": list(self.owners),
            "coded": list(self.coded),
            "space_kind": self.space_kind,
        }

    def restore(self, state: State) -> None:
        self.kinds = dict(state["kinds"])
        self.columns = {fields["name"]: _COLUMNS[kind](**fields) for kind, fields in state["columns"]}
        self.layout = Layout(**state["layout"])
        self.owners = list(state["owners"])
        self.coded = list(state["coded"])
        self.space_kind = state["space_kind"]

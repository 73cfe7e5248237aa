"""Reading a file to learn it: only the rows that are new, in the order in which they are learnt."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.data.files import Source
from driftsieve.data.ordering import in_order
from driftsieve.data.table import Table
from driftsieve.history.known import Fingerprint, Known, RowHasher, first_row_hash
from driftsieve.history.segments import recut
from driftsieve.model.grouping import may_begin_sorted, mixing_times
from driftsieve.model.late import with_plain_names
from driftsieve.model.model import Model
from driftsieve.model.timing import has_times, times_to_learn


class Read(NamedTuple):
    table: Table
    progress: float
    """The share of the file up to the table's end."""
    following: int
    """The rows of the next table."""


def labels_of(model: Model, table: Table) -> list[Any]:
    return with_plain_names(model, table).targets(model.settings.target)


class Reading(ABC):
    """Every table but the last holds a multiple of `step` rows. Without a step, the input is one table."""

    def __init__(self, model: Model, step: int | None) -> None:
        self.model = model
        self.step = step

    @abstractmethod
    def new_rows(self) -> Iterator[Table]:
        """Those that were not learnt before, numbered from 0."""

    @abstractmethod
    def ordered(self) -> Iterator[tuple[Table, float]]:
        """The same in the order of learning, each table with the share of the input up to its end."""

    def tables(self) -> Iterator[Read]:
        """The table after the next is read while this one is learnt."""
        tables = self.ordered()
        current = next(tables, None)
        upcoming = next(tables, None)
        with ThreadPoolExecutor(1) as reader:
            while current:
                later = reader.submit(next, tables, None)
                yield Read(*current, len(upcoming[0]) if upcoming else 0)
                current, upcoming = upcoming, later.result()

    def times(self) -> list[Array]:
        """Of each table. Empty if they have no time column."""
        tables = self.new_rows() if self.model.settings.time else ()
        found = (times_to_learn(self.model, table) for table in tables if has_times(self.model, table))
        return [times for times in found if times is not None]

    @property
    def skipped(self) -> int:
        """The number that its first new row has."""
        return 0


class FileReading(Reading):
    def __init__(self, model: Model, source: Source, step: int | None, known: Known) -> None:
        super().__init__(model, step)
        self.source = source
        self.known = known
        self.earlier: Fingerprint | None = None  # the longest known file whose rows this one begins with
        self.hasher = RowHasher()  # of all its rows, once they have been read
        self._has_compared = False
        self._begun: Iterator[Table] | None = None  # all its tables, of which `peek` has read the first

    @property
    def skipped(self) -> int:
        return self.earlier.rows if self.earlier else 0

    def ordered(self) -> Iterator[tuple[Table, float]]:
        return ((self._numbered(table), self.source.progress) for table in self._in_order())

    def _numbered(self, table: Table) -> Table:
        return replace(table, origins=table.row_numbers + self.skipped) if self.skipped else table

    def _in_order(self) -> Iterator[Table]:
        """A file of several tables is put in order across them, by time, or so that sorted classes are mixed."""
        times = self.times() if self.step else []
        if times:
            return in_order(self.new_rows, times) if len(times) > 1 else self.new_rows()
        tables = self.new_rows()
        first = list(islice(tables, 2))
        if len(first) > 1 and may_begin_sorted(labels_of(self.model, first[0])):
            labels = [labels_of(self.model, table) for table in self.new_rows()]
            mixing = mixing_times(list(chain(*labels)), self.source.name, self.model.settings.seed)
            if mixing is not None:
                return in_order(self.new_rows, np.split(mixing, np.cumsum([*map(len, labels[:-1])])))
        return chain(first, tables)

    def peek(self) -> Table:
        """The first table, which is then not read again for the next pass over the file."""
        tables = self._all_rows()
        first = next(tables)
        self._begun = chain([first], tables)
        return first

    def _all_rows(self) -> Iterator[Table]:
        begun = self._begun
        if begun:
            self._begun = None
            return begun
        return self.source.tables(self.step, learning=True) if self.step else iter([self.source.whole()])

    def new_rows(self) -> Iterator[Table]:
        tables = self._hashed(self._all_rows())
        first = next(tables)
        if not self._has_compared:
            self.earlier = self._longest_known(first)
            self._has_compared = True
        if not self.skipped:
            yield from chain([first], tables)
            return
        rest = (table[min(max(self.skipped - table.start, 0), len(table)) :] for table in chain([first], tables))
        yield from (replace(table, origins=None) for table in recut(rest, len(first)))

    def _hashed(self, tables: Iterator[Table]) -> Iterator[Table]:
        hasher = RowHasher()
        for table in tables:
            hasher.add(table)
            yield table
        self.hasher = hasher

    def _longest_known(self, first: Table) -> Fingerprint | None:
        """The file is read once more only if a known one has the same first row."""
        first_row = first_row_hash(first) if len(self.known.table) else 0
        candidates = self.known.starting_with(first_row) if first_row else []
        found = None
        hasher = RowHasher()
        for table in self._all_rows() if candidates else ():
            while candidates and candidates[0].rows <= hasher.rows + len(table):
                candidate = candidates.pop(0)
                missing = candidate.rows - hasher.rows
                hasher.add(table[:missing])
                table = table[missing:]
                found = candidate if hasher.content == candidate.content else found
            if not candidates:
                break
            hasher.add(table)
        return found

"""A file of reviewed labels: a sheet, an edited audit, a list of ids and labels, or whole rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from driftsieve.core.batch import Encoded
from driftsieve.core.errors import InputError, listing, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.data.files import Source
from driftsieve.data.table import Table, fold
from driftsieve.model.feeding import identified, row_ids
from driftsieve.model.model import Model
from driftsieve.review.correction import Corrected, admit, correct, correcting, revise
from driftsieve.review.sheet import is_sheet, take_back, unescaped_cells

LABEL_COLUMNS = ("label", "corrected", "reviewed", "correct")


def _label_column(model: Model, table: Table, asked: str | None) -> str | None:
    return asked or next((name for name in (model.settings.target, *LABEL_COLUMNS) if name and table.find(name)), None)


@dataclass
class Fixes:
    """Reviewed labels by id."""

    table: Table
    ids: list[str]
    column: str | None
    """Where the reviewed labels are, or None in an audit file without such a column."""
    guessed: set[str] = field(default_factory=set)
    """The ids whose label is only the model's own suggestion, once `reviewed` has been called."""

    @classmethod
    def of(cls, model: Model, table: Table, asked: str | None) -> "Fixes":
        id_column = model.settings.id if model.settings.id and table.find(model.settings.id) else "id"
        column = _label_column(model, table, asked)
        if table.find(id_column) is None or not (column or (table.find("given") and table.find("suggested"))):
            raise InputError(
                f"{table.source} must be an audit file, or have the columns id and label, or hold whole rows. "
                f"Its columns are {listing(table.columns, 12)}."
            )
        return cls(
            table, ["" if name is None else canonical(name) for name in unescaped_cells(table, id_column)], column
        )

    @property
    def candidates(self) -> set[str]:
        """The ids of the rows that may hold a review."""
        labels = unescaped_cells(self.table, self.column or "given")
        return {name for name, label in zip(self.ids, labels, strict=True) if label is not None}

    def reviewed(self, model: Model, first_label: Callable[[str], Any]) -> dict[str, Any]:
        """An audit file's reviews are in `given` if any of that was edited, and otherwise in `suggested`.

        Its rows that are neither flagged nor changed are not taken as reviewed.
        """
        if self.column is None or (fold(self.column) == "suggested" and self.table.find("given")):
            is_asked = self.column is not None
            first = [first_label(name) for name in self.ids]

            def changed(column: str) -> list[bool]:
                labels = unescaped_cells(self.table, column)
                old, new = model.classes.find(first), model.classes.find(labels)
                return [
                    None not in (was, now) and (a != b or (a < 0 and canonical(was) != canonical(now)))
                    for was, now, a, b in zip(first, labels, old, new, strict=True)
                ]

            self.column = "given" if not is_asked and any(changed("given")) else "suggested"
            flags = self.table.labels("flagged") if self.table.find("flagged") else [True] * len(first)
            taken = changed(self.column)
            if self.column == "suggested":
                rows = list(zip(self.ids, taken, (canonical(flag) == "true" for flag in flags), strict=True))
                # An audit suggests another class just where it flags, so only a row in which the two differ was edited.
                self.guessed = {name for name, differs, flagged in rows if differs == flagged}
                taken = [differs or flagged or is_asked for _, differs, flagged in rows]
        else:
            taken = [True] * len(self.ids)
        found: dict[str, Any] = {}
        for row, (name, label) in enumerate(zip(self.ids, unescaped_cells(self.table, self.column), strict=True)):
            if taken[row] and label is not None and canonical(found.setdefault(name, label)) != canonical(label):
                raise InputError(f"{self.table.where(row)}: the id {quote(name)} has two different labels. Keep one.")
        if count := len(self.guessed.intersection(found)):
            warn(
                f"{self.table.source}: {count:,} of the labels are the model's own guesses, from the column suggested. "
                "They replace the given ones, but count as no review. Put labels that a person has checked in a column "
                "named reviewed, or draw a sheet with the command review."
            )
        return found

    def by_trust(self, names: list[str]) -> Iterator[tuple[list[int], bool]]:
        """The places among these ids of the guessed labels, and then of the trusted ones."""
        for trusted in (False, True):
            if rows := [row for row, name in enumerate(names) if (name in self.guessed) != trusted]:
                yield rows, trusted


def apply_fixes(model: Model, table: Table, data: Source | None, column: str | None) -> tuple[Corrected, str]:
    """Returns what changed, and the column that the reviewed labels came from."""
    with correcting(model) as outcome:
        return outcome, _apply(model, table, data, column, outcome)


def _apply(model: Model, table: Table, data: Source | None, column: str | None, outcome: Corrected) -> str:
    if is_sheet(model, table):
        take_back(model, table, column := column or "reviewed", outcome)
        return column
    columns = model.encoder.columns.values()
    needed = [own for own in columns if not (own.from_folders or (own.optional and table.records))] or columns
    if data is None and all(table.find(own.name) for own in needed):
        labels = table.targets(column := _label_column(model, table, column) or model.settings.target)
        correct(model, table, labels, row_ids(model, table), outcome)
        return column or "class"
    fixes = Fixes.of(model, table, column)
    if data is None:
        _from_buffer(model, fixes, outcome)
    else:
        _from_data(model, fixes, data, outcome)
    return fixes.column or ""


def _from_data(model: Model, fixes: Fixes, data: Source, outcome: Corrected) -> None:
    """Two passes, so that only the reviewed rows are ever encoded."""
    target, wanted, first = model.settings.target, fixes.candidates, dict[str, Any]()

    def labels_of(table: Table) -> list[Any]:
        has_labels = table.own_labels is not None or table.roles.target or (target and table.find(target))
        return table.targets(target) if has_labels else [None] * len(table)

    for chunk in identified(model, data):
        for name, label in zip(map(canonical, chunk.ids), labels_of(chunk.table), strict=True):
            if name in wanted:
                if name in first:
                    raise InputError(f"{data.name} has two rows with the id {quote(name)}. Give only the one you mean.")
                first[name] = label
    if absent := sorted(wanted - set(first)):
        raise InputError(f"{data.name} has no row with the id {listing(absent)}. Give the file that was audited.")
    reviewed = fixes.reviewed(model, first.get)
    for chunk in identified(model, data):
        names = list(map(canonical, chunk.ids))
        found = [row for row, name in enumerate(names) if name in reviewed]
        for places, trusted in fixes.by_trust([names[row] for row in found]):
            table = chunk.table.take(rows := [found[place] for place in places])
            labels = [reviewed[names[row]] for row in rows]
            correct(model, table, labels, row_ids(model, table), outcome, labels_of(table), trusted)


def _from_buffer(model: Model, fixes: Fixes, outcome: Corrected) -> None:
    """Without the data, a row must have had an id of its own, and still be stored."""
    ledger, stored = model.ledger, model.stored_rows()
    entries: dict[str, int] = {}
    for entry, name in enumerate(map(canonical, ledger.ids)):
        entries[name] = -1 if name in entries else entry  # an id that was used twice says nothing
    entries[""] = -1
    slots = {position: slot for slot, position in enumerate(stored.ids.tolist())}

    def first_label(name: str) -> Any:
        return model.classes.labels[ledger.entries.given[entries[name]]] if entries.get(name, -1) >= 0 else None

    reviewed = fixes.reviewed(model, first_label)
    lost = [
        name for name in reviewed if entries.get(name, -1) < 0 or ledger.entries.position[entries[name]] not in slots
    ]
    if lost or (fixes.candidates and all(first_label(name) is None for name in fixes.candidates)):
        raise InputError(
            f"The model cannot find the row with the id {listing(lost or sorted(fixes.candidates))} by itself. "
            "Name the file that holds it with --data FILE."
        )
    if reviewed:
        positions = ledger.entries.position[[entries[name] for name in reviewed]]
        y = admit(model, list(reviewed.values()), fixes.table.from_text)
        x = model.stored_rows().x[[slots[position] for position in positions.tolist()]]
        for rows, trusted in fixes.by_trust(list(reviewed)):
            revise(model, positions[rows], Encoded(x[rows]), y[rows], outcome, trusted)

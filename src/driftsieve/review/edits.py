"""Which cells of an audit file a person has changed. The others are the model's own guesses, and count for nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from driftsieve.core.errors import InputError, quote, warn
from driftsieve.core.labels import canonical
from driftsieve.data.table import Table
from driftsieve.model.model import Model

SAME_SCORE = 1e-6
"""Scores are written with six digits or more."""
HOW_TO_FILL = "Add a column named reviewed, and put the right class in it for each row that you have checked."


class Audited(NamedTuple):
    given: Any
    suggested: Any
    score: float | None


def is_audit(table: Table) -> bool:
    return bool(table.find("given") and table.find("suggested"))


class Evidence(NamedTuple):
    """What is known of an audit's rows, by id, apart from its file."""

    audits: Sequence[Mapping[str, Audited]]
    """What the model would write now."""
    first: Mapping[str, Any]
    """The label that each row came with."""
    has_data: bool
    """Whether those labels are from the file that was audited. The ledger's may have been restated since."""


def edited_labels(model: Model, table: Table, ids: Sequence[str], evidence: Evidence) -> tuple[list[Any], str]:
    """Each row's new label or None, and the column that they are in.

    If an audit of now has the file's scores, the file was written from it, and any other cell is an edit. Otherwise the
    model has changed since, and an edit is known by a label that is not its row's first one, or by a flag that no
    longer fits: an audit flags just where it suggests another class.
    """
    rows = list(map(Audited, table.labels("given"), table.labels("suggested"), _scores(table)))
    original = next((audit for audit in evidence.audits if _has_scores(audit, ids, rows)), {})
    flags = table.labels("flagged") if table.find("flagged") else [None] * len(table)
    labels: list[Any] = []
    columns: dict[str, None] = {}
    for name, row, flag in zip(ids, rows, flags, strict=True):
        fits_flag = flag is None or _differ(model, row.given, row.suggested) == (canonical(flag) == "true")
        if name in original:
            column = next((own for own in ("given", "suggested") if _edited(model, row, original[name], own)), None)
        elif fits_flag and not evidence.has_data:
            column = None
        elif _differ(model, row.given, evidence.first.get(name)):
            column = "given"
        elif fits_flag or name in evidence.first:
            column = None if fits_flag else "suggested"
        else:
            raise InputError(
                f"{table.source}: the model cannot find the row with the id {quote(name)} by itself. "
                "Name the file that was audited with --data FILE."
            )
        labels.append(column and getattr(row, column))
        columns |= {column: None} if column else {}
    if not columns:
        warn(f"{table.source} is an audit in which no label was edited, so nothing was changed. {HOW_TO_FILL}")
    elif not original:
        warn(
            f"The model has changed since {table.source} was written, so a flagged row that was given a third "
            f"class cannot be told from one that was left alone, and is passed over. {HOW_TO_FILL}"
        )
    return labels, " and ".join(columns)


def _edited(model: Model, row: Audited, original: Audited, column: str) -> bool:
    return _differ(model, getattr(row, column), getattr(original, column))


def _differ(model: Model, first: Any, second: Any) -> bool:
    """An empty cell differs from nothing. A class may have been renamed."""
    if first is None or second is None or canonical(first) == canonical(second):
        return False
    classes = model.classes.find([first, second])
    return bool(classes[0] != classes[1] or classes[0] < 0)


def _scores(table: Table) -> list[float | None]:
    def number(cell: Any) -> float | None:
        with suppress(ValueError):
            return float(str(cell).replace(",", "."))
        return None

    return list(map(number, table.labels("score"))) if table.find("score") else [None] * len(table)


def _has_scores(audit: Mapping[str, Audited], ids: Sequence[str], rows: Sequence[Audited]) -> bool:
    pairs = [(row.score, audit[name].score) for name, row in zip(ids, rows, strict=True) if name in audit]
    return bool(pairs) and all(
        own is not None and now is not None and abs(own - now) <= SAME_SCORE for own, now in pairs
    )

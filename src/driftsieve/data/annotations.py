"""The classification exports of Label Studio and Doccano, as one row a vote."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from driftsieve.core.errors import InputError
from driftsieve.data.reading import Request
from driftsieve.data.table import Roles, Table

ID, ANNOTATOR, LABEL = "id", "annotator", "label"
_FLAT_LABEL_STUDIO = ("annotation_id", "created_at", "updated_at", "lead_time", "agreement")
"""What its JSON-MIN and CSV exports add to a task's data, beside the id, the annotator and the label."""
_DOCCANO = {ID, "text", LABEL, "Comments"}


class Export:
    """Unfolds the tasks of a JSON file that list their `annotations`. Any other object passes as it is."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.questions: dict[str, None] | None = None  # the label columns so far; None until a task is met

    @property
    def roles(self) -> Roles:
        if self.questions is None:
            return Roles()
        names = tuple(self.questions)
        return Roles(ID, ANNOTATOR, names[0] if len(names) == 1 else None, names)

    def rows(self, task: dict[str, Any], line: int) -> Iterator[dict[str, Any]]:
        given: Any = task.get("annotations", task.get("completions"))
        is_task = isinstance(given, list) and all(isinstance(one, dict) for one in given) and ID in task
        if not (is_task and isinstance(task.get("data"), dict) and all("result" in one for one in given)):
            yield task
            return
        votes = [self._label_studio(one, line) for one in given if not one.get("was_cancelled")]
        self.questions = (self.questions or {}) | {name: None for vote in votes for name in vote if name != ANNOTATOR}
        taken = {ID, ANNOTATOR, *self.questions}
        inputs = {f"data.{name}" if name in taken else name: value for name, value in task["data"].items()}
        for vote in (votes if self.request.with_labels else ()) or [{ANNOTATOR: None}]:
            yield {ID: task[ID], **inputs, **vote}

    def _refuse(self, line: int) -> InputError:
        return InputError(
            f"{self.request.name}, task {line}: an annotation marks spans, regions or free text, not a class. "
            "Export a classification project, in which each task gets one choice."
        )

    def _label_studio(self, annotation: dict[str, Any], line: int) -> dict[str, Any]:
        who, results = annotation.get("completed_by"), annotation["result"] or []
        vote = {ANNOTATOR: (who.get("email") or who.get(ID)) if isinstance(who, dict) else who}
        for result in results:
            value = result.get("value") or {}
            if list(value) == ["choices"]:
                vote[result.get("from_name", LABEL)] = value["choices"]
            elif list(value) == ["taxonomy"]:
                vote[result.get("from_name", LABEL)] = ["/".join(path) for path in value["taxonomy"]]
            elif list(value) == ["rating"]:
                vote[result.get("from_name", LABEL)] = value["rating"]
        if results and len(vote) == 1 and self.questions is None and self.request.with_labels:
            raise self._refuse(line)
        return vote


def with_roles(table: Table, request: Request) -> Table:
    """A table that says what its columns are, if they are those of a flat export.

    Doccano writes one file for each annotator, under that person's name, or a single file named `all`.
    """
    names = table.columns.keys()
    if {ID, ANNOTATOR, _FLAT_LABEL_STUDIO[0]} <= names:
        return replace(table, roles=Roles(ID, ANNOTATOR, None, _FLAT_LABEL_STUDIO), records=True)
    if not table.from_text or ANNOTATOR in names or table.roles.id or not {ID, LABEL} <= names:
        return table
    labels = table.columns[LABEL].cast(pl.String)
    is_listed = table.records and {"text", "data"} & names and labels.str.starts_with("[").all(ignore_nulls=False)
    if not (is_listed or names >= _DOCCANO):
        return table
    if not table.records:  # its CSV joins a row's labels with #
        labels = pl.Series([cell and json.dumps(_split(cell)) for cell in labels], dtype=pl.String)
    who = request.path.name.removesuffix(".gz").rpartition(".")[0]
    annotators = pl.Series([who if who not in ("", "all") else None] * len(table), dtype=pl.String)
    columns = table.columns | {LABEL: labels, ANNOTATOR: annotators}
    return replace(table, columns=columns, roles=Roles(ID, ANNOTATOR, LABEL, ("Comments",)), records=True)


def _split(cell: str) -> list[str]:
    """`C#` is one label."""
    return parts if all(parts := cell.split("#")) else [cell]

"""The classification exports of Label Studio and Doccano, as one row a vote."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from driftsieve.core.errors import InputError
from driftsieve.data.limits import MAX_LINE
from driftsieve.data.reading import Request
from driftsieve.data.table import Roles, Table

ID, ANNOTATOR, LABEL = "id", "annotator", "label"
_FLAT_LABEL_STUDIO = ("annotation_id", "created_at", "updated_at", "lead_time", "agreement")
"""What its JSON-MIN and CSV exports add to a task's data, beside the id, the annotator and the label."""
_DOCCANO = {ID, "text", LABEL, "Comments"}


def _is_annotation(record: Any) -> bool:
    """As Label Studio's storage writes it, with its task inside."""
    task = record.get("task") if isinstance(record, dict) else None
    return isinstance(task, dict) and "result" in record and ID in task and isinstance(task.get("data"), dict)


def _as_task(annotation: dict[str, Any]) -> dict[str, Any]:
    return {ID: annotation["task"][ID], "data": annotation["task"]["data"], "annotations": [annotation]}


def _is_truth(annotation: dict[str, Any]) -> bool:
    return bool(annotation.get("ground_truth") and annotation["result"] and not annotation.get("was_cancelled"))


def _stored(path: Path) -> dict[str, Any] | None:
    """The annotation in a file, if it holds one."""
    with suppress(ValueError, RecursionError), path.open("rb") as file:
        record = json.loads(file.read(MAX_LINE), parse_float=str, parse_int=str)
        return record if _is_annotation(record) else None
    return None


def are_stored_annotations(files: list[Path]) -> bool:
    """Label Studio's storage has a file for each annotation, named by its number."""
    is_numbered = all(re.fullmatch(r"[0-9]+(\.json)?", path.name) for path in files)
    return is_numbered and any(map(_stored, sorted(files)[:2]))


def stored_tasks(files: list[Path], source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each task with all its annotations, and the number of the first. Only one task is in memory at a time."""

    def annotation(path: Path) -> dict[str, Any]:
        record = _stored(path)
        if record is None:
            raise InputError(f"{source}: the file {path.name} holds no whole annotation. Sync it again, or remove it.")
        return record

    by_task = defaultdict(list)
    for path in files:
        by_task[str(annotation(path)["task"][ID])].append(path)
    for paths in by_task.values():
        given = list(map(annotation, paths))
        yield int(paths[0].stem), _as_task(given[-1]) | {"annotations": given}


class Export:
    """Unfolds the tasks of a JSON file that list their `annotations`. Any other object passes as it is.

    Where an annotation is marked as the ground truth, the task's others do not count.
    """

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
        task = _as_task(task) if _is_annotation(task) else task
        given: Any = task.get("annotations", task.get("completions"))
        is_task = isinstance(given, list) and all(isinstance(one, dict) for one in given) and ID in task
        if not (is_task and isinstance(task.get("data"), dict) and all("result" in one for one in given)):
            yield task
            return
        given = [one for one in given if not one.get("was_cancelled")]
        votes = [self._label_studio(one, line) for one in list(filter(_is_truth, given)) or given]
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

"""From format 2 to format 3: the state of the columns and classes."""

import re
from typing import Any
from unicodedata import normalize

from driftsieve.core.state import State


def convert(state: State) -> State:
    encoder = state["encoder"]
    encoder["space_kind"] = None
    for kind, column in encoder["columns"]:
        if kind == "number":
            _keep_codes(column, state["settings"]["types"])
        if kind == "number" and column.get("as_stored", True) and column["ranges"]:
            _open_unit_of_time(column, encoder["layout"])
        if kind in ("category", "boolean"):
            column["ignores_stray_marks"] = _has_only_tidy_values(column)
        _drop_fields(column)
    if state["monitor"]["timeline"]:
        _drop_fields(state["monitor"]["timeline"]["format"])
    _index_thousands(state["classes"])
    # To ignore a column that was in use only made every later command fail.
    in_use = {column["name"] for _, column in encoder["columns"]}
    state["settings"]["ignore"] = [name for name in state["settings"]["ignore"] if name not in in_use]
    return state


def _drop_fields(column: dict[str, Any]) -> None:
    """Any column without a decimal mark now follows its file, and any without a zone takes the next that it learns."""
    for name in ("follows_file", "as_stored", "has_fractions"):
        column.pop(name, None)


def _keep_codes(column: dict[str, Any], types: dict[str, str]) -> None:
    """`category`, said of a column of numbers, meant `number-codes`."""

    def folded(name: str) -> str:
        return normalize("NFC", " ".join(name.split())).casefold()

    for name, kind in types.items() if column.get("takes_any_word") else ():
        if kind == "category" and folded(name) == folded(column["name"]):
            types[name] = "number-codes"


def _open_unit_of_time(column: dict[str, Any], layout: dict[str, list[float]]) -> None:
    """Format 1 read a duration in the unit that it was stored in, and kept no record of which that was."""
    slot = column["ranges"][-1][0]
    column["per_second"] = None
    column["size"] = abs(layout["centre"][slot]) or layout["scale"][slot]


def _has_only_tidy_values(column: dict[str, Any]) -> bool:
    """Otherwise a value that was learnt with a stray mark must keep it. Values past the budget are not on record."""
    is_listed = len(column["slots"]) < column["budget"]
    return is_listed and all(
        value.isprintable() and "  " not in value and not value.endswith(tuple(".,;。")) for value in column["slots"]
    )


def _index_thousands(classes: State) -> None:
    """Format 1 knew the class `1,000` as `1`."""
    known = {key for key, _ in classes["spellings"]}
    for index, label in enumerate(classes["labels"]):
        key = str(label).strip()
        if re.fullmatch(r"-?[1-9]\d{0,2},000", key) and key not in known:
            classes["spellings"].append([key, index])

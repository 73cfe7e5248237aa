"""Changing a model's settings, columns and classes. Each change is recorded, so that a replay repeats it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.core.labels import canonical, label_from_json, label_to_json
from driftsieve.data.values import as_labels
from driftsieve.history.entries import Change
from driftsieve.model.model import Model
from driftsieve.model.recording import recording


def change_settings(model: Model, choices: Mapping[str, Any], owner: str, of_columns: bool = True) -> None:
    """Take the choices of a later call. With `of_columns`, its types and ignored names may change the columns."""
    before = model.settings
    after = before.continued(choices, owner)
    if after == before:
        return
    named = after.model_dump(include={name for name in choices if getattr(after, name) != getattr(before, name)})
    if "types" in named:
        named["types"] = {name: kind for name, kind in after.types.items() if before.types.get(name) != kind}
    if "ignore" in named:
        named["ignore"] = [name for name in after.ignore if name not in before.ignore]
    with recording(model) as entries:
        model.update_settings(named, owner, of_columns)
        entries.append(Change("settings", named))


def change_classes(model: Model, action: str, labels: Sequence[Any], from_text: bool = False) -> None:
    """The action is `declare` (any classes), `add` or `retire` (one), or `rename` (an old and a new name)."""
    model.require_writable()
    if action == "declare" and all(map(model.classes.is_name, labels)):
        return
    with recording(model) as entries:
        before = model.classes.state()
        _ACTIONS[action](model, labels, from_text)
        if model.classes.state() != before:
            details = {"action": action, "labels": list(map(label_to_json, labels)), "from_text": from_text}
            entries.append(Change("classes", details))


def repeat_class_change(model: Model, change: Change) -> bool:
    """Whether it could be made. The class that it is about may have gone with rows that were forgotten."""
    action = change.details["action"]
    labels = list(map(label_from_json, change.details["labels"]))
    if action == "rename" and model.classes.find(labels[:1])[0] < 0 and model.classes.is_name(labels[1]):
        action = "alias"
    elif action in ("rename", "retire") and (model.classes.find(labels[:1])[0] < 0 or not model.is_fitted):
        return False
    if action == "retire" and _is_only_class(model, labels[0]):
        return False
    change_classes(model, action, labels, change.details["from_text"])
    return True


def check_renames(pairs: Sequence[tuple[Any, Any]]) -> None:
    olds = {canonical(old) for old, new in pairs if canonical(old) != canonical(new)}
    for _, new in pairs:
        if canonical(new) in olds:
            raise InputError(
                f"{quote(new)} is both an old and a new name, which could merge classes by accident. "
                "Rename one class at a time, and swap two by way of a third name."
            )


def _declare(model: Model, labels: Sequence[Any], from_text: bool) -> None:
    model.declare(labels, from_text)


def _add(model: Model, labels: Sequence[Any], from_text: bool) -> None:
    """One that has no rows yet, or that was retired."""
    label = _named(labels[0])
    model.classes.revive(label)
    model.declare([label], from_text)


def _rename(model: Model, labels: Sequence[Any], from_text: bool) -> None:
    """If a class already has the new name, the two become one."""
    old, new = labels
    index = _index(model, old)
    new = _named(new)
    if model.classes.is_name(new) and _index(model, new) != index:
        into = _index(model, new)
        new = model.classes.labels[into]
        _drop(model, index, into)
    model.classes.rename(_index(model, old), new, from_text)


def _alias(model: Model, labels: Sequence[Any], from_text: bool) -> None:
    """What is left of a merger whose first class has no rows: its name stands for the second."""
    index = _index(model, labels[1])
    for name in (labels[0], model.classes.labels[index]):
        model.classes.rename(index, name, from_text)


def _retire(model: Model, labels: Sequence[Any], from_text: bool) -> None:
    """It is never predicted again, and later rows with this label are passed over."""
    (label,) = labels
    if model.classes.are_retired(labels)[0]:
        return
    if _is_only_class(model, label):
        raise InputError(f"All recent rows are of the class {quote(label)}. Learn rows of another class first.")
    _drop(model, _index(model, label), None)


_ACTIONS = {"declare": _declare, "add": _add, "rename": _rename, "alias": _alias, "retire": _retire}


def _is_only_class(model: Model, label: Any) -> bool:
    return bool((model.ledger.entries.label == _index(model, label)).all())


def _index(model: Model, label: Any) -> int:
    index = int(model.classes.find([label])[0])
    if index < 0:
        names = list(map(str, model.classes.labels))
        raise InputError(f"The model has no class {quote(label)}. {alternatives(str(label), names)}")
    return index


def _named(label: Any) -> Any:
    name = as_labels([label])[0]
    if name is None:
        raise InputError("A class needs a name that is not empty.")
    return name


def _drop(model: Model, index: int, into: int | None) -> None:
    """Merge a class into another, or retire it, in every part of the model."""
    targets = np.arange(len(model.classes))
    targets -= targets > index
    targets[index] = -1 if into is None else targets[into]
    mapping = ClassMap(targets, len(targets) - 1, model.counts)
    model.assessor.remap_classes(model, mapping)
    for part in (model.classes, model.monitor, model.screen, model.pooling, model.driver):
        part.remap_classes(mapping)
    model.counts = mapping.summed(model.counts)
    model.assessor.fit_reviews(model)

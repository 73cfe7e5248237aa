"""Renaming, merging and retiring a model's classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.core.labels import canonical
from driftsieve.data.values import as_labels
from driftsieve.model.model import Model


def _index(model: Model, label: Any) -> int:
    if (index := int(model.classes.find([label])[0])) < 0:
        names = list(map(str, model.classes.labels))
        raise InputError(f"The model has no class {quote(label)}. {alternatives(str(label), names)}")
    return index


def _named(label: Any) -> Any:
    if (name := as_labels([label])[0]) is None:
        raise InputError("A class needs a name that is not empty.")
    return name


def _drop(model: Model, index: int, into: int | None) -> None:
    targets = np.arange(size := len(model.classes))
    targets -= targets > index
    targets[index] = -1 if into is None else targets[into]
    model.remap_classes(ClassMap(targets, size - 1, model.counts))


def rename_classes(model: Model, pairs: Sequence[tuple[Any, Any]], from_text: bool = False) -> None:
    """Each old name's class gets the new one. If a class already has it, the two become one."""
    model.require_writable()
    olds = {canonical(old) for old, new in pairs if canonical(old) != canonical(new)}
    for old, new in pairs:
        if canonical(new) in olds:
            raise InputError(
                f"{quote(new)} is both an old and a new name, which could merge classes by accident. "
                "Rename one class at a time, and swap two by way of a third name."
            )
        index, new = _index(model, old), _named(new)
        if model.classes.is_name(new) and (into := _index(model, new)) != index:
            new = model.classes.labels[into]
            _drop(model, index, into)
        model.classes.rename(_index(model, old), new, from_text)


def retire_class(model: Model, label: Any) -> None:
    """It is never predicted again, and later rows with this label are passed over."""
    model.require_writable()
    if not model.classes.are_retired([label])[0]:
        index = _index(model, label)
        if (model.ledger.entries.label == index).all():
            raise InputError(f"All recent rows are of the class {quote(label)}. Learn rows of another class first.")
        _drop(model, index, None)


def add_class(model: Model, label: Any, from_text: bool = False) -> None:
    """One that has no rows yet, or that was retired."""
    model.require_writable()
    model.classes.revive(label := _named(label))
    model.declare([label], from_text)

"""A user's own method or classifier, named as `package.module:Class`."""

import pkgutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftsieve.core.errors import InputError
from driftsieve.methods import registry
from driftsieve.methods.base import Method


def imported(name: str) -> Any:
    """The working folder is searched last, so that no file in it can stand in for a library."""
    folder = str(Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be loaded: {error}. Write package.module:Class, for a module that is installed or lies in "
            "the working folder."
        ) from None


def offer_method(name: str) -> bool:
    """Let the registry know a user's `Method`. False if the name stands for any other code of theirs."""
    if ":" not in name:
        return True
    found = imported(name)
    is_method = isinstance(found, type) and issubclass(found, Method)
    if is_method:
        registry.add(name, found)
    return is_method


def make_classifier(name: str) -> Any:
    """A fresh one, from a class, a function that returns a classifier, or a classifier such as a pipeline."""
    from sklearn.base import clone

    found = imported(name)
    made = None
    with suppress(TypeError):
        made = found() if callable(found) else clone(found, safe=False)
    if not hasattr(made, "predict") or not (hasattr(made, "fit") or hasattr(made, "partial_fit")):
        raise InputError(
            f"{name} is neither a driftsieve Method nor a classifier with fit and predict. If it needs arguments, name "
            "a function that makes it."
        )
    return made

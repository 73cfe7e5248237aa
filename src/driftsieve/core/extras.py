"""Optional dependencies."""

from importlib import import_module
from typing import Any

from driftsieve.core.errors import InputError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module of an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the "{extra}" extra ({error}). Run this in driftsieve\'s folder: pip install ".[{extra}]"'
        ) from None

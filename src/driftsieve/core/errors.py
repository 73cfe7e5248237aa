"""Errors that a user can mend. Each message names the place, the cause and the remedy."""

import difflib
import json
import warnings
from collections.abc import Iterable


class DriftsieveError(ValueError):
    """Base of the errors that the command line reports in one line, with exit status 2."""


class InputError(DriftsieveError):
    """Data or options cannot be used as given."""


class ModelError(DriftsieveError):
    """A model folder cannot be read or written."""


class HeldBackError(DriftsieveError):
    """The gate found that a batch looks broken."""


class DriftsieveWarning(UserWarning):
    """The work went ahead, but the user should know how."""


def warn(message: str) -> None:
    warnings.warn(message, DriftsieveWarning, stacklevel=3)


def quote(value: object, limit: int = 60) -> str:
    """A user's value for a message: quoted, shortened, and with control characters escaped."""
    text = str(value)
    return json.dumps(text if len(text) <= limit else text[: limit - 1] + "…", ensure_ascii=False)


def listing(values: Iterable[object], limit: int = 8) -> str:
    items = [quote(value) for value in values]
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")


def alternatives(given: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name."""
    names = list(known)
    close = difflib.get_close_matches(given, names, n=1)
    return (f"Did you mean {quote(close[0])}? " if close else "") + f"Choose from {listing(names, 30)}."


def diverged() -> DriftsieveError:
    return DriftsieveError(
        "Training gave numbers that are not finite, so nothing was learnt. Start a model with a lower --set lr=RATE."
    )

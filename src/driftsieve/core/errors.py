"""Errors that a user can mend. Each message names the place, the cause and the remedy."""

import difflib
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""With the marks that reverse the direction of the text after them."""


class DriftsieveError(ValueError):
    """Base of the errors that a user can mend. The command line reports them in one line, with exit status 2."""


class InputError(DriftsieveError):
    """Data or options cannot be used as given.

    Examples
    --------
    >>> from driftsieve import StreamClassifier
    >>> StreamClassifier().fit([{"kg": 4}, {"kg": 30}], ["cat", "dog"], ids=["a"])
    Traceback (most recent call last):
    driftsieve.core.errors.InputError: There are 2 rows but 1 ids.
    """


class ModelError(DriftsieveError):
    """A model folder cannot be read or written."""


class HeldBackError(DriftsieveError):
    """A batch was not learnt, because `gate=True` and its labels look broken. `force=True` learns it anyway."""


class DriftsieveWarning(UserWarning):
    """The work went ahead, but the user should know how."""


_is_quiet = ContextVar("is_quiet", default=False)


def warn(message: str) -> None:
    if not _is_quiet.get():
        warnings.warn(printable(message), DriftsieveWarning, stacklevel=3)


@contextmanager
def quietly() -> Iterator[None]:
    """For rows that are read a second time, whose warnings the user has had. Other threads are not affected."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def printable(value: object, kept: str = "") -> str:
    """Text with its control characters spelt out, but for those `kept`, so that a cell cannot drive a terminal."""

    def spelt(match: re.Match[str]) -> str:
        code = ord(match[0])
        return match[0] if match[0] in kept else f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"

    return _CONTROL.sub(spelt, str(value))


def quote(value: object, limit: int = 60) -> str:
    """A user's value for a message: quoted, shortened, and with control characters escaped."""
    text = str(value)
    return printable(json.dumps(text if len(text) <= limit else text[: limit - 1] + "…", ensure_ascii=False))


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

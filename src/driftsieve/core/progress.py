"""Reporting on long work, without knowing who is watching."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str], AbstractContextManager[Advance]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def progress(description: str) -> Iterator[Advance]:
    """Yields a function that takes the share done. It does nothing unless a `display` is set."""
    if show := display.get():
        with show(description) as advance:
            yield advance
    else:
        yield lambda share: None

"""Where a request's work runs, and how its warnings and result become an answer."""

import asyncio
import json
import logging
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from starlette.responses import Response

from driftsieve.core.errors import DriftsieveWarning
from driftsieve.server.limits import stopping

READERS = 4
MAX_WARNINGS = 20

T = TypeVar("T")
_heard: ContextVar[dict[str, None]] = ContextVar("heard")


class Lanes:
    """Each kind of work has its own threads, so that none waits behind another kind."""

    def __init__(self) -> None:
        self.reading = ThreadPoolExecutor(READERS)
        self.writing = ThreadPoolExecutor(1)  # writers wait for each other in any case
        self.summing_up = ThreadPoolExecutor(1)  # matplotlib is not safe in two threads


async def run_in(lane: Executor, work: Callable[..., T], *arguments: Any) -> T:
    """Work that has begun is answered even if the server is stopping, since its thread will finish it anyway."""
    job = lane.submit(work, *arguments)
    while True:
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if job.cancel():
                raise stopping() from None


def show_warning(message: Warning | str, *details: object, **more: object) -> None:
    """For `warnings.showwarning`. What the command would print goes to the request that caused it."""
    if not isinstance(message, DriftsieveWarning):
        logging.getLogger("driftsieve").warning("%s", message)
    elif len(heard := _heard.get({})) < MAX_WARNINGS:
        heard[str(message)] = None


def as_json(content: Any, status: int = 200) -> Response:
    """Labels may be dates, and users' text may hold halves of surrogate pairs."""
    return Response(json.dumps(content, default=str), status, media_type="application/json")


def with_warnings(work: Callable[..., dict[str, Any]], *arguments: Any) -> Response:
    token = _heard.set(heard := dict[str, None]())
    try:
        return as_json(work(*arguments) | {"warnings": list(heard)})
    finally:
        _heard.reset(token)

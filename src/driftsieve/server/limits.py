"""The sizes and times past which a request is refused, and reading JSON within them."""

import asyncio
import json
import time
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

from driftsieve.core.errors import quote

MAX_BODY = 16_000_000
MAX_ROWS = 10_000
MAX_CELLS = 2_000_000
"""Rows times columns, or times classes if those are more. A small body can ask for a large table or answer."""
MAX_DEPTH = 16
"""Of objects and lists. A dot in a key counts as a level, since that is how nested keys are named."""
MAX_NAME = 500
"""The characters of a column's name, with those of the keys above it."""
STALL_SECONDS, BODY_SECONDS = 10, 120
"""The longest pause within a body, and the longest that all of it may take: the largest one at 1 Mbit/s."""
CLOSE = {"connection": "close"}


def stopping() -> HTTPException:
    """For a request that uvicorn cancels, once it has waited long enough to stop."""
    return HTTPException(503, "The server is stopping, and has not acted on this request. Send it again.", CLOSE)


def within_limits(receive: Receive) -> Receive:
    """It refuses a body that is too slow, or too long although it stated no length."""
    received = 0
    deadline = time.monotonic() + BODY_SECONDS

    async def limited() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(min(STALL_SECONDS, deadline - time.monotonic())):
                message = await receive()
        except TimeoutError:
            problem = f"The body paused for {STALL_SECONDS} seconds, or took over {BODY_SECONDS}. Send it again."
            raise HTTPException(408, problem, CLOSE) from None
        except asyncio.CancelledError:
            raise stopping() from None
        received += len(message.get("body", b""))
        if received > MAX_BODY:
            raise too_large("bytes", MAX_BODY)
        return message

    return limited


def too_large(what: str, limit: int) -> HTTPException:
    return HTTPException(413, f"The request has more than {limit:,} {what}, which is the limit. Send it in parts.")


def check_size(rows: int, width: int = 1) -> None:
    if rows > MAX_ROWS:
        raise too_large("rows", MAX_ROWS)
    if rows * width > MAX_CELLS:
        raise too_large(f"cells ({rows:,} rows of {width:,} columns or classes)", MAX_CELLS)


async def json_body(request: Request) -> bytes:
    """No other site's page can send this type without the browser asking first, which is never granted."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    return await request.body()


def parsed(body: bytes) -> dict[str, Any]:
    """An object whose numbers stay as they were spelt, as those of a JSON file do."""
    try:
        content = json.loads(body, parse_float=str, parse_int=str)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(content, dict):
        raise HTTPException(422, 'The body must be an object, such as {"rows": [{"column": "value"}]}.')
    if isinstance(rows := content.get("rows"), list):
        check_size(len(rows))
    if _count(content, 1, 0) > MAX_CELLS:
        raise too_large("values", MAX_CELLS)
    return content


def _too_deep() -> HTTPException:
    return HTTPException(413, f"The request is nested more than {MAX_DEPTH} deep, which is the limit. Flatten it.")


def _count(node: dict[str, Any] | list[Any], depth: int, name_length: int) -> int:
    """The values in a node, or some number above `MAX_CELLS`."""
    if depth > MAX_DEPTH:
        raise _too_deep()
    total = len(node)
    for key, value in node.items() if isinstance(node, dict) else (("", value) for value in node):
        if total > MAX_CELLS:
            break
        if name_length + len(key) > MAX_NAME:
            raise HTTPException(413, f"The key {quote(key)} makes a name of more than {MAX_NAME} characters.")
        if depth + key.count(".") > MAX_DEPTH:
            raise _too_deep()
        if isinstance(value, dict | list):
            total += _count(value, depth + key.count(".") + 1, name_length + len(key))
    return total

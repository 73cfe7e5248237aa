"""Rows from JSON Lines or a JSON array. Numbers stay as they were spelt."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

from driftsieve.core.errors import InputError, quote

MAX_JSON = 200_000_000


def objects(text: TextIO, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line, or the objects of one array."""
    for line, content in enumerate(iter(lambda: text.readline(MAX_JSON), ""), 1):
        if not content.strip():
            continue
        is_array = content.lstrip().startswith("[")
        content += text.read(MAX_JSON) if is_array else ""
        if len(content) >= MAX_JSON:
            raise InputError(
                f"{source}, line {line}: a JSON value is longer than {MAX_JSON:,} characters. Give one object a line."
            )
        try:
            parsed = json.loads(content, parse_float=str, parse_int=str)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{source}, line {line}: this is not JSON ({error}). Give one object a line.") from None
        for offset, row in enumerate(parsed if is_array else [parsed]):
            if not isinstance(row, dict):
                raise InputError(f"{source}, line {line}: {quote(row)} is not an object. Give one object a line.")
            yield line + offset, row


def cell(value: Any) -> str | None:
    """Half of a surrogate pair, which a cut-off emoji leaves, cannot be stored."""
    text = value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()

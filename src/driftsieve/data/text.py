"""From a file's bytes to lines of bounded length."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from driftsieve.core.errors import InputError, quote, warn
from driftsieve.data.limits import MAX_CELL, MAX_JSON
from driftsieve.data.reading import Request

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""Given more choices than these, detectors misread ordinary tables."""
SAMPLE_BYTES = 2**16
_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_NAME_IT = "Name its encoding with --encoding, or save it as UTF-8."


@contextmanager
def opened(request: Request) -> Iterator[tuple[TextIO, Callable[[], float]]]:
    """The file's text, unpacked if need be, and a function that tells the share of it that has been read."""
    with request.path.open("rb") as file:
        magic, size = file.peek(8), max(request.path.stat().st_size, 1)
        stream = next((unpack(file) for mark, unpack in _UNPACKERS.items() if magic.startswith(mark)), file)
        encoding = request.encoding or _encoding(_sample(stream), request.name)
        stream.seek(0)
        try:
            text = io.TextIOWrapper(stream, encoding, newline="")
        except LookupError:
            raise InputError(f"There is no encoding {quote(encoding)}. Give one such as utf-8 or cp1250.") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text, lambda: file.tell() / size
        except UnicodeError as error:
            raise InputError(f"{request.name} is not in {encoding} throughout ({error}). {_NAME_IT}") from None


def _sample(stream: Any) -> bytes:
    """The first whole lines that are not plain ASCII, since only such tell encodings apart."""
    unbroken = 0  # bytes since the last line end; a line past every limit ends the search
    while unbroken <= MAX_JSON and (block := stream.read(SAMPLE_BYTES)):
        if b"\0" in block:  # a line's end would fall within a wide character
            return block
        if not block.isascii():
            return block + stream.readline(SAMPLE_BYTES)
        unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
    return b""


def _encoding(sample: bytes, source: str) -> str:
    if not sample:
        return "utf-8"
    import chardet  # only now, since most files are plain ASCII

    found = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise InputError(
            f"{source} is not text in Unicode or Windows-1252. If it is text, name its encoding with --encoding. "
            "Otherwise save it as CSV, JSON Lines, Parquet or .xlsx."
        )
    if not found.startswith("utf"):
        warn(f"{source} is not Unicode, and is read as Windows-1252 (cp1252). If that is wrong, give --encoding.")
    return found


def lines(text: TextIO, source: str, limit: int, delimiters: str = "") -> Iterator[str]:
    """A long line is read in pieces, and refused once it passes `limit` or a whole piece has none of `delimiters`."""
    number, piece_length = 0, MAX_CELL + 3  # a cell, its quotes, and one more character
    while line := text.readline(piece_length):
        number, pieces = number + 1, [line]
        while len(pieces[-1]) == piece_length and pieces[-1][-1] not in "\r\n":
            if delimiters and not any(mark in pieces[-1] for mark in delimiters):
                raise InputError(f"{source}, line {number}: a cell is longer than {MAX_CELL:,} characters. Shorten it.")
            if len(pieces) * piece_length > limit:
                raise InputError(
                    f"{source}, line {number}: the line is longer than {limit:,} characters. Give one row a line."
                )
            pieces.append(text.readline(piece_length))
        yield line if len(pieces) == 1 else "".join(pieces)

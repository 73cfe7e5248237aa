"""The server's token: read from the user's file, or made and kept where only its owner can read it."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftsieve.core.errors import InputError

FILE = ".token"
"""In the model's folder, where a name that begins with a dot is no part of the model."""


def read_token(path: Path) -> str:
    token = path.read_text("utf-8-sig", "replace").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(
            f"{path} must hold the token alone: one line of ASCII. Make one with: "
            'python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return token


@contextmanager
def own_token_file(folder: Path, read_only: bool) -> Iterator[Path]:
    """The token's file in a model's folder, so that scripts and open pages outlast a restart.

    Where the server may not write there, it is a temporary file that lasts as long as the block.
    """
    path = folder / FILE
    if not read_only:
        with suppress(OSError):
            _provide(path)
    if _is_private(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="driftsieve-") as scratch:
        path = Path(scratch, "token")
        _create(path)
        yield path


def _provide(path: Path) -> None:
    if _is_ours(path) and not _is_private(path):  # others may have read it, as after chmod -R
        path.unlink()
    if not path.exists():
        _create(path)


def _create(path: Path) -> None:
    """Of several servers that start at once, the first makes the file, and none sees it half written."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=FILE) as file:  # for its owner alone
        print(secrets.token_urlsafe(), file=file, flush=True)
        os.link(file.name, path)


def _is_ours(path: Path) -> bool:
    return path.is_file() and (os.name != "posix" or path.lstat().st_uid == os.getuid())


def _is_private(path: Path) -> bool:
    """Windows has no modes, and a file there is as private as its folder."""
    return _is_ours(path) and (os.name != "posix" or not path.lstat().st_mode & 0o077)

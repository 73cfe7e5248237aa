"""The files that a model's commits share, each named by the hash of its content."""

import hashlib
import os
import re
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from driftsieve.core.errors import ModelError
from driftsieve.store import files
from driftsieve.store.packing import Blob

OBJECTS = "objects"
_KEY = re.compile(r"[0-9a-f]{64}")


class DamagedError(ModelError):
    """A commit is not as it was written."""


def read_checked(path: Path, expected: str) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise DamagedError(f"lacks {path.parent.name}/{path.name}") from None
    if hashlib.sha256(content).hexdigest() != expected:
        raise DamagedError(f"is damaged: {path.parent.name}/{path.name} does not match its hash")
    return content


class Objects:
    """Serves one reading or writing of a commit. Only the holder of the folder's lock may change it."""

    def __init__(self, model_folder: Path, eager: bool = False) -> None:
        self.path = model_folder.absolute() / OBJECTS
        self.eager = eager  # whether blobs are read at once, and so outlive the folder
        self.used: set[str] = set()

    @cached_property
    def _present(self) -> set[str]:
        if not self.path.exists():
            files.make_subfolder(self.path)
        names = set(os.listdir(self.path))
        mode = stat.S_IMODE(self.path.parent.stat().st_mode)
        if stat.S_IMODE(self.path.stat().st_mode) != mode:  # the owner has opened or closed the model's folder
            with suppress(PermissionError):
                for name in names:
                    (self.path / name).chmod(files.file_mode(self.path.parent))
                self.path.chmod(mode)
        return names

    def put(self, blob: Blob) -> None:
        self.used.add(blob.key)
        is_present = blob.key in self._present
        if is_present and self.path in blob.places:
            return
        path = self.path / blob.key
        content = blob.read()
        if not (is_present and path.read_bytes() == content):  # a killed writer may have left half of it
            files.write(path, content)
            self._present.add(blob.key)
        blob.places.add(self.path)

    def get(self, key: str, size: int) -> Blob:
        if not _KEY.fullmatch(key):  # so that a commit cannot point anywhere else
            raise ValueError("not the name of an object")
        read = partial(read_checked, self.path / key, key)
        if self.eager:
            content = read()
            return Blob(key, size, lambda: content, {self.path})
        return Blob(key, size, read, {self.path})

    def keep_only(self, keys: Collection[str]) -> None:
        if not self.path.is_dir():
            return
        for name in os.listdir(self.path):
            if name not in keys:
                (self.path / name).unlink()
        if not keys:
            self.path.rmdir()

"""Files in a model's folder. They hold training data, so each is as private as the folder itself."""

import os
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o700


def file_mode(folder: Path) -> int:
    return folder.stat().st_mode & 0o666


def make_subfolder(path: Path) -> None:
    path.mkdir(PRIVATE)
    path.chmod(stat.S_IMODE(path.parent.stat().st_mode))


def create(path: Path) -> None:
    """An empty file, unless there is one."""
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
        path.chmod(file_mode(path.parent))


def write(path: Path, content: bytes) -> None:
    """A new file, which is on the disk when this returns."""
    path.unlink(missing_ok=True)
    create(path)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync(folder: Path) -> None:
    """Make a folder's entries survive a power cut, on systems that can."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)

"""The model folder: numbered commits, each published by one rename under a lock."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from driftsieve.core.errors import ModelError
from driftsieve.core.state import State
from driftsieve.store.commit import DamagedError, read_commit, restored_commit, write_commit

KEPT_COMMITS = 5
LOCK, SCRATCH = "driftsieve.lock", "driftsieve.scratch"
_COMMIT = re.compile(r"commit-(\d{6,})")


class ModelFolder:
    """The highest-numbered commit is the model. Readers take no lock, since a published commit never changes."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def _folder(self, commit: int) -> Path:
        return self.path / f"commit-{commit:06d}"

    def commits(self) -> list[int]:
        """Oldest first."""
        names = os.listdir(self.path) if self.path.is_dir() else []
        return sorted(int(match[1]) for name in names if (match := _COMMIT.fullmatch(name)))

    def read(self) -> State:
        with self._explained("read"):
            while commits := self.commits():
                try:
                    return read_commit(self._folder(commits[-1]))
                except DamagedError as error:
                    if self.commits()[-1] == commits[-1]:  # or else writers have moved on and pruned it meanwhile
                        raise ModelError(f"{self.path}: commit {commits[-1]} {error}. {self._fallback()}") from None
        raise self._absent()

    def _absent(self) -> ModelError:
        return ModelError(
            f"There is no model at {self.path}. Create one with: driftsieve learn MODEL DATA --target COLUMN"
        )

    def require(self) -> None:
        if not self.commits():
            raise self._absent()

    def _fallback(self) -> str:
        for commit in reversed(self.commits()):
            with suppress(DamagedError):
                read_commit(self._folder(commit))
                return f"The last good commit is {commit}. Go back with: driftsieve rollback MODEL --to {commit}"
        return "No earlier commit can be read."

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ModelError(f"Cannot {action} the model at {self.path}: {error.strerror or error}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold off other writers, from reading the model to publishing the next. A folder made in vain is removed."""
        with self._explained("write"):
            existed = self.path.exists()
            if existed and not self._is_ours():
                raise ModelError(f"{self.path} exists and is not a driftsieve model. Choose a new or empty folder.")
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK)
            lock.acquire()
        try:
            yield
        finally:
            if not self.commits():
                with suppress(OSError):
                    (self.path / LOCK).unlink()
                    if not existed:
                        self.path.rmdir()
            lock.release()

    def _is_ours(self) -> bool:
        if not self.path.is_dir():
            return False
        others = [name for name in os.listdir(self.path) if name not in (LOCK, SCRATCH) and not name.startswith(".")]
        return not others or bool(self.commits())

    def roll_back(self, target: int | None) -> int:
        """Publish an earlier commit's state again: by default, that from before the last change still in force."""
        self.require()
        with self.locked():
            commits = self.commits()
            if target is None:
                target = (restored_commit(self._folder(commits[-1])) or commits[-1]) - 1
                if target not in commits:
                    raise ModelError(f"{self.path} keeps no earlier state to go back to.")
            if target not in commits:
                raise ModelError(f"{self.path} has no commit {target}. It keeps {', '.join(map(str, commits))}.")
            try:
                state = read_commit(self._folder(target))
            except DamagedError as error:
                raise ModelError(f"{self.path}: commit {target} {error}. {self._fallback()}") from None
            self.publish(state, restored_commit(self._folder(target)) or target)
        return target

    def publish(self, state: State, restores: int | None = None) -> int:
        """Write `state` beside the old commits and rename it into place. The lock must be held."""
        commits, scratch = self.commits(), self.path / SCRATCH
        number = max(commits, default=0) + 1
        with self._explained("write"):
            try:
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
                write_commit(scratch, state, restores)
                _sync(scratch)
                scratch.rename(self._folder(number))
                _sync(self.path)
                # A rollback may be followed by another, so it leaves the older commits for longer.
                for old in commits[: 1 - KEPT_COMMITS * (2 if restores else 1)]:
                    with suppress(OSError):
                        self._folder(old).rename(scratch)  # so that no commit is ever seen half removed
                        shutil.rmtree(scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return number


def _sync(folder: Path) -> None:
    """Make a folder's entries survive a power cut, on systems that can."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)

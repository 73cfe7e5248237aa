"""The model folder: numbered commits, each published by one rename under a lock."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from filelock import FileLock

from driftsieve.core.errors import ModelError, warn
from driftsieve.core.state import State
from driftsieve.store.commit import DamagedError, Manifest, read_commit, read_manifest, write_commit
from driftsieve.store.lineage import Lineage

KEPT_COMMITS = 20
"""By default: one a day for a fortnight, and some corrections between them."""
LOCK_ATTEMPTS = 100
"""Each first writer that fails costs a waiting one an attempt. The bound stops a loop on a broken file system."""
LOCK, SCRATCH = "driftsieve.lock", "driftsieve.scratch"
_COMMIT = re.compile(r"commit-(\d{6,})")


class Commit(NamedTuple):
    number: int
    lineage: Lineage


class Logged(TypedDict):
    """A commit as `status` lists it."""

    commit: int
    time: str | None
    files: list[str]
    restores: int | None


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

    def lineages(self) -> dict[int, Lineage]:
        """Of each commit whose manifest can be read."""
        return {commit: own.lineage for commit, own in self._manifests().items()}

    def log(self) -> list[Logged]:
        """Of each commit whose manifest can be read, oldest first."""
        return [
            Logged(commit=commit, time=own.lineage.time, files=own.files, restores=own.restores)
            for commit, own in self._manifests().items()
        ]

    def _manifests(self) -> dict[int, Manifest]:
        found = {}
        for commit in self.commits():
            with suppress(DamagedError):
                found[commit] = read_manifest(self._folder(commit))
        return found

    def read(self) -> State:
        return self.latest()[1]

    def latest(self) -> tuple[Commit, State]:
        with self._explained("read"):
            while commits := self.commits():
                try:
                    head = Commit(commits[-1], read_manifest(self._folder(commits[-1])).lineage)
                    state = read_commit(self._folder(head.number))
                except DamagedError as error:
                    if self.commits()[-1] == commits[-1]:  # or else writers have moved on and pruned it meanwhile
                        raise ModelError(f"{self.path}: commit {commits[-1]} {error}. {self._fallback()}") from None
                else:
                    self._check_history(head)
                    return head, state
        raise self._absent()

    def _check_history(self, head: Commit) -> None:
        """Copying one model's folder over another's leaves commits of both, and the highest may be the wrong one's."""
        foreign = {
            number: lineage
            for number, lineage in self.lineages().items()
            if number < head.number and not head.lineage.follows(number, lineage)
        }
        if not foreign:
            return
        other = max(foreign)
        problem = (
            f"{self.path} holds commits of two models, as if one folder was copied over another: commit "
            f"{head.number} ({_written(head.lineage)}) does not follow commit {other} ({_written(foreign[other])})."
        )
        if foreign[other].is_newer_than(head.lineage):
            raise ModelError(f"{problem} Choose one with: driftsieve rollback MODEL --to {other} (or {head.number})")
        warn(f"{problem} The later one is used. To use the other: driftsieve rollback MODEL --to {other}")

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
            lock, attempts = FileLock(self.path / LOCK), 0
            while not lock.is_locked:
                try:
                    self.path.mkdir(parents=True, exist_ok=True)
                    lock.acquire()
                except (FileNotFoundError, FileExistsError):
                    # A first writer may have failed, and removed the folder that it made, even in the midst of mkdir.
                    if (attempts := attempts + 1) == LOCK_ATTEMPTS:
                        raise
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
                target = self._first_holder(commits[-1]) - 1
                if target not in commits:
                    raise ModelError(f"{self.path} keeps no earlier state to go back to.")
            if target not in commits:
                raise ModelError(f"{self.path} has no commit {target}. It keeps {', '.join(map(str, commits))}.")
            try:
                state = read_commit(self._folder(target))
            except DamagedError as error:
                raise ModelError(f"{self.path}: commit {target} {error}. {self._fallback()}") from None
            # A rollback may be followed by another, so it leaves the older commits for longer.
            self.publish(state, self._first_holder(target), keep=max(len(commits), 2 * KEPT_COMMITS))
        return target

    def _first_holder(self, commit: int) -> int:
        """The commit that a rollback took this one's state from, or else the commit itself."""
        with suppress(DamagedError, OSError):
            return read_manifest(self._folder(commit)).restores or commit
        return commit

    def publish(
        self, state: State, restores: int | None = None, files: Sequence[str] = (), keep: int | None = None
    ) -> Commit:
        """Write `state` beside the old commits and rename it into place. The lock must be held.

        The last `keep` commits stay.
        """
        commits, scratch = self.commits(), self.path / SCRATCH
        with self._explained("write"):
            number, lineage = max(commits, default=0) + 1, Lineage.after(self.lineages())
            try:
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
                write_commit(scratch, state, restores, lineage, files)
                _sync(scratch)
                scratch.rename(self._folder(number))
                _sync(self.path)
                for old in [*commits, number][: -(keep or KEPT_COMMITS)]:
                    with suppress(OSError):
                        self._folder(old).rename(scratch)  # so that no commit is ever seen half removed
                        shutil.rmtree(scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return Commit(number, lineage)


def _written(lineage: Lineage) -> str:
    return f"written {lineage.time[:19].replace('T', ' ')} UTC" if lineage.time else "of unknown date"


def _sync(folder: Path) -> None:
    """Make a folder's entries survive a power cut, on systems that can."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)

"""The model folder: numbered commits, each published by one rename under a lock."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from driftsieve.core.errors import ModelError, warn
from driftsieve.core.state import State
from driftsieve.store import files
from driftsieve.store.commit import (
    Manifest,
    Purpose,
    read_commit,
    read_history,
    read_manifest,
    used_objects,
    write_commit,
)
from driftsieve.store.lineage import Lineage
from driftsieve.store.objects import OBJECTS, DamagedError, Objects
from driftsieve.store.retention import KEPT_COMMITS, kept_commits

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK_ATTEMPTS = 100
"""Each first writer that fails costs a waiting one an attempt. The bound stops a loop on a broken file system."""
LOCK = "driftsieve.lock"
SCRATCH = "driftsieve.scratch"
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
    """The highest-numbered commit is the model. Readers take no lock, since a published commit never changes.

    A path that ends in `@N` names commit N of a folder, which can only be read.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.pinned: int | None = None
        pin = re.fullmatch(r"(.+)@(\d{1,9})", os.fspath(path))
        if pin and not self.path.exists() and ModelFolder(pin[1]).commits():
            self.path = Path(pin[1])
            self.pinned = int(pin[2])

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
            Logged(commit=commit, time=own.lineage.time, files=list(own.purpose.files), restores=own.purpose.restores)
            for commit, own in self._manifests().items()
        ]

    def _manifests(self) -> dict[int, Manifest]:
        found = {}
        for commit in self.commits():
            with suppress(DamagedError):
                found[commit] = read_manifest(self._folder(commit))
        return found

    def read(self) -> State:
        return self.current()[1]

    def current(self, with_history: bool = False) -> tuple[Commit, State]:
        """The pinned commit, or else the latest. With its history, nothing of it is left to be read later."""
        with self._explained("read"):
            while commits := self.commits():
                number = commits[-1] if self.pinned is None else self._kept(self.pinned)
                try:
                    commit = Commit(number, read_manifest(self._folder(number)).lineage)
                    state = read_commit(self._folder(number), with_history, eager=True)
                except DamagedError as error:
                    if self.commits()[-1] == commits[-1]:  # or else writers have moved on and pruned it meanwhile
                        raise self._damaged(number, error) from None
                else:
                    if self.pinned is None:
                        self._check_lineage(commit)
                    return commit, state
        raise self._absent()

    def history(self, commit: int) -> State:
        with self._explained("read"):
            try:
                return read_history(self._folder(commit))
            except DamagedError as error:
                raise self._damaged(commit, error) from None

    def _kept(self, commit: int) -> int:
        commits = self.commits()
        if commit not in commits:
            raise ModelError(f"{self.path} has no commit {commit}. It keeps {', '.join(map(str, commits))}.")
        return commit

    def _check_lineage(self, head: Commit) -> None:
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

    def _damaged(self, number: int, error: DamagedError) -> ModelError:
        problem = f"{self.path}: commit {number} {error}."
        for commit in reversed(self.commits()):
            with suppress(DamagedError):
                read_commit(self._folder(commit), with_history=True, eager=True)
                return ModelError(
                    f"{problem} The last good commit is {commit}. Go back with: driftsieve rollback MODEL --to {commit}"
                )
        return ModelError(f"{problem} No earlier commit can be read.")

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ModelError(f"Cannot {action} the model at {self.path}: {error.strerror or error}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold off other writers, from reading the model to publishing the next. A folder made in vain is removed."""
        if self.pinned is not None:
            raise ModelError(
                f"Commit {self.pinned} of {self.path} can only be read. Leave out @{self.pinned} to change the model, "
                f"or first go back with: driftsieve rollback MODEL --to {self.pinned}"
            )
        with self._explained("write"):
            existed = self.path.exists()
            if existed and not self._is_ours():
                raise ModelError(f"{self.path} exists and is not a driftsieve model. Choose a new or empty folder.")
            lock = self._acquired()
        try:
            yield
        finally:
            if not self.commits():
                with suppress(OSError):
                    (self.path / LOCK).unlink()
                    if not existed:
                        self.path.rmdir()
            lock.release()

    def _acquired(self) -> "BaseFileLock":
        from filelock import FileLock  # it imports asyncio, which a command that only reads does without

        attempts = 0
        while True:
            try:
                self.path.mkdir(files.PRIVATE, parents=True, exist_ok=True)
                lock = FileLock(self.path / LOCK, mode=files.file_mode(self.path))
                lock.acquire()
            except (FileNotFoundError, FileExistsError):
                # A first writer may have failed, and removed the folder that it made, even in the midst of mkdir.
                attempts += 1
                if attempts == LOCK_ATTEMPTS:
                    raise
            else:
                return lock

    def _is_ours(self) -> bool:
        """Whether it has a commit, or nothing but what a first writer leaves if it is killed."""
        if not self.path.is_dir():
            return False
        names = {name for name in os.listdir(self.path) if not name.startswith(".")}
        leftovers = {LOCK, SCRATCH, OBJECTS} if LOCK in names else {SCRATCH}
        return names <= leftovers or bool(self.commits())

    def roll_back(self, target: int | None) -> int:
        """Publish an earlier commit's state again: by default, that from before the last change still in force."""
        self.require()
        with self.locked():
            commits = self.commits()
            if target is None:
                target = self._first_holder(commits[-1]) - 1
                if target < commits[0]:
                    raise ModelError(f"{self.path} keeps no earlier state to go back to.")
            try:
                state = read_commit(self._folder(self._kept(target)), with_history=True)
            except DamagedError as error:
                raise self._damaged(target, error) from None
            # A rollback may be followed by another, so it leaves the older commits for longer.
            self.publish(state, Purpose(restores=self._first_holder(target)), keep=max(len(commits), 2 * KEPT_COMMITS))
        return target

    def _first_holder(self, commit: int) -> int:
        """The commit that a rollback took this one's state from, or else the commit itself."""
        with suppress(DamagedError, OSError):
            return read_manifest(self._folder(commit)).purpose.restores or commit
        return commit

    def publish(self, state: State, purpose: Purpose | None = None, keep: int | None = None) -> Commit:
        """Write `state` beside the old commits, rename it into place, and prune. The lock must be held."""
        scratch = self.path / SCRATCH
        with self._explained("write"):
            commit = Commit(max(self.commits(), default=0) + 1, Lineage.after(self.lineages()))
            objects = Objects(self.path)
            try:
                shutil.rmtree(scratch, ignore_errors=True)
                files.make_subfolder(scratch)
                write_commit(scratch, state, purpose, commit.lineage, objects)
                files.sync(objects.path)
                files.sync(scratch)
                scratch.rename(self._folder(commit.number))
                files.sync(self.path)
            except BaseException:
                with suppress(OSError):
                    self._sweep()
                raise
        try:
            self.prune(keep)
        except ModelError:
            if purpose and purpose.kind == "erasure":  # otherwise it only costs room, until the next commit
                raise
        return commit

    def prune(self, keep: int | None = None) -> None:
        """Delete the commits that are no longer kept. The lock must be held."""
        scratch = self.path / SCRATCH
        with self._explained("remove earlier commits of"):
            manifests = self._manifests()
            kinds = {n: manifests[n].purpose.kind if n in manifests else "change" for n in self.commits()}
            for number in sorted(kinds.keys() - kept_commits(kinds, keep or KEPT_COMMITS)):
                shutil.rmtree(scratch, ignore_errors=True)
                self._folder(number).rename(scratch)  # so that no commit is ever seen half removed
            self._sweep()

    def _sweep(self) -> None:
        """Delete what no commit uses. While a commit is damaged, what it uses is unknown, and every object stays."""
        if (self.path / SCRATCH).exists():
            shutil.rmtree(self.path / SCRATCH)
        with suppress(DamagedError):
            used = {key for commit in self.commits() for key in used_objects(self._folder(commit))}
            Objects(self.path).keep_only(used)


def _written(lineage: Lineage) -> str:
    return f"written {lineage.time[:19].replace('T', ' ')} UTC" if lineage.time else "of unknown date"

"""The one way to a model: read a snapshot, or change a copy in a transaction."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

from driftsieve.core.errors import ModelError
from driftsieve.core.state import State
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.tracked import TrackedRows
from driftsieve.model.deciding import Decider, Wishes
from driftsieve.model.late import tracking_limit
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime
from driftsieve.model.status import summarise
from driftsieve.model.update import Update
from driftsieve.review.sheet import draw
from driftsieve.store.folder import ModelFolder
from driftsieve.store.migrations import FORMAT, migrated


class Service(ABC):
    """A published model never changes, so readers wait for no writer. Writers wait for each other."""

    tracked: TrackedRows
    """The rows that wait for their labels. They are no part of the model, so tracking one is no change."""

    @property
    @abstractmethod
    def has_model(self) -> bool: ...

    @abstractmethod
    def _current(self) -> Model: ...

    @abstractmethod
    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        """Holds off other writers."""

    @abstractmethod
    def _publish(self, draft: Model, earlier: Model | None, files: Sequence[str]) -> None: ...

    def snapshot(self, choices: Mapping[str, Any] | None = None) -> Model:
        """The model as it is now, read-only. `choices` are settings that hold for this snapshot alone."""
        model = self._current()
        if choices:
            model = model.copy()
            model.update_settings(choices)
        model.read_only = True
        return model

    @contextmanager
    def transaction(
        self, create: Callable[[], Model] | None = None, replace: bool = False, files: Sequence[str] = ()
    ) -> Iterator[Model]:
        """A copy to change, which becomes the model if the block ends without an exception.

        `create` makes the model if there is none, or in any case with `replace`. `files` name the change's inputs.
        """
        with self._writing(creating=create is not None):
            if create and (replace or not self.has_model):
                earlier, draft = None, create()
            else:
                earlier = self._current()
                draft = earlier.copy()
            yield draft
            draft.read_only = True
            self._publish(draft, earlier, files)

    @contextmanager
    def learning(
        self,
        create: Callable[[], Model] | None = None,
        replace: bool = False,
        files: Sequence[str] = (),
        bad_cells: str = "refuse",
    ) -> Iterator[Update]:
        """A `transaction` that learns. After the block, the update's `outcome` says what it did."""
        with self.transaction(create, replace, files) as model:
            yield (update := Update(model, self.tracked, BadCells.asked(bad_cells)))
            update.finish()

    @contextmanager
    def deciding(self, wishes: Wishes, choices: Mapping[str, Any] | None = None) -> Iterator[Decider]:
        """Predicts with one `snapshot`. Rows are tracked only if the block ends without an exception."""
        model = self.snapshot(choices)
        with self.tracked.adding(tracking_limit(model)) if wishes.track else nullcontext() as track:
            yield (decider := Decider(model, wishes, track))
            decider.finish()

    def review(self, count: int, seed: int | None = None) -> dict[str, list[Any]]:
        """The columns of a sheet. The draw is a change, so that no row is offered twice."""
        with self.transaction(files=["a draw for review"]) as model:
            return draw(model, count, seed)

    def status(self) -> dict[str, Any]:
        """The object of `status --json`."""
        return {**summarise(self.snapshot()), "tracked_rows": len(self.tracked)}


class FolderService(Service):
    """A model in a folder. Each transaction that changes it is one commit."""

    def __init__(self, path: str | os.PathLike[str], runtime: Runtime | None = None) -> None:
        self.folder, self.runtime = ModelFolder(path), runtime
        self.tracked = TrackedRows(self.folder.path)

    @property
    def has_model(self) -> bool:
        return bool(self.folder.commits())

    def _current(self) -> Model:
        commit, state = self.folder.latest()
        model = Model.from_state(state, self.runtime)
        model.commit = commit.number
        return model

    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        if not creating:
            self.folder.require()
        return self.folder.locked()

    def _publish(self, draft: Model, earlier: Model | None, files: Sequence[str]) -> None:
        if earlier is None or draft.differs_from(earlier):
            draft.commit = self.folder.publish(draft.state(), files=files, keep=draft.settings.keep_commits).number

    def status(self) -> dict[str, Any]:
        return super().status() | {"commits": self.folder.commits(), "commit_log": self.folder.log()}


class MemoryService(Service):
    """A model in this process, which reaches a folder only by `save`."""

    def __init__(
        self, model: Model | None = None, bases: Mapping[str, str] | None = None, tracked: bytes | None = None
    ) -> None:
        self._model, self.tracked = model, TrackedRows.from_bytes(tracked)
        self._tracked_there: dict[str, int] = {}  # for each folder, how many of the tracked rows it has been given
        self._bases = dict(bases or {})  # for each folder, the id of the commit that was last loaded or saved
        self._lock = threading.RLock()

    @property
    def has_model(self) -> bool:
        return self._model is not None

    def _current(self) -> Model:
        if self._model is None:
            raise ModelError("The model has learnt nothing yet.")
        return self._model

    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        return self._lock

    def _publish(self, draft: Model, earlier: Model | None, files: Sequence[str]) -> None:
        self._model = draft
        if earlier is None:
            self._bases, self._tracked_there, self.tracked = {}, {}, TrackedRows()

    @classmethod
    def load(cls, path: str | os.PathLike[str], runtime: Runtime) -> Self:
        commit, state = ModelFolder(path).latest()
        place, tracked = os.path.realpath(path), TrackedRows(Path(path)).as_bytes()
        service = cls(Model.from_state(state, runtime), {place: commit.lineage.id}, tracked)
        service._tracked_there[place] = service.tracked.added
        return service

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Add a commit to the folder, unless that would hide a change made since this model was there."""
        folder, place = ModelFolder(path), os.path.realpath(path)
        with self._lock, folder.locked():
            latest = max(folder.commits(), default=0)
            if latest and place in self._bases and not force:
                head = folder.lineages().get(latest)
                if head is None or head.id != self._bases[place]:
                    raise ModelError(
                        f"{path} has moved on to commit {latest} since this model was loaded or saved, and saving "
                        "would lose that update. Load it again and repeat your change, or use save(path, force=True)."
                    )
            model = self._current()
            self._bases[place] = folder.publish(model.state(), keep=model.settings.keep_commits).lineage.id
            if (added := self.tracked.added) > (given := self._tracked_there.get(place, 0)):
                with TrackedRows(folder.path).adding(tracking_limit(model)) as track:
                    track(self.tracked.rows(after=given))
                self._tracked_there[place] = added

    def versioned_state(self) -> State:
        """Arrays, JSON values, the tracked rows and a user's network, which any later release can `restore`."""
        with self._lock:
            model, bases = self._current(), dict(self._bases)
        state = {"format": FORMAT, "model": model.state(), "bases": bases, "runtime": dict(model.runtime)}
        return state | {"tracked": self.tracked.as_bytes()}

    @classmethod
    def restore(cls, state: State) -> Self:
        model = Model.from_state(migrated(state["model"], state["format"]), Runtime(**state["runtime"]))
        return cls(model, state["bases"], state["tracked"])

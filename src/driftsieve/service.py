"""The one way to a model: read a snapshot, or change a copy in a transaction."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from driftsieve.core.errors import ModelError
from driftsieve.core.state import State
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime
from driftsieve.store.folder import ModelFolder
from driftsieve.store.migrations import FORMAT, migrated


class Service(ABC):
    """A published model never changes, so readers wait for no writer. Writers wait for each other."""

    @property
    @abstractmethod
    def has_model(self) -> bool: ...

    @abstractmethod
    def _current(self) -> Model: ...

    @abstractmethod
    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        """Holds off other writers."""

    @abstractmethod
    def _publish(self, draft: Model, earlier: Model | None) -> None: ...

    def snapshot(self, choices: Mapping[str, Any] | None = None) -> Model:
        """The model as it is now, read-only. `choices` are settings that hold for this snapshot alone."""
        model = self._current()
        if choices:
            model = model.copy()
            model.update_settings(choices)
        model.read_only = True
        return model

    @contextmanager
    def transaction(self, create: Callable[[], Model] | None = None, replace: bool = False) -> Iterator[Model]:
        """A copy to change, which becomes the model if the block ends without an exception.

        `create` makes the model if there is none, or in any case with `replace`.
        """
        with self._writing(creating=create is not None):
            if create and (replace or not self.has_model):
                earlier, draft = None, create()
            else:
                earlier = self._current()
                draft = earlier.copy()
            yield draft
            draft.read_only = True
            self._publish(draft, earlier)


class FolderService(Service):
    """A model in a folder. Each transaction that changes it is one commit."""

    def __init__(self, path: str | os.PathLike[str], runtime: Runtime | None = None) -> None:
        self.folder, self.runtime = ModelFolder(path), runtime

    @property
    def has_model(self) -> bool:
        return bool(self.folder.commits())

    def _current(self) -> Model:
        return Model.from_state(self.folder.read(), self.runtime)

    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        if not creating:
            self.folder.require()
        return self.folder.locked()

    def _publish(self, draft: Model, earlier: Model | None) -> None:
        if earlier is None or draft.differs_from(earlier):
            self.folder.publish(draft.state())


class MemoryService(Service):
    """A model in this process, which reaches a folder only by `save`."""

    def __init__(self, model: Model | None = None, bases: Mapping[str, str] | None = None) -> None:
        self._model = model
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

    def _publish(self, draft: Model, earlier: Model | None) -> None:
        self._model, self._bases = draft, self._bases if earlier else {}

    @classmethod
    def load(cls, path: str | os.PathLike[str], runtime: Runtime) -> Self:
        commit, state = ModelFolder(path).latest()
        return cls(Model.from_state(state, runtime), {os.path.realpath(path): commit.lineage.id})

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
            self._bases[place] = folder.publish(self._current().state()).lineage.id

    def versioned_state(self) -> State:
        """Arrays, JSON values and a user's network, which any later release can `restore`."""
        with self._lock:
            model, bases = self._current(), dict(self._bases)
        return {"format": FORMAT, "model": model.state(), "bases": bases, "runtime": dict(model.runtime)}

    @classmethod
    def restore(cls, state: State) -> Self:
        model = Model.from_state(migrated(state["model"], state["format"]), Runtime(**state["runtime"]))
        return cls(model, state["bases"])

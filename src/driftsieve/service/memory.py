"""A model in this process, which reaches a folder only by `save`."""

import os
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Self

from driftsieve.core.errors import ModelError
from driftsieve.core.state import State
from driftsieve.history.history import History
from driftsieve.model.late import tracking_limit
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime
from driftsieve.service.base import Service
from driftsieve.store.commit import Purpose
from driftsieve.store.folder import ModelFolder
from driftsieve.store.migrations import FORMAT, migrated
from driftsieve.store.packing import pack, unpack
from driftsieve.store.tracked import TrackedRows


class MemoryService(Service):
    def __init__(
        self, model: Model | None = None, bases: Mapping[str, str] | None = None, tracked: bytes | None = None
    ) -> None:
        self.runtime = Runtime()
        self.tracked = TrackedRows.from_bytes(tracked)
        self._model = model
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

    def _publish(self, draft: Model, earlier: Model | None, purpose: Purpose) -> None:
        self._model = draft
        if earlier is None:
            self._bases = {}
            self._tracked_there = {}
            self.tracked = TrackedRows()

    def with_model(self, model: Model) -> Self:
        """Another service, for a model that follows from this one's. It has the same tracked rows."""
        twin = type(self)(model, self._bases, self.tracked.as_bytes())
        twin._tracked_there = dict(self._tracked_there)
        return twin

    @classmethod
    def load(cls, path: str | os.PathLike[str], runtime: Runtime) -> Self:
        folder = ModelFolder(path)
        commit, state = folder.current(with_history=True)
        place = os.path.realpath(folder.path)
        service = cls(_model_of(state, runtime), {place: commit.lineage.id}, TrackedRows(folder.path).as_bytes())
        service._tracked_there[place] = service.tracked.added
        return service

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Add a commit to the folder, unless that would hide a change made since this model was there."""
        folder = ModelFolder(path)
        place = os.path.realpath(path)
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
            state = model.state() | {"history": model.history.state()}
            self._bases[place] = folder.publish(state, keep=model.settings.keep_commits).lineage.id
            added = self.tracked.added
            given = self._tracked_there.get(place, 0)
            if added > given:
                with TrackedRows(folder.path).adding(tracking_limit(model)) as track:
                    track(self.tracked.rows(after=given))
                self._tracked_there[place] = added

    def versioned_state(self) -> State:
        """Arrays, JSON values, bytes and a user's network, which any later release can `restore`."""
        with self._lock:
            model = self._current()
            bases = dict(self._bases)
        return {
            "format": FORMAT,
            "model": model.state() | {"history": pack(model.history.state())},
            "bases": bases,
            "runtime": dict(model.runtime),
            "tracked": self.tracked.as_bytes(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        model = {name: unpack(part) if isinstance(part, bytes) else part for name, part in state["model"].items()}
        model = migrated(model, state["format"])
        return cls(_model_of(model, Runtime(**state["runtime"])), state["bases"], state["tracked"])


def _model_of(state: State, runtime: Runtime) -> Model:
    model = Model.from_state(state, runtime)
    model.history = History.from_state(state["history"])
    return model

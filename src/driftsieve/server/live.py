"""A model folder whose newest good commit is kept in memory."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from driftsieve.core.errors import ModelError
from driftsieve.data.table import Table
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime
from driftsieve.service import FolderService
from driftsieve.store.commit import Purpose

POLL_SECONDS = 0.2
"""A look costs one listing of the folder, and leaves most of the promised two seconds for loading."""

log = logging.getLogger("driftsieve")


class LiveService(FolderService):
    """Readers get the model in memory. It is replaced in one assignment, by one that has loaded whole and predicts."""

    commit_kind = "request"

    def __init__(self, path: str | os.PathLike[str], runtime: Runtime | None = None) -> None:
        super().__init__(Path(path).absolute(), runtime)
        self.name = self.folder.path.resolve().name  # anyone may ask for the status, which must not show a path
        self.problem: str | None = None  # why the newest commit is not the one in use
        self._loading = threading.Lock()
        self._statuses = WeakKeyDictionary[Model, dict[str, Any]]()
        self._seen = self._newest()
        self._model = self._load()

    def _newest(self) -> object:
        """A value that changes when a commit is published, and when the newest one is replaced, damaged or mended."""
        try:
            commit = self.folder.pinned or max(self.folder.commits(), default=0)
            files = sorted(self.folder._folder(commit).iterdir())
            return [(file, (facts := file.stat()).st_size, facts.st_ctime_ns) for file in files]
        except OSError:
            return None

    def _load(self) -> Model:
        model = super()._current()
        _warm_up(model)
        return model

    def refresh(self) -> None:
        with self._loading:
            if (newest := self._newest()) == self._seen:
                return
            self._seen = newest
            try:
                self._model, self.problem = self._load(), None
            except Exception as error:  # whatever is wrong with it, the last good model goes on answering
                self.problem = str(error) or repr(error)
                log.warning("%s Commit %s goes on answering.", self.problem, self._model.commit)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Take up the commits of other processes while the block runs."""

        def watch() -> None:
            while not done.wait(POLL_SECONDS):
                self.refresh()

        done, thread = threading.Event(), threading.Thread(target=watch)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _current(self) -> Model:
        return self._model

    @contextmanager
    def _writing(self, creating: bool) -> Iterator[None]:
        """A change builds on the newest commit or on none, so that it hides no other writer's."""
        with super()._writing(creating):
            if self.problem:
                self._seen = object()  # it may have been a passing fault
            self.refresh()
            if self.problem:
                raise ModelError(self.problem)
            yield

    def _publish(self, draft: Model, earlier: Model | None, purpose: Purpose) -> None:
        with self._loading:
            super()._publish(draft, earlier, purpose)
            if earlier is None or draft.commit != earlier.commit:
                self._model, self._seen = draft, self._newest()

    def status(self, brief: bool = False) -> dict[str, Any]:
        """With the `commit` in use. A model never changes, so its figures are worked out once."""
        if (model := self._model) not in self._statuses:
            self._statuses[model] = super().status()
        return self._statuses[model] | {"commit": model.commit, "tracked_rows": len(self.tracked)}


def _warm_up(model: Model) -> None:
    """Predict a made-up row, so that no request waits for compiled code or an encoder to load."""
    examples = {
        "text": pl.Series(["a"]),
        "image": pl.Series([np.zeros((8, 8, 3), np.uint8)], dtype=pl.Object),
    }
    columns = model.encoder.columns
    if any(column.kind == "sparse" for column in columns.values()):
        raise ModelError("This model takes a sparse matrix, which a request cannot hold. Use it from Python.")
    cells = {name: examples.get(column.kind, pl.Series([None], dtype=pl.String)) for name, column in columns.items()}
    model.probabilities(model.parse(Table(cells, np.arange(1))))

"""A model in a folder. Each transaction that changes it is one commit."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

from driftsieve.core.errors import InputError, ModelError
from driftsieve.data.output import check_outside_models
from driftsieve.history.history import History
from driftsieve.model.erasing import erase_beside, find_traces
from driftsieve.model.forgetting import find, without
from driftsieve.model.late import tracking_limit
from driftsieve.model.model import Model
from driftsieve.model.replay import rebuilt
from driftsieve.model.selection import Selection
from driftsieve.model.settings import Runtime
from driftsieve.review.sheet import drawn_labels
from driftsieve.service.base import Choices, Replayed, Service, forgotten
from driftsieve.store.commit import Purpose
from driftsieve.store.folder import ModelFolder
from driftsieve.store.tracked import TrackedRows


class FolderService(Service):
    def __init__(self, path: str | os.PathLike[str], runtime: Runtime | None = None) -> None:
        self.folder = ModelFolder(path)
        self.name = str(self.folder.path)
        self.runtime = runtime or Runtime()
        self.tracked = TrackedRows(self.folder.path)

    @property
    def has_model(self) -> bool:
        return bool(self.folder.commits())

    def _current(self) -> Model:
        commit, state = self.folder.current()
        model = Model.from_state(state, self.runtime)
        model.commit = commit.number
        model.open_history = lambda: History.from_state(self.folder.history(commit.number))
        return model

    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        if not creating:
            self.folder.require()
        return self.folder.locked()

    def _publish(self, draft: Model, earlier: Model | None, purpose: Purpose) -> None:
        if earlier is None or draft.history is not earlier.history or purpose.kind == "erasure":
            state = draft.state() | {"history": draft.history.state()}
            draft.commit = self.folder.publish(state, purpose, draft.settings.keep_commits).number

    def status(self, brief: bool = False) -> dict[str, Any]:
        return super().status(brief) | {"commits": self.folder.commits(), "commit_log": self.folder.log()}

    def erase(self, selection: Selection) -> Replayed:
        """Forget the rows, and delete every earlier commit and all else that holds them.

        What lies beside the commits goes first, so that a call which is killed can be repeated.
        """
        from driftsieve.store.rounds import Rounds  # it would slow every command's start

        with self.transaction(["erasing rows"], "erasure") as model:
            traces = find_traces(model, selection, self._earlier_histories(), self.tracked)
            found = find(model, selection, traces)
            fresh = model if found.changed is None else without(model, found)
            erase_beside(model, [*found.tables, *traces.tables], self.tracked)
            Rounds(self.folder.path).keep_only(set(drawn_labels(fresh)))
            model.become(fresh)
        return forgotten(model, found)

    def _earlier_histories(self) -> Iterator[History | None]:
        """None for a commit that is damaged."""
        for commit in self.folder.commits()[:-1]:
            history = None
            with suppress(ModelError):
                history = History.from_state(self.folder.history(commit))
            yield history

    def rebuild(self, choices: Choices, into: str | os.PathLike[str] | None = None) -> Replayed:
        """In place as a commit, or as a model in a new folder, which gets the tracked rows too."""
        if into is None:
            with self.transaction(["a rebuild"]) as model:
                fresh, too_old = rebuilt(model, choices)
                model.become(fresh)
            return Replayed(model, too_old)
        new = FolderService(into, self.runtime)
        check_outside_models(new.folder.path)
        with new.folder.locked():
            if new.has_model:
                raise InputError(
                    f"{into} holds a model already. Name a new folder, or leave -o out to rebuild in place."
                )
            result = self.rebuilt(choices)
            new._publish(result.model, None, Purpose([f"a rebuild of {self.folder.path}"]))
            if self.tracked.exists:
                with new.tracked.adding(tracking_limit(result.model)) as track:
                    track(self.tracked.rows())
        return result

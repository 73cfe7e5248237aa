"""The commands, as reads of a snapshot or as changes of a copy in a transaction."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from driftsieve.core.errors import InputError
from driftsieve.core.progress import progress
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.files import Source
from driftsieve.data.table import Table, fold
from driftsieve.model.changes import change_classes, change_settings, check_renames
from driftsieve.model.checking import Checked, check_tables
from driftsieve.model.correction import Corrected
from driftsieve.model.deciding import Decider, Wishes, known_classes
from driftsieve.model.feeding import Data, configured, identified, name_of, row_ids, tables_of
from driftsieve.model.forgetting import Found, find, without
from driftsieve.model.late import tracking_limit
from driftsieve.model.learning import Manner
from driftsieve.model.model import Model
from driftsieve.model.overview import overview
from driftsieve.model.replay import rebuilt
from driftsieve.model.screening import Verdict
from driftsieve.model.selection import Selection
from driftsieve.model.settings import Runtime, Settings
from driftsieve.model.update import Update
from driftsieve.review.audit import Audit
from driftsieve.review.fixes import apply_fixes
from driftsieve.review.scoring import Score, Scoring
from driftsieve.review.sheet import draw
from driftsieve.store.commit import Kind, Purpose
from driftsieve.store.tracked import TrackedRows

Choices = Mapping[str, Any]
"""Some of the `Settings`, by name."""
Sheet = dict[str, list[Any]]


class Learning(NamedTuple):
    """What holds for one call of `learn` alone."""

    batch_size: int | None = None
    force: bool = False
    bad_cells: str = "refuse"
    classes: Sequence[Any] = ()
    """To declare first."""
    key: str | None = None
    """For rows in memory: the same key, rows and options are learnt once, even with `force`."""
    afresh: bool = False
    """Whether a new model replaces the present one."""
    target: str | None = None
    """A name for the label column, if the model has none and no input has it."""
    runtime: Runtime | None = None
    """In place of the model's present one."""
    owner: str = "learn"
    """What messages call the origin of the choices."""


class Replayed(NamedTuple):
    """What `forget` or `rebuild` did."""

    model: Model
    rows: int
    """That were forgotten, or that were too old to take part in a rebuild."""
    names: Sequence[str] = ()
    """Of the inputs that rows were forgotten from."""


class Service(ABC):
    """A published model never changes, so readers wait for no writer. Writers wait for each other."""

    runtime: Runtime
    tracked: TrackedRows
    """The rows that wait for their labels. They are no part of the model, so tracking one is no change."""
    name = "MODEL"
    """What the commands that it suggests call the model."""
    commit_kind: ClassVar[Kind] = "change"

    @property
    @abstractmethod
    def has_model(self) -> bool: ...

    @abstractmethod
    def _current(self) -> Model: ...

    @abstractmethod
    def _writing(self, creating: bool) -> AbstractContextManager[Any]:
        """Holds off other writers."""

    @abstractmethod
    def _publish(self, draft: Model, earlier: Model | None, purpose: Purpose) -> None: ...

    def snapshot(self, choices: Choices | None = None) -> Model:
        """The model as it is now, read-only. `choices` hold for this snapshot alone."""
        model = self._current()
        if choices:
            model = model.copy()
            model.update_settings(choices)
            for setting, owner in (("class_weight", "A class weight"), ("threshold", "A threshold")):
                if isinstance(choices.get(setting), dict):
                    known_classes(model, choices[setting], owner)
        model.read_only = True
        return model

    @contextmanager
    def transaction(
        self,
        files: Sequence[str] = (),
        kind: Kind | None = None,
        create: Callable[[], Model] | None = None,
        afresh: bool = False,
    ) -> Iterator[Model]:
        """A copy to change, which becomes the model if the block ends without an exception and has a new history.

        `files` name the change's inputs. `create` makes the model if there is none, or in any case `afresh`.
        """
        with self._writing(creating=create is not None):
            if create and (afresh or not self.has_model):
                earlier = None
                draft = create()
            else:
                earlier = self._current()
                draft = earlier.copy()
                draft.history = earlier.history
            yield draft
            draft.read_only = True
            self._publish(draft, earlier, Purpose(files, kind or self.commit_kind))

    # Commands that only read

    @contextmanager
    def deciding(self, wishes: Wishes, choices: Choices | None = None) -> Iterator[Decider]:
        """Predicts with one `snapshot`. Rows are tracked only if the block ends without an exception."""
        model = self.snapshot(choices)
        with self.tracked.adding(tracking_limit(model)) if wishes.track else nullcontext() as track:
            decider = Decider(model, wishes, track)
            yield decider
            decider.finish()

    def check(self, data: Data, choices: Choices | None = None) -> Checked:
        model = self.snapshot(choices)
        with progress(f"Checking {name_of(data)}") as advance:
            return check_tables(model, tables_of(model, data, advance, labelled=False))

    def audit(self, data: Data, choices: Choices | None = None, label: Any = None) -> Audit:
        """With a `label`, it ranks by the chance that a row lost that label, or was given it by mistake."""
        model = self.snapshot(choices)
        audit = Audit(model, label)
        with progress(f"Auditing {name_of(data)}") as advance:
            for chunk in identified(model, data, advance):
                audit.add(chunk.table, _labels(model, chunk.table), chunk.ids, row_ids(model, chunk.table))
        return audit

    def score(
        self,
        data: Data,
        choices: Choices | None = None,
        against: "Service | None" = None,
        incumbent: Mapping[str, str] | None = None,
        names: tuple[str, str] = ("the model", "its rival"),
    ) -> Score:
        """The rival is another model, or else the `incumbent`'s columns by class, or else the model's own incumbent."""
        if against and incumbent:
            raise InputError("A score compares with one rival at a time. Give either another model or an incumbent.")
        model = self.snapshot(choices)
        if against:
            rival = against.snapshot(_reading_choices(against.snapshot(), choices or {}))
            scoring = Scoring(model, rival, names)
            columns = list(rival.encoder.kinds)
        else:
            incumbent = Settings.parse({"incumbent": incumbent or model.settings.incumbent}, "score").incumbent
            scoring = Scoring(model, incumbent, ("the model", "the incumbent"))
            columns = list(incumbent.values())
        data = replace(data, wanted=[*data.wanted, *columns]) if isinstance(data, Source) else data
        with progress(f"Scoring {name_of(data)}") as advance:
            for table in tables_of(model, data, advance):
                scoring.add(table, _labels(model, table))
        return scoring.result()

    def status(self, brief: bool = False) -> dict[str, Any]:
        """The object of `status --json`. If `brief`, its `history` may be empty."""
        return overview(self.snapshot(), self.name, brief).status | {"tracked_rows": len(self.tracked)}

    # Commands that change the model

    def learn(self, data: Sequence[Data], choices: Choices, call: Learning, files: Sequence[str] = ()) -> Update:
        """The `choices` create the model if there is none, and are remembered in any case."""

        def create() -> Model:
            first = {} if call.batch_size is None else {"batch_size": call.batch_size}
            return Model(Settings.parse({**choices, **first}, call.owner), call.runtime or self.runtime)

        manner = Manner(call.batch_size, call.force, Verdict() if call.force else None)
        Settings.parse({"batch_size": call.batch_size}, call.owner)
        with self.transaction(
            files or ["a change of settings"], create=create if data else None, afresh=call.afresh
        ) as model:
            if model.is_fitted:
                model.move(call.runtime or model.runtime)
                change_settings(model, choices, call.owner)
            update = Update(model, self.tracked, manner, BadCells.asked(call.bad_cells))
            change_classes(model, "declare", call.classes, from_text=any(isinstance(own, Source) for own in data))
            sources = [own for own in data if isinstance(own, Source)]
            if sources:
                update.add_files(sources)
            for own in data:
                if not isinstance(own, Source):
                    update.add(own, call.key, repr((dict(choices), call.force, call.bad_cells)))
            if not model.is_fitted:
                raise InputError(
                    f"Found 0 sample(s) to start a model from: {name_of(data[0])} has no labelled rows that can be "
                    "read and whose weight is above zero."
                )
            if call.target and not model.settings.target and fold(call.target) not in map(fold, model.encoder.kinds):
                change_settings(model, {"target": call.target}, call.owner)
            update.finish()
        return update

    def review(self, count: int, seed: int | None = None, deliver: Callable[[Sheet], None] | None = None) -> Sheet:
        """The draw is a change, so that no row is offered twice. If `deliver` fails, nothing is drawn."""
        with self.transaction(["a draw for review"], "draw") as model:
            sheet = draw(model, count, seed)
            if deliver:
                deliver(sheet)
        return sheet

    def correct(
        self,
        fixes: Data,
        data: Source | None = None,
        column: str | None = None,
        choices: Choices | None = None,
        name: str | None = None,
    ) -> Corrected:
        """`data` holds the rows that the ids of `fixes` refer to, and `column` the reviewed labels."""
        with self.transaction([name or name_of(fixes)]) as model:
            change_settings(model, choices or {}, "correct", of_columns=False)
            outcome = apply_fixes(model, _whole(model, fixes), data, column)
        return replace(outcome, commit=model.commit)

    def change_classes(
        self,
        rename: Sequence[tuple[Any, Any]] = (),
        retire: Sequence[Any] = (),
        add: Sequence[Any] = (),
        from_text: bool = False,
    ) -> Model:
        check_renames(rename)
        with self.transaction(["a change of classes"]) as model:
            for pair in rename:
                change_classes(model, "rename", pair, from_text)
            for action, labels in (("retire", retire), ("add", add)):
                for label in labels:
                    change_classes(model, action, [label], from_text)
        return model

    def forget(self, selection: Selection) -> Replayed:
        with self.transaction(["forgetting rows"]) as model:
            found = find(model, selection)
            model.become(without(model, found))
        return forgotten(model, found)

    def rebuilt(self, choices: Choices, runtime: Runtime | None = None) -> Replayed:
        """A new model of the history's rows. The present one stays."""
        return Replayed(*rebuilt(self.snapshot(), choices, runtime))


def forgotten(model: Model, found: Found) -> Replayed:
    return Replayed(model, found.rows, list(found.names))


def _labels(model: Model, table: Table) -> list[Any]:
    return model.classes.stated(table.targets(model.settings.target), table.source)


def _reading_choices(model: Model, choices: Choices) -> Choices:
    """Those of another model's choices that say how this one's columns are spelt in the input."""
    known = set(map(fold, model.encoder.kinds))
    types = {name: kind for name, kind in choices.get("types", {}).items() if fold(name) in known}
    return {name: value for name, value in (("types", types), ("decimal", choices.get("decimal"))) if value}


def _whole(model: Model, fixes: Data) -> Table:
    if not isinstance(fixes, Source):
        return next(tables_of(model, fixes))
    return configured(replace(fixes, wanted=["id", model.settings.id or "id", "given"]), model).whole()

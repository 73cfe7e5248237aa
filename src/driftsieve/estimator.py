"""The scikit-learn face of driftsieve."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, warn
from driftsieve.core.labels import warn_of_odd_target
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.cells import Marks
from driftsieve.data.frames import as_table, labels_of, with_extras
from driftsieve.data.table import Table, as_labels
from driftsieve.data.typed import column_name
from driftsieve.export.model import write_onnx
from driftsieve.model import classes as class_changes
from driftsieve.model.checking import check_tables, watched_probabilities
from driftsieve.model.deciding import Wishes
from driftsieve.model.feeding import row_ids
from driftsieve.model.late import with_plain_names
from driftsieve.model.model import Model
from driftsieve.model.reviewed import Reviewed
from driftsieve.model.settings import Runtime, Settings
from driftsieve.model.update import Update
from driftsieve.noise.estimate import LabelNoise
from driftsieve.review.audit import Audit, as_frame, queued_suspects
from driftsieve.review.correction import correct, correcting
from driftsieve.review.fixes import apply_fixes
from driftsieve.service import MemoryService
from driftsieve.store.folder import ModelFolder


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that learns batch by batch from labels that are partly wrong, while the data drift.

    Parameters
    ----------
    method : the method's name; `driftsieve methods` lists them.
    buffer_size : the most rows that the method stores. None leaves it to the method.
    batch_size : the rows of a timestep; larger inputs are cut. None means 1,000, or the whole input for a task method.
    options : the method's other options, as `driftsieve methods NAME` lists them.
    column_types : types to use instead of the inferred ones, such as `{"zip": "category"}`.
    decimal : the decimal mark, `.` or `,`, of strings such as `1,234`. None goes by the first rows that are learnt.
    encoder : a timm, Hugging Face or sentence-transformers model, or a local folder, for images or texts.
    image_size : the side that images are stretched to. None goes by the encoder and the first images.
    network : a `torch.nn.Module` for a neural method to train, from encoded rows, RGB in [0, 1] or token ids to
        features. A linear head is added. The module itself is left as it is.
    class_weight : `balanced`, or a weight by class, to scale the probabilities by. It favours rare classes.
    gate : whether a batch that looks broken raises `HeldBackError` instead of being learnt.
    time : the column that says when each row is from. It puts each input in order, and dates events and charts.
    bad_cells : `gap` reads a cell that its column cannot read as an empty one, with a warning. `refuse` raises.
    track_rows : the most rows that `decide` keeps for late labels. None means 200,000, or fewer if they are wide.
    review_pool : how many of the latest rows are kept, with their cells, for `review`. None means 5,000.
    keep_commits : how many commits `save` leaves in a folder. None means 20.
    device : `cpu`, `cuda`, `cuda:N` or `auto`.
    random_state : the seed. None is 0, so that a run can always be repeated.

    Attributes
    ----------
    classes_ : the labels so far, sorted. They order the columns of `predict_proba`.
    noise_matrix_ : entry [k, j] is the estimated chance that class k is given label j.
    drift_events_ : the changes that were noticed, each with its `step`, `kind`, `columns` and `message`.
    noise_rate_ : the estimated share of recent labels that are wrong.
    """

    _service: MemoryService

    def __init__(
        self,
        method: str = "sieve",
        *,
        buffer_size: int | None = None,
        batch_size: int | None = None,
        options: Mapping[str, Any] | None = None,
        column_types: Mapping[str, str] | None = None,
        decimal: str | None = None,
        encoder: str | None = None,
        image_size: int | None = None,
        network: Any = None,
        class_weight: str | Mapping[Any, float] | None = None,
        gate: bool = False,
        time: str | None = None,
        bad_cells: str = "refuse",
        track_rows: int | None = None,
        review_pool: int | None = None,
        keep_commits: int | None = None,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.options = options
        self.column_types = column_types
        self.decimal = decimal
        self.encoder = encoder
        self.image_size = image_size
        self.network = network
        self.class_weight = class_weight
        self.gate = gate
        self.time = time
        self.bad_cells = bad_cells
        self.track_rows = track_rows
        self.review_pool = review_pool
        self.keep_commits = keep_commits
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_service" in vars(self) and self._service.has_model

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the state of a model folder, with its format, so that later releases can open it."""
        state = {name: value for name, value in vars(self).items() if name != "_service"}
        return state | ({"_stored": self._service.versioned_state()} if self.__sklearn_is_fitted__() else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(StreamClassifier().get_params() | state)  # a later release may have more parameters
        if stored := self.__dict__.pop("_stored", None):
            self._service = MemoryService.restore(stored)

    def _choices(self) -> dict[str, Any]:
        """The parameters, as settings."""
        options = dict(self.options or {}) | ({} if self.buffer_size is None else {"buffer_size": self.buffer_size})
        weights = self.class_weight or "none"
        choices = {
            "method": self.method,
            "options": options,
            "batch_size": self.batch_size,
            "types": {column_name(name): kind for name, kind in (self.column_types or {}).items()},
            "image_size": self.image_size,
            "gate": self.gate,
            "time": None if self.time is None else column_name(self.time),
            "track_rows": self.track_rows,
            "review_pool": self.review_pool,
            "keep_commits": self.keep_commits,
            "class_weight": {str(key): weights[key] for key in weights} if isinstance(weights, Mapping) else weights,
        }
        seed = {} if isinstance(self.random_state, np.random.RandomState) else {"seed": self.random_state or 0}
        optional = {"encoder": self.encoder, "decimal": self.decimal}
        return choices | seed | {name: value for name, value in optional.items() if value is not None}

    def _table(self, X: Any) -> Table:
        table = as_table(X)
        return replace(table, marks=Marks(stated=self.decimal)) if self.decimal else table

    def _runtime(self) -> Runtime:
        return Runtime.parse({"device": self.device, "network": self.network}, type(self).__name__)

    def _new_model(self) -> Model:
        state = self.random_state
        drawn = {"seed": state.randint(2**31)} if isinstance(state, np.random.RandomState) else {}
        return Model(Settings.parse(self._choices() | drawn, type(self).__name__), self._runtime())

    @contextmanager
    def _updating(self, afresh: bool = False) -> Iterator[Update]:
        """A copy of the model that follows the parameters as they are now, or a new model."""
        service: MemoryService = self.__dict__.setdefault("_service", MemoryService())  # atomic among threads
        with service.learning(self._new_model, afresh, bad_cells=self.bad_cells) as update:
            if (model := update.model).is_fitted:
                model.update_settings(self._choices(), type(self).__name__)
                model.move(self._runtime())
            yield update

    def set_params(self, **params: Any) -> Self:
        """On a fitted model a parameter takes effect at once, or a warning says that it needs a new `fit`."""
        super().set_params(**params)
        if params and self.__sklearn_is_fitted__():
            try:
                with self._updating():
                    pass
            except InputError as error:
                warn(f"{error} The fitted model is unchanged, and cannot learn more with these parameters.")
        return self

    @property
    def learner_(self) -> Model:
        """A read-only snapshot of the model."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._service.snapshot()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, ids: Sequence[Any] | None = None, sources: Any = None
    ) -> Self:
        """Forget everything, then learn the rows in their order."""
        return self._learn(X, y, {"weight": sample_weight, "source": sources}, ids=ids, afresh=True)

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        ids: Sequence[Any] | None = None,
        sample_weight: Any = None,
        sources: Any = None,
        force: bool = False,
    ) -> Self:
        """Learn more rows. Rows whose label is None or NaN are passed over.

        Classes need not be declared; any in `classes` join `classes_` at once. A row whose id and content were both
        learnt recently is not learnt again, but a new label replaces its old one. `force` learns it again, and opens
        the gate. `sources` name who gave each label: then all labels under one id are votes. A row of `sample_weight` 2
        counts as two rows.

        With X None, the rows are those that `decide` has tracked under these `ids`.
        """
        return self._learn(X, y, {"weight": sample_weight, "source": sources}, classes, ids, force)

    def _learn(
        self,
        X: Any,
        y: Any,
        extras: Mapping[str, Any],
        classes: Any = None,
        ids: Any = None,
        force: bool = False,
        afresh: bool = False,
    ) -> Self:
        with self._updating(afresh) as update:
            model = update.model
            is_late = X is None and ids is not None and model.is_fitted
            table = with_plain_names(model, Table({}, np.arange(len(ids))) if is_late else self._table(X))
            table, labels = with_extras(table, **extras), labels_of(y, len(table))
            if not model.is_fitted and all(label is None for label in labels):
                raise InputError("Found 0 sample(s) with a label, while a minimum of 1 is required.")
            if not model.is_fitted:
                warn_of_odd_target(labels, "y")
            update.add_table(table, labels, _ids(model, table, ids), force)
            if not model.is_fitted:
                raise InputError(
                    "Every row is empty, or has a weight of zero or a broken image, so there is nothing to learn."
                )
            if classes is not None:
                model.declare(as_labels(list(classes)))
            if model.settings.target is None and isinstance(name := getattr(y, "name", None), str) and name:
                model.adopt_target(name)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The chance of each true class, in the order of `classes_`."""
        return self._probabilities(self.learner_, X)

    def predict(self, X: Any) -> Array:
        model = self.learner_  # one snapshot, since another thread may add a class meanwhile
        return _classes(model)[self._probabilities(model, X).argmax(1)]

    def _probabilities(self, model: Model, X: Any) -> Array:
        bad_cells = BadCells.asked(self.bad_cells)
        scores = watched_probabilities(model, replace(self._table(X), bad_cells=bad_cells))
        if bad_cells:
            bad_cells.warn()
        return scores[:, model.classes.sorted_order()]

    def check(self, X: Any) -> dict[str, Any]:
        """What `driftsieve check --json` prints: how these rows differ from recent ones, and the accuracy to expect."""
        return dict(check_tables(self.learner_, [self._table(X)]))

    def decide(
        self,
        X: Any,
        *,
        ids: Sequence[Any] | None = None,
        threshold: Mapping[Any, float] | None = None,
        min_confidence: float = 0.0,
        proba: bool = False,
        explain: bool = False,
        keep: str | Sequence[str] = (),
        track: bool = False,
    ) -> Any:
        """What `driftsieve predict` writes with the flags of these names, as a frame like that of `audit`.

        `track` keeps the rows by their ids, so that `partial_fit(None, y, ids=ids)` can learn their labels later.
        """
        check_is_fitted(self)
        wishes = {
            "threshold": {str(label): least for label, least in (threshold or {}).items()},
            "keep": list(map(column_name, [keep] if isinstance(keep, str) else keep)),
            "min_confidence": min_confidence, "proba": proba, "explain": explain, "track": track,
            "bad_cells": self.bad_cells,
        }  # fmt: skip
        with self._service.deciding(Wishes.parse(wishes, "decide")) as decider:
            model, table = decider.model, self._table(X)
            own_ids = _ids(model, table, ids)
            names = own_ids if ids is None else as_labels(list(ids))
            columns = decider.columns(table, names, model.classes.as_array().tolist())
            return _frame(X, dict(zip(decider.header, columns, strict=True)))

    def explain(self, X: Any) -> Any:
        """Each row's prediction, and the three columns that most moved it: `column_1`, `value_1`, `effect_1`, ...

        An effect is the chance of the predicted class, less its mean with other recent values in that cell.
        """
        return self.decide(X, explain=True)

    def audit(self, X: Any, y: Any, *, ids: Sequence[Any] | None = None) -> Any:
        """A frame of id, given, suggested, score and flagged, most suspect first. The model is not changed.

        It is a polars frame if X is one or pandas is not installed, and otherwise a pandas frame. Without `ids`,
        a row's id is its number. Each row of a pandas frame or series keeps its index.
        """
        model, table = self.learner_, self._table(X)
        judge, own_ids = Audit(model), _ids(model, table, ids)
        judge.add(
            table, labels_of(y, len(table)), list(ids) if ids is not None else own_ids or range(len(table)), own_ids
        )
        frame = _frame(X, judge.columns())
        if type(X).__module__.startswith("pandas"):
            frame.index = X.index[judge.rows[judge.order]]
        return frame

    def review(self, n: int = 200, *, random_state: int | None = None) -> Any:
        """Draw the `n` rows most worth a person's time, as a frame. Fill its column `reviewed` for `correct`.

        It is a pandas frame if pandas is installed, and otherwise a polars one. No row is drawn twice. The draw
        follows the model's seed, unless `random_state` gives another.
        """
        check_is_fitted(self)
        return _frame(None, self._service.review(n, random_state))

    def correct(self, X: Any, y: Any = None, *, ids: Sequence[Any] | None = None) -> Self:
        """Take back a sheet from `review`, or replace the labels of the rows X by the reviewed ones in `y`.

        Reviewed labels are trusted, and teach how the others are wrong. Unknown rows are added.
        """
        check_is_fitted(self)
        with self._updating() as update:
            model = update.model
            if y is None:
                apply_fixes(model, replace(self._table(X), bad_cells=update.bad_cells), None, None)
            else:
                table = replace(self._table(X), bad_cells=update.bad_cells)
                with correcting(model) as outcome:
                    correct(model, table, labels_of(y, len(table)), _ids(model, table, ids), outcome)
        return self

    def rename_class(self, old: Any, new: Any) -> Self:
        """If a class is already called `new`, the two are merged. The old name follows in later rows."""
        return self._change_classes(class_changes.rename_classes, [(old, new)])

    def retire_class(self, name: Any) -> Self:
        """It is never predicted again, and later rows with this label are passed over."""
        return self._change_classes(class_changes.retire_class, name)

    def add_class(self, name: Any) -> Self:
        """Add a class that has no rows yet, or bring a retired name back."""
        return self._change_classes(class_changes.add_class, name)

    def _change_classes(self, change: Callable[[Model, Any], None], argument: Any) -> Self:
        check_is_fitted(self)
        with self._updating() as update:
            change(update.model, argument)
        return self

    def status(self) -> dict[str, Any]:
        """What `driftsieve status --json` prints: noise, clean accuracy, recall, drift events and their history."""
        check_is_fitted(self)
        return self._service.status()

    def suspects(self) -> list[dict[str, Any]]:
        """The most suspect of the rows learnt lately."""
        return queued_suspects(self.learner_)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page of `driftsieve report`."""
        from driftsieve.report.page import write_report

        write_report(self.learner_, Path(path), type(self).__name__)

    def export(self, path: str | os.PathLike[str], *, with_rows: bool = False) -> None:
        """Write an ONNX file. `sieve` on a table gives the same probabilities only `with_rows` that it has stored."""
        for remark in write_onnx(self.learner_, Path(path), with_rows):
            warn(remark)

    @property
    def drift_events_(self) -> list[dict[str, Any]]:
        return [dict(event) for event in self.learner_.events]

    @property
    def classes_(self) -> Array:
        return _classes(self.learner_)

    @property
    def noise_matrix_(self) -> Array:
        model = self.learner_
        order = model.classes.sorted_order()
        return _noise(model).transition[np.ix_(order, order)]

    @property
    def noise_rate_(self) -> float:
        return _noise(self.learner_).rate

    @property
    def n_features_in_(self) -> int:
        return self.learner_.encoder.n_inputs

    @property
    def feature_names_in_(self) -> Array:
        names = list(self.learner_.encoder.kinds)
        if names == [f"x{index}" for index in range(len(names))] or len(names) != self.n_features_in_:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(names, dtype=object)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model as a new commit of a folder that the command line can use too.

        If the folder has changed since this model was loaded from it or saved to it, that is refused unless `force`.
        """
        check_is_fitted(self)
        self._service.save(path, force)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, network: Any = None, device: str = "cpu") -> Self:
        """Open a model folder. One that was trained on your own `network` needs a module of the same build."""
        service = MemoryService.load(path, Runtime.parse({"device": device, "network": network}, cls.__name__))
        settings = service.snapshot().settings
        model = cls(
            settings.method,
            batch_size=settings.batch_size,
            options=dict(settings.options),
            column_types=dict(settings.types),
            decimal=settings.decimal,
            encoder=settings.encoder,
            image_size=settings.image_size,
            network=network,
            class_weight=None if settings.class_weight == "none" else settings.class_weight,
            gate=settings.gate,
            time=settings.time,
            track_rows=settings.track_rows,
            review_pool=settings.review_pool,
            keep_commits=settings.keep_commits,
            device=device,
            random_state=settings.seed,
        )
        model._service = service
        return model

    @classmethod
    def rollback(cls, path: str | os.PathLike[str], to: int | None = None, **load: Any) -> Self:
        """Undo a folder's last change, or go back to the commit `to`, and open the model as `load` does."""
        ModelFolder(path).roll_back(to)
        return cls.load(path, **load)


def _classes(model: Model) -> Array:
    return model.classes.as_array()[model.classes.sorted_order()]


def _noise(model: Model) -> LabelNoise:
    return Reviewed(model.monitor).noise() or model.noise()


def _frame(X: Any, columns: dict[str, list[Any]]) -> Any:
    if type(X).__module__.startswith("polars") or not find_spec("pandas"):
        return as_frame(columns)
    return import_module("pandas").DataFrame(columns)


def _ids(model: Model, table: Table, ids: Sequence[Any] | None) -> list[str] | None:
    if ids is None:
        return row_ids(model, table)
    if len(ids) != len(table):
        raise InputError(f"There are {len(table)} rows but {len(ids)} ids.")
    return ["" if name is None else str(name) for name in as_labels(list(ids))]

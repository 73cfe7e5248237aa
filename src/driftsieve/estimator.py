"""The scikit-learn interface of driftsieve."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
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
from driftsieve.data.frames import as_polars, as_table, labels_of, with_extras
from driftsieve.data.output import EXPORT, REPORT, Output
from driftsieve.data.table import Table
from driftsieve.data.typed import column_name
from driftsieve.data.values import as_ids, as_labels
from driftsieve.export.model import write_onnx
from driftsieve.model import classes as class_changes
from driftsieve.model.checking import check_tables, watched_probabilities
from driftsieve.model.deciding import Wishes
from driftsieve.model.feeding import row_ids
from driftsieve.model.late import with_plain_names
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime, Settings
from driftsieve.model.update import Update
from driftsieve.noise.estimate import LabelNoise
from driftsieve.review.audit import Audit, queued_suspects
from driftsieve.review.correction import correct, correcting
from driftsieve.review.fixes import apply_fixes
from driftsieve.service import MemoryService
from driftsieve.store.folder import ModelFolder


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that learns batch by batch from labels that are partly wrong, while the data drift.

    Parameters
    ----------
    method
        The method's name. `driftsieve methods` lists them.
    buffer_size
        The most rows that the method stores. None leaves it to the method.
    batch_size
        The rows that are learnt in one step; larger inputs are cut. None means 1,000, or the whole input for a method
        that learns tasks, such as `aer`.
    options
        The method's other options, as `driftsieve methods NAME` lists them.
    column_types
        Types to use instead of the inferred ones, such as `{"zip": "category"}`.
    decimal
        The decimal mark, `.` or `,`, of strings such as `1,234`. None goes by the first rows that are learnt.
    encoder
        A timm, Hugging Face or sentence-transformers model, or a local folder, for images or texts.
    image_size
        The side that images are stretched to. None goes by the encoder and the first images.
    network
        A `torch.nn.Module` for a neural method to train, from encoded rows, RGB in [0, 1] or token ids to features.
        The method trains a copy, to which it adds a linear head.
    class_weight
        `"balanced"`, or a weight by class, to scale the probabilities by. Use it to favour rare classes. A key that is
        no class gets a warning.
    gate
        Whether a batch that looks broken raises `HeldBackError` instead of being learnt.
    time
        The column that says when each row is from. It puts each input in order, and dates events and charts.
    bad_cells
        What to do, in learning and predicting, with a cell that does not fit its column's type. `"refuse"` raises
        `InputError`, and `"gap"` reads it as empty, with a warning.
    track_rows
        The most rows that `decide` keeps for late labels. None means 200,000, or fewer if they are wide.
    review_pool
        How many of the latest rows are kept, with their cells, for `review`. None means 5,000.
    keep_commits
        How many commits `save` leaves in a folder. None means 20.
    device
        Where networks run: `cpu`, `cuda`, `cuda:N` or `auto`.
    random_state
        The seed. None is 0, so that a run can always be repeated.

    Examples
    --------
    Learn handwritten digits in batches, with every fifth label drawn at random. The model is then right more often
    than its labels are, and its estimate of the share of wrong ones is close to the true 18%.

    >>> import numpy as np
    >>> from sklearn.datasets import load_digits
    >>> X, truth = load_digits(return_X_y=True)
    >>> y = truth.copy()
    >>> y[::5] = np.random.default_rng(0).integers(10, size=360)
    >>> model = StreamClassifier()
    >>> for start in range(0, 1500, 300):
    ...     model = model.partial_fit(X[start : start + 300], y[start : start + 300])
    >>> model.score(X[1500:], truth[1500:]) > 0.85
    True
    >>> 0.14 < model.noise_rate_ < 0.22
    True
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
        """Change parameters. On a fitted model they take effect at once.

        One that shaped what was learnt, such as `method`, cannot. Then there is a warning, and the model learns no more
        until the parameter is set back or `fit` is called.
        """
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
        """A read-only snapshot of the internal model."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._service.snapshot()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, ids: Sequence[Any] | None = None, sources: Any = None
    ) -> Self:
        """Forget everything, then learn the rows in their order. The arguments are those of `partial_fit`."""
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
        """Learn more rows.

        Parameters
        ----------
        X
            The rows. None means the rows that `decide` has tracked under these `ids`.
        y
            A label for each row. Rows whose label is None or NaN are skipped.
        classes
            Classes to add to `classes_` at once. It is optional, since new labels become classes as they appear.
        ids
            An id for each row. A row whose id and content were both learnt recently is not learnt again, but a new
            label replaces its old one.
        sample_weight
            A weight for each row, or one for all. A row of weight 2 counts as two rows.
        sources
            Who gave each label, or one name for all. With sources, the labels under one id are votes on that row.
        force
            Learn rows that were learnt before, or that the gate would hold back.

        Examples
        --------
        >>> model = StreamClassifier().partial_fit([{"kg": 4}, {"kg": 30}], ["cat", "dog"])
        >>> model.partial_fit([{"kg": 500}], ["horse"]).classes_.tolist()
        ['cat', 'dog', 'horse']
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
        """The probability of each true class, with a row for each row of X and columns in the order of `classes_`."""
        return self._probabilities(self.learner_, X)

    def predict(self, X: Any) -> Array:
        """The likeliest true class of each row. It warns if the rows look grossly unlike those learnt lately.

        Examples
        --------
        >>> pets = [{"kg": kg} for kg in (3, 30, 5, 22, 4, 41, 6, 27)]
        >>> model = StreamClassifier().fit(pets, ["cat", "dog"] * 4)
        >>> model.predict([{"kg": 4.5}, {"kg": 35}]).tolist()
        ['cat', 'dog']
        """
        model = self.learner_  # one snapshot, since another thread may add a class meanwhile
        return _classes(model)[self._probabilities(model, X).argmax(1)]

    def _probabilities(self, model: Model, X: Any) -> Array:
        bad_cells = BadCells.asked(self.bad_cells)
        scores = watched_probabilities(model, replace(self._table(X), bad_cells=bad_cells))
        if bad_cells:
            bad_cells.warn()
        return scores[:, model.classes.sorted_order()]

    def check(self, X: Any) -> dict[str, Any]:
        """Compare unlabelled rows with those learnt lately. Returns what `driftsieve check --json` prints.

        Examples
        --------
        >>> import numpy as np
        >>> prices = np.random.default_rng(0).normal(30, 5, 400)
        >>> model = StreamClassifier().fit({"price": prices}, prices > 30)
        >>> model.check({"price": prices})["alerts"]
        []
        >>> alert = model.check({"price": 100 * prices})["alerts"][0]
        >>> alert["column"], alert["kind"]
        ('price', 'scale')
        """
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
        """A frame of `id`, `prediction` and `confidence`, as `driftsieve predict` writes it.

        It is a polars frame if X is one or pandas is not installed, and otherwise a pandas frame.

        Parameters
        ----------
        X
            The rows.
        ids
            An id for each row. By default it is the model's id column, or else the row's number.
        threshold
            By class, the probability from which that class is predicted.
        min_confidence
            A prediction that is less sure than this is left empty.
        proba
            Add the column `p_<class>` for each class.
        explain
            Add the columns that `explain` describes.
        keep
            Columns of X to pass through.
        track
            Keep the rows by their ids, so that `partial_fit(None, y, ids=ids)` can learn their labels later.

        Examples
        --------
        >>> pets = [{"kg": kg} for kg in (3, 30, 5, 22, 4, 41, 6, 27)]
        >>> model = StreamClassifier().fit(pets, ["cat", "dog"] * 4)
        >>> list(model.decide([{"kg": 35}], ids=["A17"], track=True)["prediction"])
        ['dog']
        >>> model.partial_fit(None, ["dog"], ids=["A17"]).status()["rows"]
        9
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

        An effect is how much the probability of the predicted class falls, on average, when that cell is replaced by
        other recent values of its column.

        Examples
        --------
        >>> orders = [{"amount": amount, "city": city} for amount in range(100) for city in ("Oslo", "Lyon")]
        >>> model = StreamClassifier().fit(orders, [order["amount"] > 60 for order in orders])
        >>> list(model.explain([{"amount": 90, "city": "Oslo"}])["column_1"])
        ['amount']
        """
        return self.decide(X, explain=True)

    def audit(self, X: Any, y: Any, *, ids: Sequence[Any] | None = None) -> Any:
        """Rank labelled rows by the chance that their label is wrong. The model is not changed.

        The frame has `id`, `given`, `suggested`, `score` and `flagged`, most suspect first. It is a polars frame if X
        is one or pandas is not installed, and otherwise a pandas frame. Without `ids`, a row's id is its number. Each
        row of a pandas frame or series keeps its index.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> y[3] = 2  # it shows a zero
        >>> suspects = StreamClassifier().fit(X, y).audit(X, y)
        >>> [list(suspects[column])[0] for column in ("id", "given", "suggested")]
        [3, 2, 0]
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

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> X, truth = load_digits(n_class=3, return_X_y=True)
        >>> model = StreamClassifier().fit(X, truth)
        >>> sheet = model.review(30)
        >>> sheet["reviewed"] = truth[sheet["id"].astype(int)]  # a person's work
        >>> model.correct(sheet).status()["reviewed_rows"]
        30
        """
        check_is_fitted(self)
        return _frame(None, self._service.review(n, random_state))

    def correct(self, X: Any, y: Any = None, *, ids: Sequence[Any] | None = None) -> Self:
        """Take back a sheet from `review`, or replace the labels of the rows X by the reviewed ones in `y`.

        Reviewed labels are trusted, and the model learns from them how the other labels go wrong. Rows that it does
        not know are added.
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
        """Rename a class, or merge it into `new` if that is a class already. Later rows may still use the old name.

        Examples
        --------
        >>> model = StreamClassifier().fit([{"kg": 4}, {"kg": 1}, {"kg": 30}], ["cat", "kitten", "dog"])
        >>> model.rename_class("kitten", "cat").classes_.tolist()
        ['cat', 'dog']
        """
        return self._change_classes(class_changes.rename_classes, [(old, new)])

    def retire_class(self, name: Any) -> Self:
        """Drop a class. It is never predicted again, and later rows with this label are skipped."""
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
        """Up to 100 of the rows learnt lately whose labels are likeliest to be wrong, most suspect first."""
        return queued_suspects(self.learner_)

    def report(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the HTML page of `driftsieve report`. Only `overwrite` lets it replace a file that is no report."""
        from driftsieve.report.page import write_report

        write_report(self.learner_, Output.checked(path, REPORT, overwrite=overwrite), type(self).__name__)

    def export(self, path: str | os.PathLike[str], *, with_rows: bool = False, overwrite: bool = False) -> None:
        """Write an ONNX file, which includes the table's preprocessing.

        The file gives the model's own probabilities. A model that needs its stored training rows for that is refused
        without `with_rows`, which puts them in the file. Only `overwrite` lets it replace a file that is no export.
        """
        for remark in write_onnx(self.learner_, Output.checked(path, EXPORT, overwrite=overwrite), with_rows):
            warn(remark)

    @property
    def drift_events_(self) -> list[dict[str, Any]]:
        """The changes that were noticed, each with its `step`, `kind`, `columns` and `message`."""
        return [dict(event) for event in self.learner_.events]

    @property
    def classes_(self) -> Array:
        """The labels so far, sorted. They order the columns of `predict_proba`."""
        return _classes(self.learner_)

    @property
    def noise_matrix_(self) -> Array:
        """Entry `[k, j]` is the estimated chance that a row of class k is given label j."""
        model = self.learner_
        order = model.classes.sorted_order()
        return _noise(model).transition[np.ix_(order, order)]

    @property
    def noise_rate_(self) -> float:
        """The estimated share of recent labels that are wrong."""
        return _noise(self.learner_).rate

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return self.learner_.encoder.n_inputs

    @property
    def feature_names_in_(self) -> Array:
        """The names of the input columns, if they had any."""
        names = list(self.learner_.encoder.kinds)
        if names == [f"x{index}" for index in range(len(names))] or len(names) != self.n_features_in_:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(names, dtype=object)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model as a new commit of a folder that the command line can use too.

        If the folder has changed since this model was loaded from it or saved to it, that is refused unless `force`.

        Examples
        --------
        >>> StreamClassifier().fit([{"kg": 4}, {"kg": 30}], ["cat", "dog"]).save("pets")
        >>> StreamClassifier.load("pets").partial_fit([{"kg": 500}], ["horse"]).save("pets")
        >>> StreamClassifier.rollback("pets").classes_.tolist()
        ['cat', 'dog']
        """
        check_is_fitted(self)
        self._service.save(path, force)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, network: Any = None, device: str = "cpu") -> Self:
        """Open a model folder.

        A folder holds a network's weights, never its code. If the model was trained on your own `network`, pass a
        module of the same architecture.
        """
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
    return model.assessment.noise


def _frame(X: Any, columns: dict[str, list[Any]]) -> Any:
    if type(X).__module__.startswith("polars") or not find_spec("pandas"):
        return as_polars(columns)
    return import_module("pandas").DataFrame(columns)


def _ids(model: Model, table: Table, ids: Sequence[Any] | None) -> list[str] | None:
    if ids is None:
        return row_ids(model, table)
    if len(ids) != len(table):
        raise InputError(f"There are {len(table)} rows but {len(ids)} ids.")
    return as_ids(as_labels(list(ids)))

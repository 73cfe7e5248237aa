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

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, warn
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.cells import Marks
from driftsieve.data.frames import as_polars, as_table, labels_of, with_extras
from driftsieve.data.output import EXPORT, EXPORT_WITH_ROWS, REPORT, Output
from driftsieve.data.table import Table
from driftsieve.data.typed import column_name
from driftsieve.data.values import as_ids, as_labels
from driftsieve.export.model import write_onnx
from driftsieve.history import listing
from driftsieve.model.checking import watched_probabilities
from driftsieve.model.deciding import Wishes
from driftsieve.model.feeding import row_ids
from driftsieve.model.model import Model
from driftsieve.model.selection import Selection
from driftsieve.model.settings import Runtime, Settings
from driftsieve.review.audit import queued_suspects
from driftsieve.service import MemoryService
from driftsieve.service.base import Learning
from driftsieve.store.folder import ModelFolder

_SETTING_NAMES = {"column_types": "types", "random_state": "seed"}
"""Any other parameter that is a setting has the setting's name."""
_KEPT_IF_NONE = ("encoder", "decimal", "ignore")


class _ParameterAndMethod:
    """For `history`: assigning to it sets the parameter, which `get_params` gives, and reading it gives the method."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, instance: Any, owner: type) -> Callable[..., Any]:
        return self.method.__get__(instance, owner)

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.method.__name__] = value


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
        Types to use instead of the inferred ones, such as `{"zip": "category"}`. On a fitted model they add or retype
        columns.
    ignore
        Columns to leave out. On a fitted model they are dropped.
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
    threshold
        By class, when to predict it: from a probability on, or so as to meet `"precision:P"`, `"recall:R"`,
        `"share:S"` or `"f1"`. A goal is solved again as the model learns.
    incumbent
        The column with the labels that your present system predicts, or by class the columns with its probabilities.
        The model starts from them. An empty cell is no opinion.
    gate
        What becomes of a batch that looks broken. By default it is held, with a warning, until later batches confirm
        it. True raises `HeldBackError`, and False learns it.
    time
        The column that says when each row is from. It puts each input in order, and dates events and charts.
    bad_cells
        What to do, in learning and predicting, with a cell that does not fit its column's type. `"refuse"` raises
        `InputError`, and `"gap"` reads it as empty, with a warning.
    track_rows
        The most rows that `decide` keeps for late labels. None means 200,000, or fewer if they are wide.
    history
        The most rows that are kept, with their cells, for `forget`, `rebuild` and `review`. None means 200,000, or
        fewer if they are wide, and none if `review_pool` is 0.
    review_pool
        How many of the latest rows `review` draws from. None means 5,000.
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
        ignore: Sequence[str] | None = None,
        decimal: str | None = None,
        encoder: str | None = None,
        image_size: int | None = None,
        network: Any = None,
        class_weight: str | Mapping[Any, float] | None = None,
        threshold: Mapping[Any, float | str] | None = None,
        incumbent: str | Mapping[Any, str] | None = None,
        gate: bool | None = None,
        time: str | None = None,
        bad_cells: str = "refuse",
        track_rows: int | None = None,
        history: int | None = None,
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
        self.ignore = ignore
        self.decimal = decimal
        self.encoder = encoder
        self.image_size = image_size
        self.network = network
        self.class_weight = class_weight
        self.threshold = threshold
        self.incumbent = incumbent
        self.gate = gate
        self.time = time
        self.bad_cells = bad_cells
        self.track_rows = track_rows
        self.history = history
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
            self.gate = self.gate or self.learner_.settings.gate  # a migration may have changed it

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. `history` is among them, although the attribute of that name is the method."""
        return super().get_params(deep) | {"history": vars(self)["history"]}

    def _choices(self, creating: bool = False) -> dict[str, Any]:
        """The parameters, as settings."""
        given = {_SETTING_NAMES.get(name, name): value for name, value in vars(self).items()}
        choices = {name: given[name] for name in Settings.model_fields if name in given}
        weights = self.class_weight or "none"
        choices |= {
            "threshold": _rules(self.threshold),
            "incumbent": _incumbent_columns(self.incumbent),
            "options": dict(self.options or {})
            | ({} if self.buffer_size is None else {"buffer_size": self.buffer_size}),
            "types": {column_name(name): kind for name, kind in (self.column_types or {}).items()},
            "ignore": _names(self.ignore) or None,
            "time": None if self.time is None else column_name(self.time),
            "class_weight": {str(key): weights[key] for key in weights} if isinstance(weights, Mapping) else weights,
        }
        seed = choices.pop("seed")
        if not isinstance(seed, np.random.RandomState):
            choices["seed"] = seed or 0
        elif creating:
            choices["seed"] = seed.randint(2**31)
        return {name: value for name, value in choices.items() if value is not None or name not in _KEPT_IF_NONE}

    def _take_settings(self, settings: Settings) -> Self:
        """Set the parameters to these settings."""
        values = settings.model_dump() | {"buffer_size": None}
        values |= {name: values[name] or None for name in ("ignore", "threshold", "incumbent")}
        values["class_weight"] = None if settings.class_weight == "none" else settings.class_weight
        for name in self.get_params(deep=False):
            if _SETTING_NAMES.get(name, name) in values:
                setattr(self, name, values[_SETTING_NAMES.get(name, name)])
        return self

    def _table(self, X: Any, ids: Sequence[Any] | None = None) -> Table:
        table = as_table(X) if X is not None or ids is None else Table({}, np.arange(len(ids)))
        if ids is not None and len(ids) != len(table):
            raise InputError(f"There are {len(table)} rows but {len(ids)} ids.")
        return replace(
            table,
            marks=Marks(stated=self.decimal) if self.decimal else table.marks,
            own_ids=None if ids is None else as_ids(as_labels(list(ids))),
        )

    @property
    def _fitted(self) -> MemoryService:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._service

    def _learn(self, data: list[Table], **call: Any) -> Self:
        """It follows the parameters as they are now."""
        name = type(self).__name__
        service: MemoryService = self.__dict__.setdefault("_service", MemoryService())  # atomic among threads
        choices = self._choices(creating=call.get("afresh") or not service.has_model)
        runtime = Runtime.parse({"device": self.device, "network": self.network}, name)
        service.learn(data, choices, Learning(bad_cells=self.bad_cells, owner=name, runtime=runtime, **call))
        return self

    def set_params(self, **params: Any) -> Self:
        """Change parameters. On a fitted model they take effect at once.

        One that shaped what was learnt, such as `method`, cannot. Then there is a warning, and the model learns no more
        until the parameter is set back or `fit` is called. `rebuild` changes such a parameter.
        """
        super().set_params(**params)
        if params and self.__sklearn_is_fitted__():
            try:
                self._learn([])
            except InputError as error:
                warn(f"{error} The fitted model is unchanged, and cannot learn more with these parameters.")
        return self

    @property
    def learner_(self) -> Model:
        """A read-only snapshot of the internal model."""
        return self._fitted.snapshot()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, ids: Sequence[Any] | None = None, sources: Any = None
    ) -> Self:
        """Forget everything, then learn the rows in their order. The arguments are those of `partial_fit`."""
        table = with_extras(self._labelled(X, y, ids), sample_weight, sources)
        return self._learn([table], afresh=True, target=_series_name(y))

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
            Learn rows that were learnt before, or that would be held.

        Examples
        --------
        >>> model = StreamClassifier().partial_fit([{"kg": 4}, {"kg": 30}], ["cat", "dog"])
        >>> model.partial_fit([{"kg": 500}], ["horse"]).classes_.tolist()
        ['cat', 'dog', 'horse']
        """
        table = with_extras(self._labelled(X, y, ids), sample_weight, sources)
        declared = [] if classes is None else [label for label in as_labels(list(classes)) if label is not None]
        return self._learn([table], classes=declared, force=force, target=_series_name(y))

    def _labelled(self, X: Any, y: Any, ids: Sequence[Any] | None) -> Table:
        table = self._table(X, ids=ids)
        return replace(table, own_labels=labels_of(y, len(table)))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each true class, with a row for each row of X and columns in the order of `classes_`."""
        model = self.learner_
        return self._probabilities(model, X)[:, model.classes.sorted_order()]

    def predict(self, X: Any) -> Array:
        """Each row's likeliest true class, or that which `threshold` gives. It warns if the rows look grossly unusual.

        Examples
        --------
        >>> pets = [{"kg": kg} for kg in (3, 30, 5, 22, 4, 41, 6, 27)]
        >>> model = StreamClassifier().fit(pets, ["cat", "dog"] * 4)
        >>> model.predict([{"kg": 4.5}, {"kg": 35}]).tolist()
        ['cat', 'dog']
        """
        model = self.learner_  # one snapshot, since another thread may add a class meanwhile
        return model.classes.as_array()[model.decisions(self._probabilities(model, X))]

    def _probabilities(self, model: Model, X: Any) -> Array:
        with self._lenient(self._table(X)) as table:
            return watched_probabilities(model, table)

    @contextmanager
    def _lenient(self, table: Table) -> Iterator[Table]:
        """If bad cells are to be gaps, the table counts them, and a warning follows the block."""
        bad_cells = BadCells.asked(self.bad_cells)
        yield replace(table, bad_cells=bad_cells)
        if bad_cells:
            bad_cells.warn()

    def compare(
        self,
        X: Any,
        y: Any,
        *,
        against: "StreamClassifier | None" = None,
        incumbent: str | Mapping[Any, str] | None = None,
        threshold: Mapping[Any, float | str] | None = None,
    ) -> dict[str, Any]:
        """Judge the model on trusted labels, in time order. Returns what `driftsieve score --json` prints.

        Parameters
        ----------
        X, y
            Rows that the model has not learnt, and their true labels.
        against
            Another model to compare with. `difference` then has a 95% interval for each measure.
        incumbent
            Columns of X to compare with instead, as in the parameter `incumbent`, which is the default.
        threshold
            Rules for this call, in place of the parameter `threshold`.

        Examples
        --------
        >>> model = StreamClassifier().fit({"kg": range(0, 200, 2)}, [kg > 80 for kg in range(0, 200, 2)])
        >>> later = [{"kg": kg, "old": kg > 160} for kg in [n * 74 % 200 + 1 for n in range(100)]]
        >>> model.compare(later, [row["kg"] > 80 for row in later], incumbent="old")["comparison"]["outcome"]
        'ahead'
        """
        choices = {} if threshold is None else {"threshold": _rules(threshold)}
        rival = None if against is None else against._fitted
        with self._lenient(self._labelled(X, y, None)) as table:
            return dict(self._fitted.score(table, choices, rival, _incumbent_columns(incumbent)))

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
        return dict(self._fitted.check(self._table(X)))

    def decide(
        self,
        X: Any,
        *,
        ids: Sequence[Any] | None = None,
        threshold: Mapping[Any, float | str] | None = None,
        min_confidence: float = 0.0,
        proba: bool = False,
        explain: bool = False,
        keep: str | Sequence[str] = (),
        track: bool = False,
    ) -> Any:
        """A frame of `id`, `prediction` and `confidence`, as `driftsieve predict` writes it.

        It is a polars frame if X is one or pandas is not installed, and otherwise a pandas frame, with the index
        of X if that has one.

        Parameters
        ----------
        X
            The rows.
        ids
            An id for each row. By default it is the model's id column, or else the row's number.
        threshold
            Rules for this call, in place of the parameter `threshold`.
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
        wishes = {
            "threshold": _rules(threshold),
            "keep": _names(keep),
            "min_confidence": min_confidence,
            "proba": proba,
            "explain": explain,
            "track": track,
            "bad_cells": self.bad_cells,
        }
        with self._fitted.deciding(Wishes.parse(wishes, "decide")) as decider:
            table = self._table(X, ids)
            names = row_ids(decider.model, table) if ids is None else as_labels(list(ids))
            columns = decider.columns(table, names, decider.model.classes.as_array().tolist())
            return _frame(dict(zip(decider.header, columns, strict=True)), X, decider.written_rows)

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

    def audit(self, X: Any, y: Any, *, ids: Sequence[Any] | None = None, label: Any = None) -> Any:
        """Rank labelled rows by the chance that their label is wrong. The model is not changed.

        The frame has `id`, `given`, `suggested`, `score` and `flagged`, most suspect first. It is a polars frame if X
        is one or pandas is not installed, and otherwise a pandas frame. Without `ids`, a row's id is its number. Each
        row of a pandas frame or series keeps its index. With a `label`, rows are ranked by the chance that they lost
        that label, or were given it by mistake.

        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> y[3] = 2  # it shows a zero
        >>> suspects = StreamClassifier().fit(X, y).audit(X, y)
        >>> [list(suspects[column])[0] for column in ("id", "given", "suggested")]
        [3, 2, 0]
        """
        audit = self._fitted.audit(self._labelled(X, y, ids), label=label)
        rows = audit.rows[audit.order]
        columns = audit.columns()
        if ids is not None:  # in the types that they were given in
            given = list(ids)
            columns["id"] = [given[row] for row in rows.tolist()]
        return _frame(columns, X, rows)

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
        return _frame(self._fitted.review(n, random_state))

    def correct(self, X: Any, y: Any = None, *, ids: Sequence[Any] | None = None) -> Self:
        """Take back a sheet from `review`, or replace the labels of the rows X by the reviewed ones in `y`.

        Reviewed labels are trusted, and the model learns from them how the other labels go wrong. Rows that it does
        not know are added.
        """
        with self._lenient(self._table(X) if y is None else self._labelled(X, y, ids)) as table:
            self._fitted.correct(table)
        return self

    @_ParameterAndMethod
    def history(self) -> Any:
        """A frame with a row for each input that the history holds, as `driftsieve history --json` lists them."""
        inputs = listing.inputs(self.learner_.history)
        return _frame({name: [dict(own)[name] for own in inputs] for name in listing.Listed.__annotations__})

    def forget(
        self,
        *,
        ids: Any = (),
        where: Mapping[str, Any] | None = None,
        steps: Any = (),
        inputs: Any = (),
        files: Any = (),
    ) -> Self:
        """Make the model as if it had never been given the rows that any of these names. Each may be one or several.

        Parameters
        ----------
        ids
            The rows' ids.
        where
            A value, or a list of them, by column. A row must fit every column.
        steps
            Timesteps, which count from 1.
        inputs, files
            Numbers or names of inputs, as `history` lists them.

        Examples
        --------
        >>> model = StreamClassifier().fit([{"kg": 4}, {"kg": 30}], ["cat", "dog"])
        >>> model.partial_fit([{"kg": 500}], ["horse"]).forget(steps=[2]).classes_.tolist()
        ['cat', 'dog']
        >>> list(model.history()["state"])
        ['learnt', 'forgotten']
        """
        selection = Selection(
            files=as_ids(_several(files)),
            inputs=list(map(int, _several(inputs))),
            steps=list(map(int, _several(steps))),
            ids=as_ids(_several(ids)),
            where={column_name(name): as_ids(_several(values)) for name, values in (where or {}).items()},
        )
        self._fitted.forget(selection)
        return self

    def rebuild(self, method: str | None = None, **params: Any) -> Self:
        """A new estimator that has learnt the history afresh, with these parameters changed. This one stays as it is.

        A warning counts any rows that are too old to take part.

        Examples
        --------
        >>> model = StreamClassifier().fit([{"zip": 10115}, {"zip": 20095}], ["east", "north"])
        >>> model.rebuild(column_types={"zip": "category"}).status()["columns"]
        {'zip': 'category'}
        """
        params |= {} if method is None else {"method": method}
        new = type(self)(bad_cells=self.bad_cells, network=self.network, device=self.device).set_params(**params)
        named = {"options" if name == "buffer_size" else _SETTING_NAMES.get(name, name) for name in params}
        choices = {name: value for name, value in new._choices(creating=True).items() if name in named}
        runtime = Runtime.parse({"device": new.device, "network": new.network}, type(self).__name__)
        model, too_old, _ = self._fitted.rebuilt(choices, runtime)
        if too_old:
            warn(f"{too_old:,} rows that the model had learnt are older than its history, and take no part.")
        new._service = self._service.with_model(model)
        return new._take_settings(model.settings)

    def rename_class(self, old: Any, new: Any) -> Self:
        """Rename a class, or merge it into `new` if that is a class already. Later rows may still use the old name.

        Examples
        --------
        >>> model = StreamClassifier().fit([{"kg": 4}, {"kg": 1}, {"kg": 30}], ["cat", "kitten", "dog"])
        >>> model.rename_class("kitten", "cat").classes_.tolist()
        ['cat', 'dog']
        """
        self._fitted.change_classes(rename=[(old, new)])
        return self

    def retire_class(self, name: Any) -> Self:
        """Drop a class. It is never predicted again, and later rows with this label are skipped."""
        self._fitted.change_classes(retire=[name])
        return self

    def add_class(self, name: Any) -> Self:
        """Add a class that has no rows yet, or bring a retired name back."""
        self._fitted.change_classes(add=[name])
        return self

    def status(self) -> dict[str, Any]:
        """What `driftsieve status --json` prints: noise, clean accuracy, recall, drift events and their history."""
        return self._fitted.status()

    def suspects(self) -> list[dict[str, Any]]:
        """Up to 100 of the rows learnt lately whose labels are likeliest to be wrong, most suspect first."""
        return queued_suspects(self.learner_)

    def report(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the HTML page of `driftsieve report`. Only `overwrite` lets it replace a file that is no report."""
        from driftsieve.report.page import report_html

        out = Output.checked(path, REPORT, overwrite=overwrite)
        out.write_bytes(report_html(self.learner_, type(self).__name__))

    def export(self, path: str | os.PathLike[str], *, with_rows: bool = False, overwrite: bool = False) -> None:
        """Write an ONNX file, which includes the table's preprocessing.

        The file gives the model's own probabilities. A model that needs its stored training rows for that is refused
        without `with_rows`, which puts them in the file. Only `overwrite` lets it replace a file that is no export.
        """
        out = Output.checked(path, EXPORT_WITH_ROWS if with_rows else EXPORT, overwrite=overwrite)
        for remark in write_onnx(self.learner_, out, with_rows):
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
        return model.assessment.noise.transition[np.ix_(order, order)]

    @property
    def noise_rate_(self) -> float:
        """The estimated share of recent labels that are wrong."""
        return self.learner_.assessment.noise.rate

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
        self._fitted.save(path, force)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, network: Any = None, device: str = "cpu") -> Self:
        """Open a model folder, or with `"folder@7"` its commit 7.

        A folder holds a network's weights, never its code. If the model was trained on your own `network`, pass a
        module of the same architecture.
        """
        model = cls(network=network, device=device)
        model._service = MemoryService.load(path, Runtime.parse({"device": device, "network": network}, cls.__name__))
        return model._take_settings(model.learner_.settings)

    @classmethod
    def rollback(cls, path: str | os.PathLike[str], to: int | None = None, **load: Any) -> Self:
        """Undo a folder's last change, or go back to the commit `to`, and open the model as `load` does."""
        ModelFolder(path).roll_back(to)
        return cls.load(path, **load)


def _classes(model: Model) -> Array:
    return model.classes.as_array()[model.classes.sorted_order()]


def _rules(threshold: Mapping[Any, float | str] | None) -> dict[str, float | str]:
    return {str(label): rule for label, rule in (threshold or {}).items()}


def _incumbent_columns(incumbent: str | Mapping[Any, str] | None) -> dict[str, str]:
    columns = {"": incumbent} if isinstance(incumbent, str) else incumbent or {}
    return {str(label): column_name(name) for label, name in columns.items()}


def _several(values: Any) -> list[Any]:
    is_one = isinstance(values, str | bytes | os.PathLike) or not hasattr(values, "__iter__")
    return as_labels([values] if is_one else list(values))


def _names(names: str | Sequence[str] | None) -> list[str]:
    return list(map(column_name, [names] if isinstance(names, str) else () if names is None else names))


def _series_name(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) else None


def _frame(columns: dict[str, list[Any]], X: Any = None, rows: Array | None = None) -> Any:
    """In the library of X. Its lines are about these `rows` of X, and keep their index."""
    if type(X).__module__.startswith("polars") or not find_spec("pandas"):
        return as_polars(columns)
    pandas = import_module("pandas")
    return pandas.DataFrame(columns, X.index[rows] if isinstance(X, pandas.DataFrame | pandas.Series) else None)

"""The scikit-learn face of driftsieve."""

import os
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, warn
from driftsieve.data.frames import as_table
from driftsieve.data.table import Table, as_labels
from driftsieve.export.model import write_onnx
from driftsieve.feeding import row_names
from driftsieve.learner import Learner
from driftsieve.review.audit import Audit, as_frame, queued_suspects
from driftsieve.review.correction import Corrected, correct
from driftsieve.settings import Runtime, Settings
from driftsieve.store.folder import ModelFolder
from driftsieve.summary import summarise


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that learns batch by batch from labels that are partly wrong, while the data drift.

    Parameters
    ----------
    method : the method's name; `driftsieve methods` lists them.
    buffer_size : the most rows that the method stores. None leaves it to the method.
    batch_size : the rows of a timestep; larger inputs are cut. None means 1,000, or the whole input for a task method.
    options : the method's other options, as `driftsieve methods NAME` lists them.
    column_types : types to use instead of the inferred ones, such as `{"zip": "category"}`.
    encoder : a timm, Hugging Face or sentence-transformers model, or a local folder, for images or texts.
    image_size : the side that images are stretched to. None goes by the encoder and the first images.
    network : a `torch.nn.Module` for a neural method to train, from encoded rows, RGB in [0, 1] or token ids to
        features. A linear head is added. The module itself is left as it is.
    class_weight : `balanced`, or a weight by class, to scale the probabilities by. It favours rare classes.
    gate : whether a batch that looks broken raises `HeldBackError` instead of being learnt.
    device : `cpu`, `cuda`, `cuda:N` or `auto`.
    random_state : the seed. None is 0, so that a run can always be repeated.

    Attributes
    ----------
    classes_ : the labels so far, sorted. They order the columns of `predict_proba`.
    noise_matrix_ : entry [k, j] is the estimated chance that class k is given label j.
    drift_events_ : the changes that were noticed, each with its `step`, `kind`, `columns` and `message`.
    noise_rate_ : the estimated share of recent labels that are wrong.
    """

    def __init__(
        self,
        method: str = "sieve",
        *,
        buffer_size: int | None = None,
        batch_size: int | None = None,
        options: Mapping[str, Any] | None = None,
        column_types: Mapping[str, str] | None = None,
        encoder: str | None = None,
        image_size: int | None = None,
        network: Any = None,
        class_weight: str | Mapping[Any, float] | None = None,
        gate: bool = False,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.buffer_size = buffer_size
        self.batch_size = batch_size
        self.options = options
        self.column_types = column_types
        self.encoder = encoder
        self.image_size = image_size
        self.network = network
        self.class_weight = class_weight
        self.gate = gate
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _new_learner(self) -> Learner:
        state = self.random_state
        options = dict(self.options or {}) | ({} if self.buffer_size is None else {"buffer_size": self.buffer_size})
        settings = {
            "method": self.method,
            "options": options,
            "seed": state.randint(2**31) if isinstance(state, np.random.RandomState) else state or 0,
            "batch_size": self.batch_size,
            "types": dict(self.column_types or {}),
            "encoder": self.encoder,
            "image_size": self.image_size,
            "gate": self.gate,
            "class_weight": (
                {str(label): weight for label, weight in self.class_weight.items()}
                if isinstance(self.class_weight, Mapping)
                else self.class_weight or "none"
            ),
        }
        owner = type(self).__name__
        return Learner(
            Settings.parse(settings, owner), Runtime.parse({"device": self.device, "network": self.network}, owner)
        )

    @property
    def _learner(self) -> Learner:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self.learner_

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, then learn the rows in their order."""
        return self._learn(self._new_learner(), X, y, None, None, force=False)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, *, ids: Sequence[Any] | None = None, force: bool = False
    ) -> Self:
        """Learn more rows. Rows whose label is None or NaN are passed over.

        Classes need not be declared; any in `classes` join `classes_` at once. A row whose id and content were both
        learnt recently is skipped. `force` learns it again, and opens the gate.
        """
        learner = self.learner_ if self.__sklearn_is_fitted__() else self._new_learner()
        return self._learn(learner, X, y, classes, ids, force)

    def _learn(self, learner: Learner, X: Any, y: Any, classes: Any, ids: Sequence[Any] | None, force: bool) -> Self:
        table = as_table(X)
        labels = _labels(y, len(table))
        if not learner.is_fitted and all(label is None for label in labels):
            raise InputError("Found 0 sample(s) with a label, while a minimum of 1 is required.")
        declared = [] if classes is None else as_labels(list(classes))
        with learner.undoing():
            learner.learn(table, labels, _names(learner, table, ids), force=force)
        if not learner.is_fitted:
            raise InputError("No image could be read, so there is nothing to learn from.")
        if declared:
            learner.declare(declared)
        if learner.settings.target is None and isinstance(name := getattr(y, "name", None), str) and name:
            learner.adopt_target(name)
        self.learner_ = learner
        return self

    def predict_proba(self, X: Any) -> Array:
        """The chance of each true class, in the order of `classes_`."""
        learner = self._learner
        return learner.probabilities(learner.parse(as_table(X)))[:, learner.classes.sorted_order()]

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def audit(self, X: Any, y: Any, *, ids: Sequence[Any] | None = None) -> Any:
        """A frame of id, given, suggested, score and flagged, most suspect first. The model is not changed.

        It is a polars frame if X is one or pandas is not installed, and otherwise a pandas frame. Without `ids`,
        a row's id is its number.
        """
        learner, table = self._learner, as_table(X)
        judge, names = Audit(learner), _names(learner, table, ids)
        judge.add(table, _labels(y, len(table)), list(ids) if ids is not None else names or range(len(table)), names)
        if type(X).__module__.startswith("polars") or not find_spec("pandas"):
            return as_frame(judge.columns())
        return import_module("pandas").DataFrame(judge.columns())

    def correct(self, X: Any, y: Any, *, ids: Sequence[Any] | None = None) -> Self:
        """Replace the labels of these rows by the reviewed ones in `y`, and trust them. Unknown rows are added."""
        learner, table = self._learner, as_table(X)
        with learner.undoing():
            correct(learner, table, _labels(y, len(table)), _names(learner, table, ids), Corrected())
        return self

    def status(self) -> dict[str, Any]:
        """What `driftsieve status --json` prints: noise, clean accuracy, recall, drift events and their history."""
        return summarise(self._learner)

    def suspects(self) -> list[dict[str, Any]]:
        """The most suspect of the rows learnt lately."""
        return queued_suspects(self._learner)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page of `driftsieve report`."""
        from driftsieve.report.page import write_report

        write_report(self._learner, Path(path), type(self).__name__)

    def export(self, path: str | os.PathLike[str], *, with_rows: bool = False) -> None:
        """Write an ONNX file. `sieve` on a table gives the same probabilities only `with_rows` that it has stored."""
        for remark in write_onnx(self._learner, Path(path), with_rows):
            warn(remark)

    @property
    def drift_events_(self) -> list[dict[str, Any]]:
        return self._learner.watch.drift.listed()

    @property
    def classes_(self) -> Array:
        classes = self._learner.classes
        return classes.as_array()[classes.sorted_order()]

    @property
    def noise_matrix_(self) -> Array:
        order = self._learner.classes.sorted_order()
        return self._learner.watch.noise().transition[np.ix_(order, order)]

    @property
    def noise_rate_(self) -> float:
        return self._learner.watch.noise().rate

    @property
    def n_features_in_(self) -> int:
        return len(self._learner.encoder.kinds)

    @property
    def feature_names_in_(self) -> Array:
        names = list(self._learner.encoder.kinds)
        if names == [f"x{index}" for index in range(len(names))]:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(names, dtype=object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a new commit of a folder that the command line can use too."""
        state, folder = self._learner.state(), ModelFolder(path)
        with folder.locked():
            folder.publish(state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, network: Any = None, device: str = "cpu") -> Self:
        """Open a model folder. One that was trained on your own `network` needs a module of the same build."""
        learner = Learner.from_state(
            ModelFolder(path).read(), Runtime.parse({"device": device, "network": network}, cls.__name__)
        )
        settings = learner.settings
        model = cls(
            settings.method,
            batch_size=settings.batch_size,
            options=dict(settings.options),
            column_types=dict(settings.types),
            encoder=settings.encoder,
            image_size=settings.image_size,
            network=network,
            class_weight=None if settings.class_weight == "none" else settings.class_weight,
            gate=settings.gate,
            device=device,
            random_state=settings.seed,
        )
        model.learner_ = learner
        return model

    @classmethod
    def rollback(cls, path: str | os.PathLike[str], to: int | None = None, **load: Any) -> Self:
        """Undo a folder's last change, or go back to the commit `to`, and open the model as `load` does."""
        ModelFolder(path).roll_back(to)
        return cls.load(path, **load)


def _names(learner: Learner, table: Table, ids: Sequence[Any] | None) -> list[str] | None:
    if ids is None:
        return row_names(learner, table)
    if len(ids) != len(table):
        raise InputError(f"There are {len(table)} rows but {len(ids)} ids.")
    return ["" if name is None else str(name) for name in as_labels(list(ids))]


def _is_numeric(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuf"


def _labels(y: Any, n_rows: int) -> list[Any]:
    if y is None:
        raise InputError("StreamClassifier requires y to be passed, but the target y is None.")
    if not isinstance(y, list | tuple) and not hasattr(y, "to_list"):
        y = np.asarray(y)
    values = y.to_list() if hasattr(y, "to_list") else y.tolist() if _is_numeric(y) else list(y)
    if values and all(isinstance(value, list | np.ndarray) and len(value) == 1 for value in values):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        values = [value[0] for value in values]
    if len(values) != n_rows:
        raise InputError(f"Found inconsistent numbers of samples: {n_rows} rows but {len(values)} labels.")
    labels = as_labels(values)
    distinct = {label for label in labels if isinstance(label, float)}
    if any(np.isinf(label) for label in distinct):
        raise InputError("Input y contains infinity, which is no label.")
    if sum(not label.is_integer() for label in distinct) > max(n_rows // 2, 5):
        raise InputError(
            "Unknown label type: continuous. The labels look like measurements; put them in classes first."
        )
    return labels

"""What can run on a table: driftsieve's methods, the baselines, and any scikit-learn classifier."""

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from driftsieve.bench.boosted import BOOSTED, as_matrix, boosted_scores, fit_boosted
from driftsieve.bench.own_code import make_classifier, offer_method
from driftsieve.bench.trial import Trial
from driftsieve.core.arrays import Array, one_hot
from driftsieve.core.errors import InputError, alternatives, quote
from driftsieve.methods import registry
from driftsieve.methods.driver import configure, share_options
from driftsieve.model.learning import Manner
from driftsieve.model.model import Model
from driftsieve.model.settings import Runtime, Settings
from driftsieve.model.update import Update
from driftsieve.ops.comparison import Predictions
from driftsieve.store.tracked import TrackedRows

MAJORITY = "majority"
INCUMBENT = "incumbent"


class Learner(Protocol):
    """It reads a trial's inputs, and no labels but those that `learn` is given."""

    def learn(self, rows: slice, labels: Array) -> None:
        """At least one of the labels is not -1."""

    def predict(self, rows: slice) -> Predictions | None:
        """Only after `learn`. None if that taught it nothing."""


class Majority:
    """The shares of the labels so far."""

    def __init__(self, trial: Trial, settings: Settings) -> None:
        self.counts = np.zeros(trial.n_classes)

    def learn(self, rows: slice, labels: Array) -> None:
        self.counts += np.bincount(labels[labels >= 0], minlength=len(self.counts))

    def predict(self, rows: slice) -> Predictions:
        return Predictions.likeliest(np.tile(self.counts / self.counts.sum(), (rows.stop - rows.start, 1)))


class Incumbent:
    """What the user's present system said."""

    def __init__(self, trial: Trial, settings: Settings) -> None:
        if trial.incumbent is None:
            raise InputError("The baseline incumbent needs its columns. Name them with --incumbent [CLASS=]COL.")
        self.said = trial.incumbent

    def learn(self, rows: slice, labels: Array) -> None:
        pass

    def predict(self, rows: slice) -> Predictions:
        return self.said[rows]


class Boosted:
    """LightGBM, refitted on all rows so far for every batch."""

    def __init__(self, trial: Trial, settings: Settings) -> None:
        encoder = trial.encoder(settings)
        self.x, self.categories = as_matrix(encoder, encoder.parse(trial.inputs))
        self.labels = np.full(len(self.x), -1)
        self.n_classes = trial.n_classes
        self.seed = settings.seed

    def learn(self, rows: slice, labels: Array) -> None:
        self.labels[rows] = labels

    def predict(self, rows: slice) -> Predictions:
        known = self.labels >= 0
        booster = fit_boosted(self.x[known], self.labels[known], self.categories, self.n_classes, self.seed)
        return Predictions.likeliest(boosted_scores(booster, self.x[rows])[:, : self.n_classes])


class Classifier:
    """A user's classifier, on scaled numbers and one-hot categories.

    One with `partial_fit` gets each batch once, in the features that the first batch had. Any other is refitted on all
    rows so far for every batch.
    """

    def __init__(self, trial: Trial, settings: Settings) -> None:
        self.settings = settings
        self.encoder = trial.encoder(settings)
        self.cells = self.encoder.parse(trial.inputs)
        self.labels = np.full(len(self.cells), -1)
        self.n_classes = trial.n_classes
        self.classifier = self._fresh()
        self.is_incremental = hasattr(self.classifier, "partial_fit")
        self.has_features = False

    def _fresh(self) -> Any:
        classifier = make_classifier(self.settings.method)
        seeds = {
            name: self.settings.seed
            for name, value in _parameters(classifier).items()
            if name.endswith("random_state") and value is None
        }
        options = seeds | self.settings.options
        return classifier.set_params(**options) if options else classifier

    def _features(self, rows: Array) -> Array:
        return self.encoder.encode(self.cells[rows])

    def _call(self, action: str, *arguments: Any, **named: Any) -> Any:
        try:
            return getattr(self.classifier, action)(*arguments, **named)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.settings.method} failed in {action}: {error}") from error

    def learn(self, rows: slice, labels: Array) -> None:
        self.labels[rows] = labels
        new = rows.start + np.flatnonzero(labels >= 0)
        if not (self.is_incremental and self.has_features):
            self.encoder.adapt(self.cells[new])
            self.has_features = True
        if self.is_incremental:
            self._call("partial_fit", self._features(new), self.labels[new], classes=np.arange(self.n_classes))

    def predict(self, rows: slice) -> Predictions:
        x = self._features(np.arange(rows.start, rows.stop))
        classes = np.arange(self.n_classes) if self.is_incremental else self._refit()
        probabilities = np.zeros((len(x), self.n_classes))
        if len(classes) == 1:
            probabilities[:, classes] = 1
            return Predictions.likeliest(probabilities)
        guesses = np.ravel(self._call("predict", x)).astype(int)
        has_probabilities = hasattr(self.classifier, "predict_proba")
        own = self._call("predict_proba", x) if has_probabilities else one_hot(guesses, len(classes))
        probabilities[:, classes] = own
        return Predictions(probabilities, classes[guesses])

    def _refit(self) -> Array:
        """The classes so far. They are numbered without gaps, and one alone is not fitted, as many libraries demand."""
        known = np.flatnonzero(self.labels >= 0)
        classes, y = np.unique(self.labels[known], return_inverse=True)
        if len(classes) > 1:
            self.classifier = self._fresh()
            self._call("fit", self._features(known), y)
        return classes


class OwnModel:
    """A driftsieve model, as `learn` would make it. But the papers' methods learn every batch, as they did there."""

    def __init__(self, trial: Trial, settings: Settings, runtime: Runtime) -> None:
        changes: dict[str, Any] = {
            "batch_size": trial.batch_size,
            "gate": None if settings.method == Settings.model_fields["method"].default else False,
            "incumbent": trial.incumbent_columns,
            "types": trial.types(settings),
            # The inputs are in order, and have lost these columns.
            "time": None,
            "id": None,
            "ignore": [],
        }
        self.model = model = Model(settings.model_copy(update=changes), runtime)
        self.update = Update(model, TrackedRows(), Manner())
        self.inputs = trial.inputs
        self.n_classes = trial.n_classes
        model.encoder.infer(trial.inputs, model.settings.types, model.media_choices, settings.decimal)

    def learn(self, rows: slice, labels: Array) -> None:
        own = [label if label >= 0 else None for label in labels.tolist()]
        self.update.add(replace(self.inputs[rows], own_labels=own, own_ids=None, start=0, origins=None))

    def predict(self, rows: slice) -> Predictions | None:
        model = self.model
        if not model.is_fitted:
            return None
        cells = model.parse(self.inputs[rows])
        classes = model.classes.as_array()
        own = model.probabilities(cells)
        probabilities = np.zeros((len(cells), self.n_classes))
        probabilities[:, classes] = own
        probabilities[cells.broken] = np.nan
        return Predictions(probabilities, classes[model.decisions(own)])


BASELINES: dict[str, Callable[[Trial, Settings], Learner]] = {
    MAJORITY: Majority,
    INCUMBENT: Incumbent,
    BOOSTED: Boosted,
}


def is_method(name: str) -> bool:
    return name not in BASELINES and offer_method(name)


def needs_torch(name: str) -> bool:
    return is_method(name) and registry.load(name).has_network


def make_learner(trial: Trial, settings: Settings, runtime: Runtime) -> Learner:
    if is_method(settings.method):
        return OwnModel(trial, settings, runtime)
    return BASELINES.get(settings.method, Classifier)(trial, settings)


def learner_options(names: Sequence[str], sets: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each one's part of `sets`, checked. The baselines have no options."""
    methods = [name for name in names if is_method(name)]
    parameters = {name: _parameters(make_classifier(name)) for name in names if name not in (*methods, *BASELINES)}
    of_classifiers = set().union(*parameters.values())
    unclaimed = {key: value for key, value in sets.items() if key not in of_classifiers}
    if parameters and unclaimed and not methods:
        key = next(iter(unclaimed))
        raise InputError(f"No classifier has the option {quote(key)}. {alternatives(key, sorted(of_classifiers))}")
    of_methods = set().union(*(registry.load(name).Options.model_fields for name in methods))
    shared = share_options(methods, unclaimed | {key: sets[key] for key in sets if key in of_methods})
    options = {name: configure(name, own).model_dump() for name, own in shared.items()}
    for name, own in parameters.items():
        options[name] = {key: _literal(value) for key, value in sets.items() if key in own}
    return {name: options.get(name, {}) for name in names}


def _parameters(classifier: Any) -> dict[str, Any]:
    return classifier.get_params() if hasattr(classifier, "get_params") else {}


def _literal(value: Any) -> Any:
    """A command line's text as the Python value that it spells, if it spells one."""
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    return value

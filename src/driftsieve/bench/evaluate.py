"""Test-then-train on one table: predict each batch, score it, and only then learn it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from driftsieve.bench.boosted import BOOSTED, as_matrix, boosted_scores, fit_boosted
from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError
from driftsieve.core.labels import Vocabulary
from driftsieve.data.ordering import time_order
from driftsieve.data.table import Table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder
from driftsieve.model.learning import Manner
from driftsieve.model.model import Model
from driftsieve.model.settings import DEFAULT_BATCH_SIZE, Runtime, Settings
from driftsieve.model.timing import times_to_learn
from driftsieve.model.update import Update
from driftsieve.ops.ranking import pr_auc
from driftsieve.store.tracked import TrackedRows


@dataclass(frozen=True)
class Trial:
    """A stream: the inputs and `observed` classes that a learner gets, and the `truth` that it is scored on.

    A class of -1 is an empty cell.
    """

    inputs: Table
    observed: Array
    truth: Array
    batch_size: int
    delay: int = 0
    """The batches that are predicted after a batch, before its labels come."""

    @property
    def batches(self) -> list[slice]:
        return list(chunks(len(self.inputs), self.batch_size))

    def known_before(self, rows: slice) -> int:
        """The number of rows whose labels have come when these are predicted."""
        return max(rows.start - self.delay * self.batch_size, 0)

    def no_scores(self) -> Array:
        return np.zeros((len(self.truth), max(self.observed.max(), self.truth.max()) + 1), np.float32)


def prepare(table: Table, settings: Settings, truth_column: str | None, noise: NoiseSpec, delay: int = 0) -> Trial:
    """Put the table in order, take every label column out of it, and add the noise."""
    times = times_to_learn(Model(settings), table) if settings.time else None
    if times is not None and (order := time_order(times)) is not None:
        table = table.take(order.tolist())
    target, labels = settings.target, table.targets(settings.target)
    given, truth = (table.labels(name, "column") if name else labels for name in (noise.column, truth_column))
    table.require([settings.id, *settings.ignore])
    inputs = table.without([target, truth_column, noise.column or None, settings.id, *settings.ignore])
    classes = Vocabulary()
    classes.extend([*given, *truth], table.from_text)
    # Classes are numbered in sorted order, so that the flips do not depend on which class comes first.
    rank = np.append(np.argsort(classes.sorted_order()), -1)
    observed = rank[classes.find(given)]
    if noise.kind not in ("none", "human"):
        labelled = observed >= 0
        features = _features(inputs, settings)[labelled] if noise.kind == "inst" else None
        rng = np.random.default_rng(settings.seed)
        observed[labelled] = corrupt(observed[labelled], len(classes), noise, rng, features)
    size = settings.batch_size or int(np.clip(len(table) // 10, 1, DEFAULT_BATCH_SIZE))
    trial = Trial(inputs, observed, rank[classes.find(truth)], size, delay)
    taught = (rows for rows in trial.batches if (observed[: trial.known_before(rows)] >= 0).any())
    if not any((trial.truth[rows] >= 0).any() for rows in taught):
        wait = f" and a delay of {delay}" * bool(delay)
        raise InputError(
            f"{table.source} has too few labelled rows to test anything after a first batch of {size}{wait}. "
            "Give more rows, or a smaller --batch-size."
        )
    return trial


def _features(inputs: Table, settings: Settings) -> Array:
    encoder = TableEncoder()
    encoder.infer(inputs, settings.types, MediaChoices(settings.encoder, settings.image_size), settings.decimal)
    cells = encoder.parse(inputs)
    encoder.adapt(cells)
    return encoder.encode(cells)


def _result(name: str, trial: Trial, seed: int, predicted: Array, scores: Array, started: float) -> dict[str, Any]:
    scored, labelled = (predicted >= 0) & (trial.truth >= 0), (trial.observed >= 0) & (trial.truth >= 0)
    right = (predicted == trial.truth)[scored]
    truth = trial.truth[scored]
    return {
        "method": name,
        "seed": seed,
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[truth == label].mean() for label in np.unique(truth)])),
        "pr_auc": pr_auc(scores[scored], truth),
        "seconds": time.perf_counter() - started,
        "rows": int(scored.sum()),
        "batch_size": trial.batch_size,
        "noise_rate": float((trial.observed != trial.truth)[labelled].mean()) if labelled.any() else 0.0,
    }


def run_majority(trial: Trial, seed: int) -> dict[str, Any]:
    """The baseline that predicts the commonest label so far."""
    started, predicted = time.perf_counter(), np.full(len(trial.truth), -1)
    counts = np.zeros(trial.observed.max() + 1)
    for number, rows in enumerate(batches := trial.batches):
        if counts.any():
            predicted[rows] = counts.argmax()
        if number >= trial.delay:
            labels = trial.observed[batches[number - trial.delay]]
            counts += np.bincount(labels[labels >= 0], minlength=len(counts))
    return _result("majority", trial, seed, predicted, trial.no_scores(), started)


def run_boosted(trial: Trial, settings: Settings, on_rows: Callable[[int], None]) -> dict[str, Any]:
    """The baseline that refits LightGBM for every batch, on all rows so far."""
    encoder, choices = TableEncoder(), MediaChoices(settings.encoder, settings.image_size)
    started, predicted, scores = time.perf_counter(), np.full(len(trial.truth), -1), trial.no_scores()
    encoder.infer(trial.inputs, settings.types, choices, settings.decimal)
    x, categories = as_matrix(encoder, encoder.parse(trial.inputs))
    for rows in trial.batches:
        if len(known := np.flatnonzero(trial.observed[: trial.known_before(rows)] >= 0)):
            booster = fit_boosted(x[known], trial.observed[known], categories, scores.shape[1], settings.seed)
            scores[rows] = boosted_scores(booster, x[rows])[:, : scores.shape[1]]
            predicted[rows] = scores[rows].argmax(1)
        on_rows(rows.stop)
    return _result(BOOSTED, trial, settings.seed, predicted, scores, started)


def run_method(
    trial: Trial, settings: Settings, runtime: Runtime | None = None, on_rows: Callable[[int], None] | None = None
) -> dict[str, Any]:
    # The table has lost the columns that these settings name.
    model = Model(
        settings.model_copy(update={"batch_size": trial.batch_size, "time": None, "id": None, "ignore": []}), runtime
    )
    update = Update(model, TrackedRows(), Manner())
    started, predicted = time.perf_counter(), np.full(len(trial.truth), -1)
    # Column types are told from all the inputs, as they are when a file is learnt. No value or label is kept.
    model.encoder.infer(trial.inputs, settings.types, model.media_choices, settings.decimal)
    readable, scores = ~model.parse(trial.inputs).broken, trial.no_scores()
    for number, rows in enumerate(batches := trial.batches):
        if model.is_fitted:
            classes, chances = model.classes.as_array(), model.probabilities(model.parse(trial.inputs[rows]))
            predicted[rows], scores[rows, classes] = classes[chances.argmax(1)], chances
        if number >= trial.delay:
            due = batches[number - trial.delay]
            labels = [label if label >= 0 else None for label in trial.observed[due].tolist()]
            update.add(replace(trial.inputs[due], own_labels=labels, own_ids=None, start=0, origins=None))
        if on_rows:
            on_rows(rows.stop)
    return _result(settings.method, trial, settings.seed, np.where(readable, predicted, -1), scores, started)

"""A user's table as a stream to experiment on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from driftsieve.bench.corruption import MISTAKES, NoiseSpec, corrupt, mistakes
from driftsieve.core.arrays import Array, chunks
from driftsieve.core.config import Config
from driftsieve.core.errors import InputError
from driftsieve.core.labels import Vocabulary
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.files import Source
from driftsieve.data.frames import with_extras
from driftsieve.data.ordering import time_order
from driftsieve.data.table import Table, fold
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder
from driftsieve.model.incumbent import LABELS, opinions_in
from driftsieve.model.model import Model
from driftsieve.model.settings import DEFAULT_BATCH_SIZE, Settings
from driftsieve.model.timing import times_to_learn
from driftsieve.ops.comparison import Predictions
from driftsieve.review.scoring import check_incumbent

LEAST_BATCHES = 10
"""By default a short file is cut into so many, so that most of it is scored."""


@dataclass(frozen=True)
class Trial:
    """A stream: the inputs and `observed` classes that a learner gets, and the `truth` that it is scored on.

    Classes are numbers, and -1 is an empty cell.
    """

    inputs: Table
    observed: Array
    truth: Array
    n_classes: int
    batch_size: int
    delay: int = 0
    """The batches that are predicted after a batch, before its labels come."""
    incumbent: Predictions | None = None
    incumbent_columns: dict[str, str] = field(default_factory=dict)
    """As `Settings.incumbent`, by the classes' numbers. It is empty if those columns are no inputs."""

    @property
    def batches(self) -> list[slice]:
        return list(chunks(len(self.inputs), self.batch_size))

    @property
    def noise_rate(self) -> float:
        has_both = (self.observed >= 0) & (self.truth >= 0)
        return float((self.observed != self.truth)[has_both].mean()) if has_both.any() else 0.0

    def encoder(self, settings: Settings) -> TableEncoder:
        """Column types are told from all the inputs, as they are when a file is learnt. No value is kept."""
        encoder = TableEncoder()
        choices = MediaChoices(settings.encoder, settings.image_size)
        encoder.infer(self.inputs, self.types(settings), choices, settings.decimal)
        return encoder

    def types(self, settings: Settings) -> dict[str, str]:
        """Those that the user declared, but for ignored columns, which the inputs have lost."""
        ignored = set(map(fold, settings.ignore))
        return {name: kind for name, kind in settings.types.items() if fold(name) not in ignored}

    def with_noise(self, noise: NoiseSpec, settings: Settings) -> Self:
        """Synthetic noise, which depends on the seed and on nothing about the method."""
        if noise.kind in ("none", "human"):
            return self
        is_labelled = self.observed >= 0
        features = None
        if noise.kind == "inst":
            encoder = self.encoder(settings)
            cells = encoder.parse(self.inputs)
            encoder.adapt(cells)
            features = encoder.encode(cells)[is_labelled]
        rng = np.random.default_rng(settings.seed)
        observed = self.observed.copy()
        if noise.kind not in MISTAKES or self.n_classes < 2:
            observed[is_labelled] = corrupt(observed[is_labelled], self.n_classes, noise, rng, features)
            return replace(self, observed=observed)
        observed[is_labelled], sources = mistakes(observed[is_labelled], self.n_classes, noise, rng, self.batch_size)
        if sources is None:
            return replace(self, observed=observed)
        names = np.full(len(observed), None)
        names[is_labelled] = sources
        return replace(self, observed=observed, inputs=with_extras(self.inputs, None, names))


def prepare(table: Table, settings: Settings, truth_column: str | None, noise: NoiseSpec, delay: int = 0) -> Trial:
    """Put the table in order, and take every label column out of it. Of the noise, only a human one is applied."""
    times = times_to_learn(Model(settings), table)
    order = None if times is None else time_order(times)
    if order is not None:
        table = table.take(order.tolist())
    labels = table.targets(settings.target)
    given = table.labels(noise.column, "column") if noise.column else labels
    truth = table.labels(truth_column, "column") if truth_column else labels
    table.require([settings.id, *settings.ignore])
    classes = Vocabulary()
    classes.extend([*given, *truth], table.from_text)
    # Classes are numbered in sorted order, so that the flips do not depend on which class comes first.
    numbers = np.append(np.argsort(classes.sorted_order()), -1)
    trial = Trial(
        inputs=table.without([settings.target, truth_column, noise.column or None, settings.id, *settings.ignore]),
        observed=numbers[classes.find(given)],
        truth=numbers[classes.find(truth)],
        n_classes=len(classes),
        batch_size=settings.batch_size or int(np.clip(len(table) // LEAST_BATCHES, 1, DEFAULT_BATCH_SIZE)),
        delay=delay,
    )
    _check_length(trial)
    return _with_incumbent(trial, table, settings.incumbent, classes) if settings.incumbent else trial


def _check_length(trial: Trial) -> None:
    labelled = np.flatnonzero(trial.observed >= 0)
    if len(labelled):
        first_tested = (labelled[0] // trial.batch_size + 1 + trial.delay) * trial.batch_size
        if (trial.truth[first_tested:] >= 0).any():
            return
    wait = f" and a delay of {trial.delay}" if trial.delay else ""
    raise InputError(
        f"{trial.inputs.source} has too few labelled rows to test anything after a first batch of "
        f"{trial.batch_size}{wait}. Give more rows, or a smaller --batch-size."
    )


def _with_incumbent(trial: Trial, table: Table, columns: dict[str, str], classes: Vocabulary) -> Trial:
    check_incumbent(columns, classes.labels)
    order = classes.sorted_order()
    incumbent = Predictions.likeliest(opinions_in(table, columns, classes)[:, order])
    trial = replace(trial, incumbent=incumbent)
    if not all(map(trial.inputs.find, columns.values())):
        return trial
    if LABELS not in columns:
        numbers = np.argsort(order)[classes.find(list(columns))]
        return replace(trial, incumbent_columns=dict(zip(map(str, numbers), columns.values(), strict=True)))
    name = trial.inputs.find(columns[LABELS]) or ""
    numbered = pl.Series(name, incumbent.decisions).cast(pl.String).set(pl.Series(~incumbent.has_opinion), None)
    inputs = replace(trial.inputs, columns=trial.inputs.columns | {name: numbered})
    return replace(trial, inputs=inputs, incumbent_columns=columns)


class TableScenario(Config):
    """A table in a sweep file. Its fields are named after the flags of `evaluate`."""

    file: str
    table: str | None = None
    query: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    bad_cells: str = "refuse"
    target: str | None = None
    truth: str | None = None
    id: str | None = None
    time: str | None = None
    ignore: list[str] = Field([])
    types: dict[str, str] = Field({})
    incumbent: str | dict[str, str] = Field({})
    encoder: str | None = None
    image_size: int | None = None
    batch_size: int | None = None
    delay: int = Field(0, ge=0)
    digest: str = ""
    """Of the file. A plan fills it in, so that results of an earlier version of the file do not count."""

    @property
    def settings(self) -> Settings:
        choices: dict[str, Any] = self.model_dump(include=set(Settings.model_fields))
        if isinstance(self.incumbent, str):
            choices["incumbent"] = {LABELS: self.incumbent}
        return Settings.parse(choices, self.file)

    def source(self) -> Source:
        return Source(
            Path(self.file),
            self.file,
            wanted=[self.target] if self.target else [],
            decimal=self.decimal,
            encoding=self.encoding,
            sheet=self.sheet,
            table_name=self.table,
            query=self.query,
            bad_cells=BadCells.asked(self.bad_cells),
        )

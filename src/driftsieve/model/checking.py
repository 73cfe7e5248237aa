"""Whether an input without labels is fit to predict. Nothing here changes the model."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, row_max
from driftsieve.core.errors import warn
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.table import Table
from driftsieve.encoders.parsed import Cells
from driftsieve.model.explaining import importance
from driftsieve.model.model import Model
from driftsieve.monitor.alerts import Alert, alert
from driftsieve.monitor.outlook import prediction_alert
from driftsieve.monitor.profile import SAMPLED_ROWS
from driftsieve.monitor.readings import Readings, sampling_keys

GROSS, GROSS_ROWS, NAMED_IN_WARNING = 2.0, 20, 3
"""`predict` warns from this severity on, in an input of so many rows, and names so many alerts."""
NO_PROFILE = "The model keeps no profile of its inputs until it learns again, so their values were not checked."


class Checked(TypedDict):
    rows: int
    expected_accuracy: float | None
    """None if a column is missing or has changed, or if the model has not yet been tested on anything."""
    alerts: list[Alert]
    predictions: dict[str, float]
    """The share of each class that is predicted at all."""


class Traffic:
    """What is needed of an input to judge it: its predictions, and a sample that is the same however it is cut up."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows, self.confidence = model, 0, 0.0
        self.start = 0  # the rows of the input that come before those added here
        self.predicted = np.zeros(len(model.classes), np.int64)
        self.sample: Readings | None = None
        self._draws: Array = np.zeros(0)

    def __getstate__(self) -> dict[str, Any]:
        """A worker sends back what it saw, without the model."""
        return {name: value for name, value in vars(self).items() if name != "model"}

    def _draw(self, draws: Array, readings: Callable[[Array], Readings]) -> None:
        """Keep the rows with the lowest draws. Only those of the new rows are read."""
        draws = np.concatenate([self._draws, draws])
        kept = np.sort(np.argsort(draws)[:SAMPLED_ROWS]) if len(draws) > SAMPLED_ROWS else np.arange(len(draws))
        old, new = np.split(kept, [np.searchsorted(kept, len(self._draws))])
        if len(new):
            added = readings(new - len(self._draws))
            self.sample = added.after(self.sample[old]) if self.sample else added
        self._draws = draws[kept]

    def add(self, cells: Cells, scores: Array) -> None:
        self._draw(
            sampling_keys(self.start + self.rows + np.arange(len(cells))),
            lambda rows: self.model.readings(cells if len(rows) == len(cells) else cells[rows]),
        )
        self.rows += len(cells)
        self.confidence += float(row_max(scores).sum())
        self.predicted += np.bincount(scores.argmax(1), minlength=len(self.predicted))

    def absorb(self, later: "Traffic") -> None:
        if later.sample:
            self._draw(later._draws, later.sample.__getitem__)
        self.rows, self.confidence = self.rows + later.rows, self.confidence + later.confidence
        self.predicted += later.predicted

    def alerts(self, with_links: bool = True) -> list[Alert]:
        return self.model.monitor.profile.judge(self.sample, with_links) if self.sample else []

    def warn_if_gross(self) -> None:
        alerts = self.alerts(with_links=False) if self.rows >= GROSS_ROWS else []
        if alerts and alerts[0]["severity"] >= GROSS:
            named = [found["message"] for found in alerts[:NAMED_IN_WARNING]]
            more = f" | and {len(alerts) - len(named)} more" * (len(alerts) > len(named))
            warn(f"These inputs are unlike those learnt lately: {' | '.join(named)}{more}.")


def watched_probabilities(model: Model, table: Table) -> Array:
    """The model's probabilities, with a warning if the inputs are grossly unlike those learnt lately."""
    traffic, cells = Traffic(model), model.parse(table)
    scores = model.probabilities(cells)
    if len(cells) >= GROSS_ROWS:
        traffic.add(cells, scores)
        traffic.warn_if_gross()
    return scores


def check_tables(model: Model, tables: Iterable[Table]) -> Checked:
    """The object of `check --json`, for one input that may come in several tables."""
    check = _Check(model)
    for table in tables:
        check.add(table)
    return check.result()


class _Check:
    """Takes an input table by table. A missing column or a bad cell, which `predict` would refuse, is an alert."""

    def __init__(self, model: Model) -> None:
        self.model, self.traffic, self.bad_cells = model, Traffic(model), BadCells()
        self.missing: dict[str, None] = {}

    def add(self, table: Table) -> None:
        missing = self.model.encoder.missing(self.model.inputs(table))
        if len(missing) < len(self.model.encoder.columns):  # or else it is another table altogether, and is refused
            self.missing |= dict.fromkeys(missing)
            gaps = dict.fromkeys(missing, pl.Series([None] * len(table), dtype=pl.String))
            table = replace(table, columns=table.columns | gaps)
        cells = self.model.parse(replace(table, bad_cells=self.bad_cells))
        self.traffic.add(cells, self.model.probabilities(cells))

    def result(self) -> Checked:
        model, traffic = self.model, self.traffic
        if not traffic.rows:
            return Checked(
                rows=0, expected_accuracy=None, alerts=[alert(None, "empty", "There are no rows.")], predictions={}
            )
        if not traffic.sample or not len(model.monitor.profile.latest):
            warn(NO_PROFILE)
        alerts = [alert(name, "missing", "the column is missing") for name in self.missing]
        alerts += [found for found in traffic.alerts() if found["column"] not in self.missing]
        expected = None if alerts else model.assessment.expected_accuracy(traffic.confidence / traffic.rows)
        alerts += [alert(name, "bad cells", text) for name, text in self.bad_cells.describe().items()]
        if len({found["column"] for found in alerts}) > 1:
            weights = importance(model)
            alerts.sort(key=lambda found: -weights.get(found["column"] or "", np.inf))
        entries, labels = model.ledger.entries, model.classes.labels
        if mix := prediction_alert(entries.guess, entries.step, traffic.predicted, labels):
            alerts.append(mix)
        order = [index for index in model.classes.sorted_order() if traffic.predicted[index]]
        shares = {str(labels[index]): float(traffic.predicted[index] / traffic.rows) for index in order}
        return Checked(rows=traffic.rows, expected_accuracy=expected, alerts=alerts, predictions=shares)

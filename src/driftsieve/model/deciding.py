"""From probabilities to decisions, and the table that `predict` writes."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from driftsieve.core.arrays import Array
from driftsieve.core.config import Config
from driftsieve.core.errors import InputError, alternatives, quote, warn
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.table import Table
from driftsieve.encoders.parsed import Cells
from driftsieve.model.checking import Traffic
from driftsieve.model.explaining import Explainer
from driftsieve.model.late import as_tracked, tracking_limit
from driftsieve.model.model import Model
from driftsieve.model.thresholds import Rule, decide, solved
from driftsieve.store.tracked import Tracked

REASONS, SHOWN_LENGTH = 3, 200

Chance = Annotated[float, Field(ge=0, le=1)]


class Wishes(Config):
    """How to decide, and what to write beside each decision."""

    threshold: dict[str, Rule] = Field(default_factory=dict)
    """A class that is named here is predicted if, and only if, its probability is at least this.

    They replace the stored rules.
    """
    min_confidence: Chance = 0.0
    """Below this the prediction is left empty, for a person to make."""
    proba: bool = False
    explain: bool = False
    keep: list[str] = Field(default_factory=list)
    """Columns of the input to pass through."""
    track: bool = False
    """Whether to keep the rows and their predictions, by id, until their labels come."""
    bad_cells: str = "refuse"
    """Or `gap`, to read a cell that cannot be read as an empty one."""


class Decider:
    """Takes an input table by table. `track` is given the rows to keep until their labels come."""

    def __init__(self, model: Model, wishes: Wishes, track: Callable[[Iterable[Tracked]], None] | None = None) -> None:
        self.model, self.wishes, self.track, self.traffic = model, wishes, track, Traffic(model)
        self.order = model.classes.sorted_order()
        known_classes(model, wishes.threshold, "A threshold")
        self.thresholds = solved(model, wishes.threshold) if wishes.threshold else model.thresholds()
        self.bad_cells = BadCells.asked(wishes.bad_cells)
        self.explainer = Explainer(model) if wishes.explain else None
        self.reasons = min(REASONS, self.explainer.tried) if self.explainer else 0
        self.keep = [name for name in dict.fromkeys(wishes.keep) if not name == model.settings.id == "id"]
        self.header = ["id", "prediction", "confidence"]
        self.header += [f"p_{model.classes.labels[index]}" for index in self.order if wishes.proba]
        self.header += [f"{part}_{n + 1}" for n in range(self.reasons) for part in ("column", "value", "effect")]
        self.header += [f"input_{name}" if name in self.header else name for name in self.keep]
        self.counts = Counter[str]()  # of the rows that were "broken", "undecided", "tracked" and "untracked"
        self.written_rows: Array = np.zeros(0, np.int64)  # of the latest table

    def columns(self, table: Table, ids: Sequence[Any] | None, labels: Sequence[Any] | None = None) -> list[list[Any]]:
        """Those that `header` names, without the rows whose image is broken. `labels` spells the classes.

        Rows without `ids` are numbered.
        """
        if ids is None and self.track:
            raise InputError(
                f"{table.source} has no ids, so its rows cannot be tracked. Name a column that identifies each row "
                "with --id COLUMN (ids= in Python)."
            )
        ids, table = table.row_numbers.tolist() if ids is None else ids, replace(table, bad_cells=self.bad_cells)
        model, order, cells = self.model, self.order, self.model.parse(table)
        kept = [table.column(name).to_list() for name in self.keep]
        scores, labels = model.probabilities(cells), labels or model.classes.labels
        chosen, decided = decide(scores[:, order], self.thresholds[order])
        chosen = order[chosen]
        confidence = scores[np.arange(len(cells)), chosen].round(6)
        decided &= confidence >= self.wishes.min_confidence
        self.traffic.add(cells, scores)
        columns = [
            list(ids),
            [labels[index] if sure else None for index, sure in zip(chosen.tolist(), decided.tolist(), strict=True)],
            confidence.tolist(),
            *(scores[:, order].round(6).T.tolist() if self.wishes.proba else ()),
            *self._reasons(table, cells, scores, chosen),
            *kept,
        ]
        broken = cells.broken
        self.written_rows = np.flatnonzero(~broken)
        self.counts.update(broken=int(broken.sum()), undecided=int((~decided & ~broken).sum()))
        if self.track:
            self.track(rows := as_tracked(model, table, cells, ids, scores, chosen))
            self.counts.update(tracked=len(rows), untracked=int((~broken).sum()) - len(rows))
        return [list(compress(column, ~broken)) for column in columns] if broken.any() else columns

    def finish(self) -> None:
        """Warn of what only the whole input shows."""
        self.traffic.warn_if_gross()
        if self.bad_cells:
            self.bad_cells.warn()
        if untracked := self.counts["untracked"]:
            warn(f"{untracked:,} of the rows have an empty id, and are not tracked.")
        if self.track and self.counts["tracked"] > (limit := tracking_limit(self.model)):
            warn(f"Only the last {limit:,} rows are tracked. To keep more, use --track-rows (track_rows in Python).")

    def _reasons(self, table: Table, cells: Cells, scores: Array, chosen: Array) -> Iterable[list[Any]]:
        if self.explainer is None:
            return
        found, names = self.explainer.explain(cells, scores, chosen), self.explainer.names
        inputs = self.model.encoder.matched(self.model.inputs(table))
        shown = {at: inputs.column(names[at]).to_list() for at in np.unique(found.columns[:, : self.reasons]).tolist()}
        for place in range(self.reasons):
            columns = found.columns[:, place].tolist()
            yield [names[at] for at in columns]
            yield [
                None if (cell := shown[at][row]) is None else str(cell)[:SHOWN_LENGTH] for row, at in enumerate(columns)
            ]
            yield (found.effects[:, place].round(4) + 0.0).tolist()


def known_classes(model: Model, labels: Iterable[str], owner: str) -> Array:
    indices = model.classes.find(labels := list(labels))
    for label in compress(labels, indices < 0):
        known = map(str, model.classes.labels)
        raise InputError(f"{owner} names {quote(label)}, which is no class of the model. {alternatives(label, known)}")
    return indices

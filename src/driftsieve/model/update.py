"""One call that learns, from any number of inputs, and what it did."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from driftsieve.core.errors import warn
from driftsieve.core.progress import Advance
from driftsieve.data.bad_cells import BadCells
from driftsieve.data.files import Source
from driftsieve.data.table import Table
from driftsieve.data.tracked import TrackedRows
from driftsieve.model.class_weights import warn_of_unknown_weights
from driftsieve.model.feeding import learn_source
from driftsieve.model.learning import Tally, learn_table
from driftsieve.model.model import Model


class Update:
    """An input holds whole rows, or only the ids and labels of rows that are `tracked`."""

    def __init__(self, model: Model, tracked: TrackedRows, bad_cells: BadCells | None = None) -> None:
        self.model, self.tracked, self.bad_cells, self.tally = model, tracked, bad_cells, Tally()
        self.known_steps, self.known_classes = model.steps, len(model.classes)

    def add_table(self, table: Table, labels: Sequence[Any], ids: Sequence[str] | None, force: bool = False) -> None:
        table = replace(table, bad_cells=self.bad_cells)
        self.tally += learn_table(self.model, table, labels, ids, force=force, tracked=self.tracked)

    def add_source(self, source: Source, batch_size: int | None, force: bool, advance: Advance) -> None:
        source.bad_cells = self.bad_cells
        self.tally += learn_source(self.model, source, batch_size, force, advance, self.tracked)

    def finish(self) -> None:
        """Warn of what only the whole call shows."""
        warn_of_unknown_weights(self.model.settings.class_weight, self.model.classes)
        if self.bad_cells:
            self.bad_cells.warn()
        for count, why in (
            (self.tally.blank, "whose inputs are all empty"),
            (self.tally.unknown_ids, "whose id is unknown: it was never tracked, or expired long ago"),
            (self.tally.expired_ids, "whose row has expired. To keep more, use --track-rows (track_rows in Python)"),
            (self.tally.retired, "of a retired class"),
        ):
            if count:
                warn(f"Passed over {count:,} label{'s' * (count > 1)} {why}.")
        if count := self.tally.restated:
            hint = " If they are votes, name who gave each with --source (sources in Python)."
            warn(
                f"Restated {count:,} label{'s' * (count > 1)}: where labels for the same id differ, the latest stands."
                + hint * (not self.model.monitor.sources.names)
            )

    def outcome(self) -> dict[str, Any]:
        """The object of `learn --json`, once the model has been published."""
        model = self.model
        return {
            **asdict(self.tally),
            "bad_cells": self.bad_cells.counts if self.bad_cells else {},
            "commit": model.commit,
            "rows": model.rows,
            "steps": model.steps,
            "new_classes": model.classes.labels[self.known_classes :],
            "events": [event for event in model.events if event["until"] > self.known_steps],
        }

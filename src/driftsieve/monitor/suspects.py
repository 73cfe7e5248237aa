"""A bounded queue of the most suspect rows, with enough of each to recognise it."""

import base64
import io
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driftsieve.core.arrays import Array, row_max
from driftsieve.core.state import State
from driftsieve.data import images
from driftsieve.data.table import Table
from driftsieve.encoders.media import Image, Media, media_items
from driftsieve.monitor.ledger import capacity
from driftsieve.monitor.observer import Labelled, Observer

MAX_SUSPECTS = 100
PREVIEW_COLUMNS, PREVIEW_LENGTH, THUMBNAIL = 6, 200, 64


class Suspect(NamedTuple):
    position: int
    margin: float
    """How far another class outscores the row's label."""
    source: str = ""
    row: int = 0
    preview: str = ""
    thumbnail: str | None = None


class Suspects(Observer):
    """Rows are admitted by their margin. Their scores stay in the ledger, and they leave when it would drop them."""

    def __init__(self) -> None:
        self.entries: list[Suspect] = []  # only ever replaced

    def state(self) -> State:
        return {"entries": [entry._asdict() for entry in self.entries]}

    def restore(self, state: State) -> None:
        self.entries = [Suspect(**entry) for entry in state["entries"]]

    def see_labelled(self, rows: Labelled) -> None:
        scores, labels, positions = rows.held_out, rows.batch.y, rows.batch.ids
        margins = np.nan_to_num(row_max(scores) - scores[np.arange(len(labels)), labels])
        best = np.argsort(-margins, kind="stable")[: min(MAX_SUSPECTS, (margins > 0).sum())]
        offered = map(Suspect, positions[best].tolist(), margins[best].tolist())
        departed = int(positions[-1]) - capacity(scores.shape[1])
        entries = (entry for entry in [*self.entries, *offered] if entry.position > departed)
        self.entries = sorted(entries, key=attrgetter("margin"), reverse=True)[:MAX_SUSPECTS]

    def describe(self, table: Table, rows: Array, first: int, media: list[Media], with_cells: bool) -> None:
        """Note where the new entries came from. The table's `rows` were learnt, from position `first` on."""
        if not any(entry.position >= first for entry in self.entries):
            return
        shown = [column.name for column in media] if media else list(table.columns)[:PREVIEW_COLUMNS]
        columns = {name: table.columns[table.find(name) or next(iter(table.columns))] for name in shown}
        pictured = next((column.name for column in media if isinstance(column, Image)), None)
        source, numbers = Path(table.source).name, table.row_numbers

        def described(entry: Suspect) -> Suspect:
            row = int(rows[entry.position - first])
            if not with_cells:
                return entry._replace(source=source, row=int(numbers[row]))
            cells = {name: cells[row] for name, cells in columns.items() if name != pictured}
            text = ", ".join(str(cell) if media else f"{name}={cell}" for name, cell in cells.items())
            picture = thumbnail(media_items(columns[pictured][row : row + 1], table, "image")[0]) if pictured else None
            return Suspect(entry.position, entry.margin, source, int(numbers[row]), text[:PREVIEW_LENGTH], picture)

        self.entries = [described(entry) if entry.position >= first else entry for entry in self.entries]

    def drop_cells(self) -> None:
        self.entries = [entry._replace(preview="", thumbnail=None) for entry in self.entries]

    def remove(self, positions: Array) -> None:
        gone = set(positions.tolist())
        self.entries = [entry for entry in self.entries if entry.position not in gone]


def thumbnail(item: Any, side: int = THUMBNAIL) -> str | None:
    """A JPEG in base 64."""
    try:
        image = None if item is None else images.opened(item)
    except images.BrokenImageError:  # the file has changed since it was learnt
        image = None
    if image is None:
        return None
    image.thumbnail((side, side))
    image.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(encoded.getvalue()).decode()

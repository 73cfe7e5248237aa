"""A bounded queue of the most suspect rows, with enough of each to recognise it."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array, row_max
from driftsieve.core.state import Stateful
from driftsieve.data import images
from driftsieve.data.table import Table
from driftsieve.encoders.media import Image, Media, media_items

MAX_SUSPECTS = 100
PREVIEW_COLUMNS, PREVIEW_LENGTH, THUMBNAIL = 6, 200, 64


class Suspects(Stateful):
    """Rows are admitted by how far another class outscores their label. Their scores stay in the ledger."""

    saved = ("entries",)

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []

    def offer(self, positions: Array, scores: Array, labels: Array, oldest: int) -> None:
        """Rows from before the position `oldest` leave."""
        margins = np.nan_to_num(row_max(scores) - scores[np.arange(len(labels)), labels])
        best = np.argsort(-margins)[: min(MAX_SUSPECTS, (margins > 0).sum())]
        offered = [{"position": int(positions[row]), "margin": float(margins[row])} for row in best]
        entries = (entry for entry in self.entries + offered if entry["position"] >= oldest)
        self.entries = sorted(entries, key=lambda entry: -entry["margin"])[:MAX_SUSPECTS]

    def describe(self, table: Table, rows: Array, first: int, media: list[Media]) -> None:
        """Note where the new entries came from. The table's `rows` were learnt, from position `first` on."""
        if not any(entry["position"] >= first for entry in self.entries):
            return
        shown = [column.name for column in media] if media else list(table.columns)[:PREVIEW_COLUMNS]
        columns = {name: table.columns.get(table.find(name) or next(iter(table.columns))) for name in shown}
        pictured = next((column.name for column in media if isinstance(column, Image)), None)
        for entry in self.entries:
            if entry["position"] >= first:
                row = int(rows[entry["position"] - first])
                cells = {name: cells[row] for name, cells in columns.items() if cells is not None and name != pictured}
                text = ", ".join(str(cell) if media else f"{name}={cell}" for name, cell in cells.items())
                entry |= {"source": Path(table.source).name, "row": table.start + row, "preview": text[:PREVIEW_LENGTH]}
                if pictured and (series := columns[pictured]) is not None:
                    entry["thumbnail"] = _thumbnail(media_items(series[row : row + 1], table, "image")[0])

    def remove(self, positions: Array) -> None:
        gone = set(positions.tolist())
        self.entries = [entry for entry in self.entries if entry["position"] not in gone]


def _thumbnail(item: Any) -> str | None:
    """A JPEG in base 64."""
    try:
        image = None if item is None else images.opened(item)
    except images.BrokenImageError:  # the file has changed since it was learnt
        image = None
    if image is None:
        return None
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(encoded.getvalue()).decode()

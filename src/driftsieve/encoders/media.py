"""Columns of images and texts. A path only says where an image is: it is never a feature."""

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from driftsieve.core.arrays import Array, unit_rows
from driftsieve.core.errors import InputError, quote, warn
from driftsieve.core.space import Space
from driftsieve.data import images
from driftsieve.data.table import Table
from driftsieve.encoders.backbone import (
    DEFAULTS,
    MULTILINGUAL,
    Backbone,
    Modality,
    load,
    readable,
    resolve_name,
    text_digest,
)
from driftsieve.encoders.cache import short_digest
from driftsieve.encoders.columns import Column
from driftsieve.encoders.layout import Layout
from driftsieve.encoders.ngrams import hashed_ngrams

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOKENS = 128
SAMPLED_IMAGES = 50
FOREIGN_SHARE = 0.1
_LETTERS = r"\p{L}", r"[\p{L}--\p{Latin}]"


@dataclass(frozen=True)
class MediaChoices:
    """How images and texts are to be encoded. With `raw`, they stay pixels and tokens for a network to train on."""

    encoder: str | None = None
    image_size: int | None = None
    raw: bool = False


def centred(features: Array, centre: Array) -> Array:
    """Features at unit length about a fixed centre, scaled so that each varies about as much as a table's."""
    return ((unit_rows(features) - centre) * features.shape[1] ** 0.5).astype(np.float32)


def media_items(series: pl.Series, table: Table, modality: Modality) -> list[Any]:
    """Texts, or images with their paths made whole; None for an empty cell."""
    cells = series.to_list()
    if modality == "text":
        return [None if cell is None else " ".join(str(cell).split()) or None for cell in cells]

    def located(cell: str) -> Path | None:
        path = cell.strip()
        choices = [folder / spelt for folder in (table.folder, Path()) for spelt in (path, path.replace("\\", "/"))]
        return next((choice for choice in choices if os.path.isfile(choice)), choices[0]) if path else None

    return [located(cell) if isinstance(cell, str) else cell for cell in cells]


@dataclass
class Media(Column):
    """Parses to records of a content `digest`, the `data`, any `text`, and whether the image is `broken`.

    A gap's digest is 0.
    """

    kind: ClassVar[Modality]
    raw: bool = False
    size: int = 0
    """The side of an image, or the number of tokens of a raw text."""
    encoder: str = ""
    identity: dict[str, Any] = field(default_factory=dict)
    """The frozen encoder's `Backbone`."""
    centre: list[float] = field(default_factory=list)
    slot: int | None = None
    whites: list[int] = field(default_factory=lambda: list(images.WHITES))

    def configure(self, series: pl.Series, table: Table, choices: MediaChoices) -> None:
        self.raw = choices.raw
        self.encoder = resolve_name(self.kind, choices.encoder)
        typical = 0
        if self.kind == "image":
            first = [item for item in media_items(series.head(SAMPLED_IMAGES), table, "image") if item is not None]
            sides = [readable(lambda image: max(images.opened(image).size), item) for item in first]
            typical = int(np.median([side for side in sides if isinstance(side, int)] or [224]))
            spread = series.gather_every(-(-len(series) // SAMPLED_IMAGES) or 1)
            self.whites = images.whites_of(item for item in media_items(spread, table, "image") if item is not None)
        if not self.raw:
            backbone = Backbone.named(self.kind, self.encoder, choices.image_size, typical)
            self.identity = asdict(replace(backbone, whites=self.whites))
            self.size = backbone.size
        else:
            self.size = TOKENS if self.kind == "text" else choices.image_size or int(np.clip(typical, 16, 224))

    def relocate(self, encoder: str) -> None:
        """Take the same weights from another place."""
        name = resolve_name(self.kind, encoder)
        if name != self.encoder and self.identity and load(self.kind, name)[1] != self.identity["fingerprint"]:
            raise InputError(
                f"The model learnt with the encoder {quote(self.encoder, 200)}, and {quote(name, 200)} has other "
                "weights. Leave --encoder out, or start a new model."
            )
        self.encoder = name

    @property
    def raw_space(self) -> Space:
        return Space.of("tokens", self.size) if self.kind == "text" else Space.of("pixels", 3, self.size, self.size)

    def _digested(self, items: list[Any]) -> dict[int, Any]:
        """By row, each item's digest or the error of a broken image. Gaps are left out."""
        digest = text_digest if self.kind == "text" else images.digest
        return {row: readable(digest, item) for row, item in enumerate(items) if item is not None}

    def digests(self, series: pl.Series, table: Table) -> Array:
        """The `digest` of each cell, without encoding it; 0 for a gap or a file that is gone."""
        found = np.zeros(len(series), np.int64)
        for row, result in self._digested(media_items(series, table, self.kind)).items():
            if isinstance(result, bytes):
                found[row] = short_digest(result)
        return found

    def parse(self, series: pl.Series, table: Table, device: str = "cpu") -> Array:
        items = media_items(series, table, self.kind)
        results = self._digested(items)
        digests = {row: result for row, result in results.items() if isinstance(result, bytes)}
        data = self._data([items[row] for row in digests], list(digests.values()), device)
        results |= dict(zip(digests, data, strict=True))
        cell = (
            (np.int32 if self.kind == "text" else np.uint8, self.raw_space.shape)
            if self.raw
            else (np.float32, self.identity["dimension"])
        )
        records = np.zeros(len(items), [("digest", np.int64), ("broken", bool), ("data", *cell), ("text", object)])
        for row, result in results.items():
            if isinstance(result, Exception):
                records["broken"][row] = True
                which = f" {quote(items[row], 200)}" if isinstance(items[row], Path) else ""
                warn(f"{table.where(row)}: the image{which} cannot be read: {result}.")
            else:
                records[row] = short_digest(digests[row]), False, result, None
        if self.kind == "text":
            records["text"] = items
        return records

    def _data(self, items: list[Any], digests: list[bytes], device: str) -> list[Any]:
        if not self.raw:
            backbone = Backbone(**self.identity)
            if backbone.name != self.encoder:
                backbone = replace(backbone, name=self.encoder, revision=None)
            return backbone.embed(items, digests, device)
        if self.kind == "text":
            return list(load("text", self.encoder)[0].tokens(items, self.size)) if items else []
        return [readable(lambda image: images.pixels(image, self.size, whites=self.whites), item) for item in items]

    def adapt(self, values: Array, layout: Layout) -> None:
        present = values["data"][values["digest"] != 0]
        if self.slot is None and not self.raw and len(present):
            self.slot = layout.add(present.shape[1] ** -0.5, present.shape[1])
            self.centre = unit_rows(present).mean(0).tolist()

    def write(self, values: Array, x: Array, layout: Layout) -> None:
        if self.slot is not None:
            present = values["digest"] != 0
            x[present, self.slot : self.slot + len(self.centre)] = centred(
                values["data"][present], np.array(self.centre)
            )


@dataclass
class Image(Media):
    kind = "image"


@dataclass
class Text(Media):
    kind = "text"

    def configure(self, series: pl.Series, table: Table, choices: MediaChoices) -> None:
        super().configure(series, table, choices)
        letters, foreign = (int(series.cast(pl.String).str.count_matches(kind).sum()) for kind in _LETTERS)
        if self.encoder == DEFAULTS["text"] and foreign > FOREIGN_SHARE * letters:
            warn(
                f"Column {quote(self.name)} is in a script that the default encoder, which is English, does not know. "
                f"A new model with --encoder {MULTILINGUAL} would understand it better."
            )

    def terms(self, values: Array) -> "csr_array":
        return hashed_ngrams(values["text"].tolist())

"""The values of an input's columns, in the two forms that are watched: numbers and categories."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from driftsieve.core.arrays import Array, widen
from driftsieve.core.random import random_stream
from driftsieve.data.table import fold
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.table import TableEncoder

DIRECTIONS = 24
"""Images, texts, tags and sparse rows are watched along so many random directions of their features."""

Role: TypeAlias = Literal["number", "date", "content", "direction"]
"""`content` is the hash of an image, text or sparse row, which shows gaps and repeats."""


@dataclass(frozen=True)
class Readings:
    """Shaped (columns, rows). A gap is NaN among numbers, and "" among categories. Columns are only appended."""

    numbers: Array
    categories: Array
    number_names: list[str]
    roles: list[Role]
    category_names: list[str]

    def __len__(self) -> int:
        return self.numbers.shape[1]

    def __getitem__(self, rows: slice | Array) -> "Readings":
        return Readings(
            self.numbers[:, rows], self.categories[:, rows], self.number_names, self.roles, self.category_names
        )

    def after(self, earlier: "Readings") -> "Readings":
        """With earlier rows in front. Those had gaps in any column that they lack."""

        def joined(first: Array, second: Array, gap: Any) -> Array:
            return np.concatenate([widen(first, len(second), 0, gap), second], axis=1)

        both = joined(earlier.numbers, self.numbers, np.nan), joined(earlier.categories, self.categories, "")
        return Readings(*both, self.number_names, self.roles, self.category_names)

    def column(self, name: str) -> Array:
        if name in self.category_names:
            return self.categories[self.category_names.index(name)]
        return self.numbers[self.number_names.index(name)]

    def columns(self) -> dict[str, Array]:
        """The numbers, dates and categories, as their columns parsed them."""
        numbers = zip(self.number_names, self.numbers, self.roles, strict=True)
        plain = {name: values for name, values, role in numbers if role in ("number", "date")}
        return plain | dict(zip(self.category_names, self.categories, strict=True))

    def gaps(self) -> dict[str, int]:
        """The number of empty cells in each column that has any."""
        counts = np.isnan(self.numbers).sum(1).tolist() + [values.count("") for values in self.categories.tolist()]
        return {name: n for name, n in zip(self.number_names + self.category_names, counts, strict=True) if n}


def sketch(x: Array) -> Array:
    """Vectors as they are, tokens as hashed counts, and pixels as the mean and contrast of each channel."""
    if x.dtype.kind == "f":
        return x.reshape(len(x), -1)
    if x.ndim == 2:
        cells = (np.arange(len(x))[:, None] * 64 + x % 64).ravel()
        return np.bincount(cells, x.ravel() > 0, len(x) * 64).reshape(len(x), 64)
    pixels = x[..., ::4, ::4].reshape(len(x), x.shape[1], -1) / 64 - 2
    return np.hstack([pixels.mean(2), pixels.std(2)])


def sampling_keys(positions: Array) -> Array:
    """A number in [0, 1) for each position. The lowest make an even sample that follows no period in the rows."""
    return positions * 0.6180339887498949 % 1


@lru_cache(16)
def even_sample(length: int, size: int) -> slice | Array:
    return slice(None) if length <= size else np.sort(np.argpartition(sampling_keys(np.arange(length)), size)[:size])


@lru_cache(4)
def _directions(width: int) -> Array:
    return random_stream(0, "directions").standard_normal((width, DIRECTIONS), np.float32)


def read(encoder: TableEncoder, cells: Cells, x: Array | None = None, time: str | None = None) -> Readings:
    """`x` holds the cells' features, if they are at hand. The `time` column is bound to move, as a date is."""
    numbers, categories, number_names, category_names = [], [], [], []
    roles: list[Role] = []
    for name, column in encoder.columns.items():
        values = cells.values[name]
        if values.dtype == object:
            categories.append(values)
            category_names.append(name)
        elif not values.dtype.names:
            numbers.append(values)
            number_names.append(name)
            roles.append("date" if column.kind in ("date", "time") or (time and fold(name) == fold(time)) else "number")
        else:
            numbers.append(np.where(values["digest"] == 0, np.nan, values["digest"] >> 32))
            number_names.append(name)
            roles.append("content")
        if values.dtype.names or column.is_watched_by_features:
            x = encoder.encode(cells) if x is None else x
            own = x[:, np.array(encoder.owners) == name] if encoder.owners else sketch(x)
            is_empty = values["digest"] == 0 if values.dtype.names else values == ""
            numbers.extend(np.where(is_empty, np.nan, (own @ _directions(own.shape[1])).T))
            number_names += [name] * DIRECTIONS
            roles += ["direction"] * DIRECTIONS
    return Readings(
        np.array(numbers, float).reshape(len(numbers), len(cells)),
        np.array(categories, object).reshape(len(categories), len(cells)),
        number_names,
        roles,
        category_names,
    )

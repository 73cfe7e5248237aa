"""What a loader returns, and what loaders share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError
from driftsieve.core.random import random_stream


@dataclass(frozen=True)
class Split:
    """Items with their true classes, the index of each one's domain, and any labels that people gave them."""

    items: Sequence[Any]
    labels: Array
    domains: Array
    human: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "Split":
        human = {name: labels[rows] for name, labels in self.human.items()}
        return Split([self.items[row] for row in rows], self.labels[rows], self.domains[rows], human)


@dataclass(frozen=True)
class DataSet:
    modality: Literal["image", "text", "skeleton"]
    classes: list[str]
    domains: list[str]
    """In the order in which they arrive."""
    train: Split
    test: Split
    classes_per_task: int | None = None
    """For a class-incremental set, whose classes are numbered in the order of their tasks."""
    confusions: Array | None = None
    """The class that each class is mistaken for under `asym` noise."""
    note: str = ""
    """How this copy departs from the published set-up."""


def one_domain(items: Sequence[Any], labels: Any, human: dict[str, Array] | None = None) -> Split:
    return Split(items, np.asarray(labels, np.int64), np.zeros(len(items), np.int64), human or {})


def hold_out(everything: Split) -> tuple[Split, Split]:
    """A fixed 80/20 split of each domain."""
    held, rng = np.zeros(len(everything), bool), random_stream(0, "split")
    for domain in np.unique(everything.domains):
        rows = rng.permutation(np.flatnonzero(everything.domains == domain))
        held[rows[int(0.8 * len(rows)) :]] = True
    return everything.take(np.flatnonzero(~held)), everything.take(np.flatnonzero(held))


def search(folder: Path, pattern: str) -> Path | None:
    """The first match in the folder, or up to three levels below it."""
    return next((path for depth in range(4) for path in sorted(folder.glob("*/" * depth + pattern))), None)


def locate(folder: Path, *patterns: str) -> Path:
    if found := next(filter(None, (search(folder, pattern) for pattern in patterns)), None):
        return found
    raise InputError(f"{folder} holds no {' or '.join(patterns)}. Point --data at the folder with this data set.")


def codes(values: Sequence[Any], classes: Sequence[Any]) -> Array:
    index = {name: position for position, name in enumerate(classes)}
    return np.array([index[value] for value in values], np.int64)

"""What a loader returns, and what loaders share."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.io.matlab import MatReadError

from driftsieve.core.arrays import Array
from driftsieve.core.errors import DriftsieveError, InputError, warn
from driftsieve.core.random import random_stream

_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, MatReadError, pl.exceptions.PolarsError),
    *(EOFError, OSError, LookupError, ValueError),
)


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


def hold_out(everything: Split, kept: float = 0.8) -> tuple[Split, Split]:
    """A fixed split of each domain, with the share `kept` for training."""
    held, rng = np.zeros(len(everything), bool), random_stream(0, "split")
    for domain in np.unique(everything.domains):
        rows = rng.permutation(np.flatnonzero(everything.domains == domain))
        held[rows[int(kept * len(rows)) :]] = True
    return everything.take(np.flatnonzero(~held)), everything.take(np.flatnonzero(held))


def by_domain_name(
    items: list[Any], labels: list[str], domains: list[Any], order: list[Any], kept: float = 0.8
) -> DataSet:
    """Images that come with no test set, from the names of their classes and domains."""
    classes = sorted(set(labels))
    train, test = hold_out(Split(items, codes(labels, classes), codes(domains, order)), kept)
    return DataSet("image", classes, [str(domain) for domain in order], train, test)


def _by_domain(split: Split) -> list[Array]:
    return [np.flatnonzero(split.domains == domain) for domain in np.unique(split.domains)]


def sample(split: Split, limit: int | None) -> Split:
    """A fixed random subset of each domain, since files are often sorted by class. It holds every smaller subset."""
    if limit is None:
        return split
    rng = random_stream(0, "subset")
    return split.take(np.concatenate([np.sort(rng.permutation(rows)[:limit]) for rows in _by_domain(split)]))


def spread(split: Split, limit: int | None) -> Split:
    """Rows at even steps from the start of each domain to its end, so that sorted classes keep their shares."""
    if limit is None:
        return split
    picks = [rows[np.arange(limit) * len(rows) // limit] if limit < len(rows) else rows for rows in _by_domain(split)]
    return split.take(np.concatenate(picks))


def search(folder: Path, pattern: str) -> Path | None:
    """The first match in the folder, or up to three levels below it. Letters match in either case."""
    pattern = "".join(f"[{sign.lower()}{sign.upper()}]" if sign.isalpha() else sign for sign in pattern)
    return next((path for depth in range(4) for path in sorted(folder.glob("*/" * depth + pattern))), None)


def locate(folder: Path, *patterns: str) -> Path:
    if found := next(filter(None, (search(folder, pattern) for pattern in patterns)), None):
        return found
    raise InputError(f"{folder} holds no {' or '.join(patterns)}. Point --data at the folder with this data set.")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a damaged or mistaken file raises, such as a web page saved under its name, into one line."""
    try:
        yield
    except (DriftsieveError, FileNotFoundError, PermissionError):
        raise
    except _DAMAGE:
        raise InputError(f"{path} is not {kind}, or is damaged. Download it again.") from None


def check_count(what: str, found: int, published: int) -> None:
    if found != published:
        warn(f"{what} has {found:,} rows here and {published:,} in the paper, so figures may not be comparable.")


def codes(values: Sequence[Any], classes: Sequence[Any]) -> Array:
    index = {name: position for position, name in enumerate(classes)}
    return np.array([index[value] for value in values], np.int64)

"""Corrupting labels for experiments."""

from dataclasses import dataclass

import numpy as np
import scipy

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError, alternatives, quote

MISTAKES = ("days", "sources", "spurious", "missed")
"""Made-up errors that follow the patterns of real ones: see `mistakes`."""
KINDS = ("none", "sym", "pair", "asym", "inst", *MISTAKES, "human")
BAD_DAYS = (2, 5, 8, 9, 14, 17, 11, 19, 3, 15, 6, 12, 18, 4, 10, 16, 7, 13, 1, 0)
"""The batches of every twenty, in the order in which they go bad as the rate rises."""
SOURCES, BAD_SOURCES, GOOD_SOURCE_RATE = 5, 2, 0.05


@dataclass(frozen=True)
class NoiseSpec:
    """`none`, `KIND:RATE`, or `human:COLUMN`."""

    kind: str = "none"
    rate: float = 0.0
    column: str = ""

    @classmethod
    def parse(cls, text: str) -> "NoiseSpec":
        kind, _, argument = text.partition(":")
        if kind not in KINDS:
            raise InputError(f"There is no noise kind {quote(kind)}. {alternatives(kind, KINDS)}")
        if kind == "none":
            return cls()
        if kind == "human":
            if not argument:
                raise InputError("Human noise needs the column that holds those labels, as in human:worse_label.")
            return cls(kind, column=argument)
        try:
            rate = float(argument)
        except ValueError:
            rate = np.nan
        if not 0 <= rate <= 1:
            raise InputError(f"The noise {quote(text)} needs a rate from 0 to 1, as in {kind}:0.2.")
        return cls(kind, rate) if rate else cls()

    def __str__(self) -> str:
        return "none" if self.kind == "none" else f"{self.kind}:{self.column or self.rate}"


def symmetric(labels: Array, n_classes: int, rate: float, rng: np.random.Generator) -> Array:
    """With probability `rate`, one of the other classes."""
    flip = rng.random(len(labels)) < rate
    return np.where(flip, (labels + rng.integers(1, max(n_classes, 2), len(labels))) % n_classes, labels)


def symmetric_exactly(labels: Array, n_classes: int, rate: float, rng: np.random.Generator) -> Array:
    """As `symmetric`, but exactly that share of each class flips, as in the class-incremental benchmarks."""
    noisy = labels.copy()
    for label in range(n_classes):
        rows = rng.permutation(np.flatnonzero(labels == label))
        rows = rows[: round(rate * len(rows))]
        noisy[rows] = symmetric(labels[rows], n_classes, 1, rng)
    return noisy


def mapped(labels: Array, destination: Array, rate: float, rng: np.random.Generator) -> Array:
    """With probability `rate`, the class's `destination`."""
    return np.where(rng.random(len(labels)) < rate, destination[labels], labels)


def instance_distributions(
    labels: Array, inputs: Array, n_classes: int, rate: float, rng: np.random.Generator
) -> Array:
    """Each row's distribution over labels, after Cheng et al. (ICLR 2021).

    A row flips with its own probability, from a normal around `rate` that is truncated to (0, 1). One random linear
    map of its raw input decides where to. On 0–255 pixels most flips land in one or two classes.
    """
    flip = scipy.stats.truncnorm.rvs(-rate / 0.1, (1 - rate) / 0.1, rate, 0.1, len(labels), random_state=rng)
    flat = inputs.reshape(len(inputs), -1)
    projection = rng.normal(size=(flat.shape[1], n_classes))
    scores = np.concatenate([flat[rows] @ projection for rows in chunks(len(flat), 256)])
    own = np.arange(len(labels)), labels
    scores[own] = -np.inf
    distributions = flip[:, None] * scipy.special.softmax(scores, axis=1)
    distributions[own] = 1 - flip
    return distributions


def mistakes(
    labels: Array, n_classes: int, noise: NoiseSpec, rng: np.random.Generator, batch_size: int = 1000
) -> tuple[Array, Array | None]:
    """The given labels under one of `MISTAKES`, and for `sources` who gave each.

    - `days`: that share of the batches has random labels.
    - `sources`: two of five sources are wrong at that rate, and the others for 5% of their rows.
    - `spurious`: that share of the commonest class is given the second commonest.
    - `missed`: that share of the second commonest class is given the commonest.
    """
    draws = rng.random(len(labels))
    other = (labels + rng.integers(1, n_classes, len(labels))) % n_classes
    sources = rng.integers(0, SOURCES, len(labels))
    if noise.kind == "sources":
        return np.where(draws < np.where(sources < BAD_SOURCES, noise.rate, GOOD_SOURCE_RATE), other, labels), sources
    if noise.kind == "days":
        days = np.arange(len(labels)) // batch_size % len(BAD_DAYS)
        is_bad = np.isin(days, BAD_DAYS[: round(noise.rate * len(BAD_DAYS))])
        return np.where(is_bad & (draws < 1 - 1 / n_classes), other, labels), None
    first, second = np.argsort(-np.bincount(labels, minlength=n_classes), kind="stable")[:2]
    origin, destination = (first, second) if noise.kind == "spurious" else (second, first)
    return np.where((labels == origin) & (draws < noise.rate), destination, labels), None


def corrupt(
    labels: Array,
    n_classes: int,
    noise: NoiseSpec,
    rng: np.random.Generator,
    inputs: Array | None = None,
    destination: Array | None = None,
) -> Array:
    """Synthetic noise. `inst` needs the raw `inputs`, and `asym` each class's `destination`."""
    if noise.kind == "none" or n_classes < 2:
        return labels
    if noise.kind in MISTAKES:
        return mistakes(labels, n_classes, noise, rng)[0]
    if noise.kind == "sym":
        return symmetric(labels, n_classes, noise.rate, rng)
    if noise.kind == "pair":
        return mapped(labels, (np.arange(n_classes) + 1) % n_classes, noise.rate, rng)
    if noise.kind == "asym" and destination is not None:
        return mapped(labels, destination, noise.rate, rng)
    if noise.kind == "inst" and inputs is not None:
        cumulative = instance_distributions(labels, inputs, n_classes, noise.rate, rng).cumsum(1)
        return (rng.random(len(labels))[:, None] > cumulative[:, :-1]).sum(1)
    raise InputError(f"The noise {noise} is not defined for these data. Use sym or pair.")

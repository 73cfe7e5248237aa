"""Small data and helpers that tests share."""

import csv
import io
import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from driftsieve.core.batch import Batch
from driftsieve.core.space import Space
from driftsieve.methods import registry
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure

METHODS = list(registry.entries())
NEURAL = [name for name in METHODS if name != "sieve"]
WORDS = {"sport": ["goal", "match", "team", "score", "coach"], "money": ["bank", "stock", "price", "loan", "trade"]}
_QUICK = {"epochs": 2, "fit_epochs": 3, "buffer_size": 60, "width": 32, "minibatch": 16}
_QUICK |= {"expert_epochs": 2, "base_epochs": 2}


class Outcome(NamedTuple):
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def unavailable(reason):
    """Skip, except in CI, where everything must be at hand."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def quick(method, **options):
    """Options that make a method small and fast."""
    fields = registry.load(method).Options.model_fields
    return {name: value for name, value in _QUICK.items() if name in fields} | options


def blobs(n, classes=(0, 1, 2), seed=0, spread=0.5, width=6):
    """Well separated classes: class k sits at 3 on axis k."""
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, n)
    return (3 * np.eye(width)[y] + rng.normal(0, spread, (n, width))).astype(np.float32), y


def batch(n, classes=(0, 1, 2), seed=0, start=0):
    return Batch(*blobs(n, classes, seed), start + np.arange(n))


def flip(y, rate, n_classes=3, seed=0, pair=False):
    rng = np.random.default_rng(seed + 1000)
    offset = 1 if pair else rng.integers(1, n_classes, len(y))
    return np.where(rng.random(len(y)) < rate, (y + offset) % n_classes, y)


def driver(method, n_classes=3, space=None, seed=0, **options):
    context = Context(space or Space.of("table", 6), n_classes, seed)
    return Driver(method, configure(method, quick(method, **options)), context)


def same(first, second):
    """Whether two state trees are equal, bit for bit."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")
    return first == second


def orders(n, seed=0):
    """A table of mixed types. An order is late if it is large, unless it goes to Lyon, where the rule is reversed."""
    rng = np.random.default_rng(seed)
    amount, city = rng.lognormal(6.5, 1, n).round(2), rng.choice(["Zürich", "Oslo", "Lyon"], n)
    return pl.DataFrame(
        {
            "order": [f"o{seed}-{row}" for row in range(n)],
            "day": (np.datetime64("2024-01-13") + rng.integers(0, 300, n)).astype(str),
            "amount": amount,
            "city": city,
            "member": rng.choice(["true", "false"], n),
            "label": np.where((amount > 700) ^ (city == "Lyon"), "late", "fine"),
        }
    )


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def pictures(n, seed=0, size=20):
    """Noisy red or blue squares, shaped (n, size, size, 3), and their labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    pixels = np.array([[200, 30, 30], [30, 30, 200]])[y][:, None, None] + rng.integers(-30, 30, (n, size, size, 3))
    return pixels.astype(np.uint8), np.array(["red", "blue"])[y]


def sentences(n, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(WORDS), n)
    return [" ".join(rng.choice(WORDS[label], 6)) for label in labels], labels

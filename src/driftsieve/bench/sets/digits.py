"""The digit streams P1 and P2 of the CNLDD paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from driftsieve.bench.sets.base import DataSet, Split, check_count, locate, reading, search
from driftsieve.core.arrays import Array
from driftsieve.core.random import random_stream

ROWS = {"train": 10_000, "test": 2_000}
MATLAB_FILES = {"syn": "synth_{}_32x32.mat", "svhn": "{}_32x32.mat"}


def _domain(folder: Path, name: str, part: str) -> tuple[Sequence[Any], Array]:
    if name in MATLAB_FILES:
        with reading(path := locate(folder, MATLAB_FILES[name].format(part)), "a MATLAB file of digits"):
            file = loadmat(path)
            return list(np.moveaxis(file["X"], -1, 0)), file["y"].ravel() % 10  # SVHN calls zero 10
    with reading(path := locate(folder, f"{name}.npz"), "a NumPy archive of digits"), np.load(path) as archive:
        return list(archive[f"x_{part}"]), archive[f"y_{part}"]


def _split(folder: Path, names: list[str], part: str) -> Split:
    items, labels, domains = [], [], []
    for position, name in enumerate(names):
        images, digits = _domain(folder, name, part)
        rows = random_stream(0, name).permutation(len(digits))[: ROWS[part]]
        if name in ("mnist", "mnist_m", *MATLAB_FILES):
            check_count(f"The {part} part of {name}", len(rows), ROWS[part])
        items += [images[row] for row in rows]
        labels += digits[rows].tolist()
        domains += [position] * len(rows)
    return Split(items, np.array(labels), np.array(domains))


def digits(folder: Path, reverse: bool) -> DataSet:
    """MNIST, MNIST-M, SYN and SVHN; without the last two, USPS and the UCI digits take their places."""
    published = all(search(folder, pattern.format("train")) for pattern in MATLAB_FILES.values())
    names = ["mnist", "mnist_m", *(MATLAB_FILES if published else ("usps", "optdigits"))][:: -1 if reverse else 1]
    note = "" if published else "SYN and SVHN are absent, so USPS and the UCI digits take their places."
    train, test = (_split(folder, names, part) for part in ROWS)
    return DataSet("image", list("0123456789"), names, train, test, note=note)

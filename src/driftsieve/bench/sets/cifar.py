"""CIFAR-10 and CIFAR-100 as sequences of tasks."""

import tarfile
from pathlib import Path

import numpy as np
import polars as pl

from driftsieve.bench.sets.base import DataSet, Split, codes, locate, one_domain
from driftsieve.core.arrays import Array

CIFAR10 = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
# truck → automobile, bird → airplane, deer → horse, cat ↔ dog
CIFAR10_CONFUSIONS = np.array([0, 1, 0, 5, 7, 3, 6, 7, 8, 1])


def _tables(root: Path) -> list[pl.DataFrame]:
    return [pl.read_csv(root / f"{part}.csv.gz") for part in ("train", "test")]


def _archived(root: Path, tables: list[pl.DataFrame], classes: list[str]) -> list[Split]:
    """`images.tar.gz`, with a table of paths and label columns for each part."""
    with tarfile.open(root / "images.tar.gz") as archive:
        files = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
    splits = []
    for table in tables:
        labels = {name: codes(table[name].to_list(), classes) for name in table.columns if "label" in name}
        splits.append(one_domain([files[path] for path in table["path"]], labels.pop("clean_label"), labels))
    return splits


def _binary(paths: list[Path], n_labels: int) -> tuple[list[Array], Array]:
    """The publisher's binary version: each record is its label bytes, then 3 × 32 × 32 pixels."""
    records = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(-1, n_labels + 3072)
    return list(records[:, n_labels:].reshape(-1, 3, 32, 32)), records[:, :n_labels].astype(np.int64)


def _root(folder: Path, name: str, binary: str) -> Path:
    return folder if (folder / "images.tar.gz").exists() else locate(folder, f"{name}/images.tar.gz", binary).parent


def cifar10(folder: Path) -> DataSet:
    root = _root(folder, "cifar10n", "data_batch_1.bin")
    if (root / "images.tar.gz").exists():
        train, test = _archived(root, _tables(root), CIFAR10)
    else:
        parts = (_binary(sorted(root.glob(pattern)), 1) for pattern in ("data_batch_*.bin", "test_batch.bin"))
        train, test = (one_domain(items, labels[:, 0]) for items, labels in parts)
    return DataSet("image", CIFAR10, ["cifar10"], train, test, 2, CIFAR10_CONFUSIONS)


def cifar100(folder: Path) -> DataSet:
    """Classes are ordered by superclass: a task is two whole ones, and a class is confused with the next of five."""
    root = _root(folder, "cifar100", "train.bin")
    if (root / "images.tar.gz").exists():
        tables = _tables(root)
        classes = tables[0].unique("clean_label").sort("superclass", "clean_label")["clean_label"].to_list()
        train, test = _archived(root, tables, classes)
    else:
        parts = [_binary([root / name], 2) for name in ("train.bin", "test.bin")]
        order = np.unique(parts[0][1], axis=0)[:, 1].tolist()
        classes = [str(fine) for fine in order]
        train, test = (one_domain(items, codes(labels[:, 1].tolist(), order)) for items, labels in parts)
    index = np.arange(len(classes))
    return DataSet("image", classes, ["cifar100"], train, test, 10, index // 5 * 5 + (index + 1) % 5)

"""CIFAR-10 and CIFAR-100 as sequences of tasks, with the human labels of CIFAR-N where they are at hand."""

import tarfile
from pathlib import Path

import numpy as np
import polars as pl

from driftsieve.bench.sets.base import DataSet, Split, check_count, codes, locate, one_domain, reading, search
from driftsieve.bench.sets.pickled import read_arrays
from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError

CIFAR10 = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
# truck → automobile, bird → airplane, deer → horse, cat ↔ dog
CIFAR10_CONFUSIONS = np.array([0, 1, 0, 5, 7, 3, 6, 7, 8, 1])
TRAIN_ROWS, TEST_ROWS = 50_000, 10_000


def _tables(root: Path) -> list[pl.DataFrame]:
    tables = []
    for path in (root / "train.csv.gz", root / "test.csv.gz"):
        with reading(path, "a table of paths and labels"):
            tables.append(pl.read_csv(path).select("path", "clean_label", pl.exclude("path", "clean_label")))
    return tables


def _archived(root: Path, tables: list[pl.DataFrame], classes: list[str]) -> list[Split]:
    """`images.tar.gz`, with a table of paths and label columns for each part."""
    with (
        reading(root / "images.tar.gz", "a tar archive of the listed images"),
        tarfile.open(root / "images.tar.gz") as tar,
    ):
        files = {member.name: file.read() for member in tar if (file := tar.extractfile(member))}
        parts = [[files[path] for path in table["path"]] for table in tables]
    splits = []
    for table, items in zip(tables, parts, strict=True):
        labels = {name: codes(table[name].to_list(), classes) for name in table.columns if "label" in name}
        splits.append(one_domain(items, labels.pop("clean_label"), labels))
    return splits


def _published(paths: list[Path], columns: tuple[str, ...]) -> tuple[list[Array], Array]:
    """Images, and a column of labels for each name, from the publisher's binary version or its Python version.

    A binary record is its label bytes and then 3 × 32 × 32 pixels. A Python batch is a dict with the same pixels.
    """
    pixels, labels = [], []
    for path in paths:
        with reading(path, "a batch of CIFAR"):
            if path.suffix == ".bin":
                records = np.fromfile(path, np.uint8).reshape(-1, len(columns) + 3072)
                data, named = records[:, len(columns) :], records[:, : len(columns)]
            else:
                batch = read_arrays(path, "data", *columns)
                data, named = batch["data"], np.column_stack([batch[name] for name in columns])
            pixels += list(np.reshape(data, (len(named), 3, 32, 32)))
            labels.append(named.astype(np.int64))
    return pixels, np.concatenate(labels)


def _human(folder: Path, name: str, clean: Array) -> dict[str, Array]:
    """CIFAR-N's columns. Its rows are in the publisher's order, which its own copy of the clean labels confirms."""
    if not (path := search(folder, name)):
        return {}
    columns = {name: np.ravel(labels) for name, labels in read_arrays(path, "clean_label").items()}
    if not np.array_equal(columns.pop("clean_label"), clean):
        raise InputError(f"The clean labels of {path} are not those of the images. Use CIFAR as published, or move it.")
    return {name: labels.astype(np.int64) for name, labels in columns.items() if "coarse" not in name}


def _root(folder: Path, name: str, *published: str) -> Path:
    return folder if (folder / "images.tar.gz").exists() else locate(folder, f"{name}/images.tar.gz", *published).parent


def _counted(name: str, train: Split, test: Split) -> tuple[Split, Split]:
    check_count(f"{name}'s training set", len(train), TRAIN_ROWS)
    check_count(f"{name}'s test set", len(test), TEST_ROWS)
    return train, test


def cifar10(folder: Path) -> DataSet:
    root = _root(folder, "cifar10n", "data_batch_1.bin", "data_batch_1")
    if (root / "images.tar.gz").exists():
        train, test = _archived(root, _tables(root), CIFAR10)
    else:
        suffix = ".bin" if (root / "data_batch_1.bin").exists() else ""
        items, labels = _published(sorted(root.glob(f"data_batch_[1-5]{suffix}")), ("labels",))
        train = one_domain(items, labels[:, 0], _human(folder, "CIFAR-10_human.pt", labels[:, 0]))
        items, labels = _published([root / f"test_batch{suffix}"], ("labels",))
        test = one_domain(items, labels[:, 0])
    return DataSet("image", CIFAR10, ["cifar10"], *_counted("CIFAR-10", train, test), 2, CIFAR10_CONFUSIONS)


def cifar100(folder: Path) -> DataSet:
    """Classes are ordered by superclass: a task is two whole ones, and a class is confused with the next of five."""
    python = folder.name == "cifar-100-python"
    root = folder if python else _root(folder, "cifar100", "train.bin", "cifar-100-python/train")
    if (root / "images.tar.gz").exists():
        tables = _tables(root)
        classes = tables[0].unique("clean_label").sort("superclass", "clean_label")["clean_label"].to_list()
        train, test = _archived(root, tables, classes)
    else:
        suffix, columns = ".bin" if (root / "train.bin").exists() else "", ("coarse_labels", "fine_labels")
        (items, labels), (test_items, test_labels) = (
            _published([root / f"{part}{suffix}"], columns) for part in ("train", "test")
        )
        order = np.unique(labels, axis=0)[:, 1].tolist()
        classes, human = [str(fine) for fine in order], _human(folder, "CIFAR-100_human.pt", labels[:, 1])
        human = {name: codes(column.tolist(), order) for name, column in human.items()}
        train = one_domain(items, codes(labels[:, 1].tolist(), order), human)
        test = one_domain(test_items, codes(test_labels[:, 1].tolist(), order))
    index = np.arange(len(classes))
    confusions = index // 5 * 5 + (index + 1) % 5
    return DataSet("image", classes, ["cifar100"], *_counted("CIFAR-100", train, test), 10, confusions)

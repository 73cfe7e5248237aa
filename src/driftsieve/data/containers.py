"""Inputs that are not tables on disk: folders of images, and NumPy files."""

import hashlib
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError, listing, quote, warn
from driftsieve.data import folders, images
from driftsieve.data.frames import as_table, from_items
from driftsieve.data.reading import Request
from driftsieve.data.table import Table
from driftsieve.data.values import as_labels

MAX_ARCHIVE = 4 * 2**30
NAMES_A_WARNING = 50


def folder_digest(folder: Path, files: list[Path]) -> str:
    total = hashlib.sha256()
    for path in files:
        total.update(path.relative_to(folder).as_posix().encode(errors="replace"))
        total.update(images.digest(path) if path.is_file() else b"")
    return total.hexdigest()


def read_folder(folder: Path, name: str, mixed: bool) -> Table:
    """`class/image` files. An image beside the class folders has no label.

    The order on disk is by class, which is no order in time. If `mixed`, take the order of the paths' hashes.
    """
    relative = [path.relative_to(folder) for path in images.files_under(folder)]
    others = sorted({path.relative_to(folder) for path in folders.files_under(folder)} - set(relative))
    if not relative:
        found = f", only {listing(others)}" if others else ""
        raise InputError(
            f"{name} holds no images and no tables{found}. Give a folder of class/image files or of tables, or a file."
        )
    for some in chunks(len(others), NAMES_A_WARNING):
        warn(f"{name}: passed over {listing(others[some], NAMES_A_WARNING)}: not in a known image format.")
    if mixed:
        relative.sort(key=lambda path: hashlib.sha256(path.as_posix().encode(errors="replace")).digest())
    return replace(
        from_items([folder / path for path in relative]),
        source=name,
        unit="image",
        from_text=True,
        own_labels=[path.parts[0] if len(path.parts) > 1 else None for path in relative],
        own_ids=[path.as_posix() for path in relative],
    )


def check_archive(path: Path, name: str) -> None:
    """Archives are unpacked whole."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_ARCHIVE:
        raise InputError(
            f"{name} unpacks to {size / 2**30:.1f} GiB, and the limit is {MAX_ARCHIVE / 2**30:.0f} GiB. "
            "Split it, or save it as CSV, Parquet or .npy."
        )


def read(request: Request) -> Iterator[Table]:
    return request.cut(read_arrays(request.path, request.name, request.member, request.wanted))


def read_arrays(path: Path, name: str, member: str | None, wanted: Collection[str]) -> Table:
    """A `.npy` file, or from a `.npz` file the inputs and the labels that `wanted` names.

    The inputs are the `member` array, or `x…` beside labels `y…`, or the only array with rows and columns.
    """
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if not is_archive:
            return replace(_named(np.load(path, mmap_mode="r")), source=name)
        with np.load(path) as archive:
            target = next((key for key in wanted if key in archive and archive[key].ndim == 1), None)
            twins = [key for key in archive if target and key.lower() == "x" + target[1:].lower()]
            choices = [member] if member else twins or [key for key in archive if archive[key].ndim > 1]
            if len(choices) != 1 or choices[0] not in archive:
                raise InputError(
                    f"{name} holds the arrays {listing(archive)}. Name the one with the inputs, as in {path.name}:NAME."
                )
            table = replace(as_table(archive[choices[0]]), source=name)
            labels = None if target is None else as_labels(archive[target].tolist())
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} cannot be read: {error}. Save arrays of numbers or text, not of objects.") from None
    if labels is not None and len(labels) != len(table):
        raise InputError(f"{name} has {len(table)} rows of inputs, but {len(labels)} labels in {quote(target)}.")
    return replace(table, own_labels=labels)


def _named(array: Array) -> Table:
    """A table whose columns can be named, as `x0`, `x1` and so on, so that one can be the label."""
    if array.dtype.names:
        return as_table({name: array[name] for name in array.dtype.names})
    return replace(as_table(array), positional=array.ndim != 2)

"""PACS as the CNLDD paper streams it, and two streams of its images in which a single mechanism must act."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import numpy as np

from driftsieve.bench.sets.base import DataSet, Split, by_domain_name, check_count, locate, reading
from driftsieve.core.errors import InputError, warn
from driftsieve.core.random import random_stream
from driftsieve.data import images

PACS_STYLES = ["sketch", "cartoon", "art_painting", "photo"]
ROWS = 9991
RARE_ROWS, SWAP_ROWS = (200, 200, 200, 3000), 3200
DERIVED = "dct2_images"
"""A folder of cosine transforms, under the images' own names, that a common copy has beside `pacs_data`."""


def _originals(names: Sequence[PurePath], source: Path) -> list[Any]:
    """The names that end in `style/class/image`, less derived and hidden files, in the order of those three parts."""
    found = [
        name
        for name in names
        if len(name.parts) >= 3
        and name.parts[-3].lower() in PACS_STYLES
        and name.name.lower().endswith(images.SUFFIXES)
        and not name.name.startswith(".")
        and DERIVED not in (part.lower() for part in name.parts)
    ]
    if not found:
        raise InputError(f"{source} holds no images as style/class/image, other than in {DERIVED}. Use all of PACS.")
    return sorted(found, key=lambda name: "/".join(name.parts[-3:]))


def _is_whole(item: Any, name: PurePath) -> bool:
    try:
        images.opened(item)
    except images.BrokenImageError as error:
        warn(f"PACS goes without {'/'.join(name.parts[-3:])}, which cannot be read: {error}.")
        return False
    return True


def pacs(folder: Path) -> DataSet:
    """`style/class/image` files, in a zip or a folder."""
    found = locate(folder, "pacs*.zip", "pacs_data", "art_painting")
    if found.is_dir():
        root = found.parent if found.name.lower() == "art_painting" else found
        styles = [path for path in (*root.glob("*"), *root.glob("*/*")) if path.name.lower() in PACS_STYLES]
        items = names = _originals([path for style in styles for path in images.files_under(style)], root)
    else:
        with reading(found, "a zip archive"), zipfile.ZipFile(found) as archive:
            members = {PurePosixPath(member): member for member in archive.namelist()}
            names = _originals(list(members), found)
            items = [archive.read(members[name]) for name in names]
    whole = [(item, name.parts) for item, name in zip(items, names, strict=True) if _is_whole(item, name)]
    check_count("PACS", len(whole), ROWS)
    labels, domains = [parts[-2] for _, parts in whole], [parts[-3].lower() for _, parts in whole]
    return by_domain_name([item for item, _ in whole], labels, domains, PACS_STYLES)


def pacs_rare(folder: Path) -> DataSet:
    """A few photos, paintings and cartoons, and then so many sketches that a uniform sample holds little else."""
    whole, rng = pacs(folder), random_stream(0, "rare styles")
    styles = (np.flatnonzero(whole.train.domains == domain) for domain in reversed(range(len(PACS_STYLES))))
    rows = [rng.permutation(rows)[:count] for rows, count in zip(styles, RARE_ROWS, strict=True)]
    train, test = (
        replace(split, domains=len(PACS_STYLES) - 1 - split.domains)
        for split in (whole.train.take(np.concatenate(rows)), whole.test)
    )
    return replace(whole, domains=PACS_STYLES[::-1], train=train, test=test)


def pacs_swap(folder: Path) -> DataSet:
    """All styles mixed. Halfway, two pairs of classes swap their names, and the test rows have the new ones."""
    whole = pacs(folder)
    train = whole.train.take(random_stream(0, "swap").permutation(len(whole.train))[:SWAP_ROWS])
    after, swapped = np.arange(len(train)) >= len(train) // 2, np.array([1, 0, 3, 2, *range(4, len(whole.classes))])
    return replace(
        whole,
        domains=["before", "after"],
        train=Split(train.items, np.where(after, swapped[train.labels], train.labels), after.astype(np.int64)),
        test=Split(whole.test.items, swapped[whole.test.labels], np.ones(len(whole.test), np.int64)),
    )

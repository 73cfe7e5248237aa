"""The streams of the CNLDD paper, other than digits, and AG News with its human labels."""

import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from driftsieve.bench.sets.base import DataSet, Split, codes, hold_out, locate, one_domain
from driftsieve.data import images

PACS_STYLES = ["sketch", "cartoon", "art_painting", "photo"]
FMOW_CLASSES = 10


def _images_by_domain(items: list[Any], labels: list[str], domains: list[Any], order: list[Any]) -> DataSet:
    classes = sorted(set(labels))
    train, test = hold_out(Split(items, codes(labels, classes), codes(domains, order)))
    return DataSet("image", classes, [str(domain) for domain in order], train, test)


def pacs(folder: Path) -> DataSet:
    """`style/class/image` files, in a zip or a folder."""
    found = locate(folder, "pacs*.zip", "art_painting")
    items: list[Any]
    if found.is_dir():
        items = [path for style in sorted(PACS_STYLES) for path in images.files_under(found.parent / style)]
        names = [path.parts for path in items]
    else:
        with zipfile.ZipFile(found) as archive:
            members = sorted(name for name in archive.namelist() if name.lower().endswith(images.SUFFIXES))
            items, names = [archive.read(name) for name in members], [PurePosixPath(name).parts for name in members]
    return _images_by_domain(items, [name[-2] for name in names], [name[-3] for name in names], PACS_STYLES)


def yearbook(folder: Path) -> DataSet:
    """The portraits of Ginosar et al. as `F/YEAR_….png` and `M/YEAR_….png`, from 1930 on, a year a domain."""
    root = locate(folder, "F/[12][0-9][0-9][0-9]_*").parent.parent
    paths = [path for label in "FM" for path in images.files_under(root / label) if int(path.name[:4]) >= 1930]
    years = [int(path.name[:4]) for path in paths]
    return _images_by_domain(paths, [path.parent.name for path in paths], years, sorted(set(years)))


def fmow(folder: Path) -> DataSet:
    """WILDS' `rgb_metadata.csv` and `images/rgb_img_ROW.png`: the ten largest classes, a year a domain."""
    table = locate(folder, "rgb_metadata.csv")
    rows = pl.read_csv(table, infer_schema=False).with_row_index("row").filter(pl.col("split") != "seq")
    sizes = rows["category"].value_counts().sort(["count", "category"], descending=[True, False])
    rows = rows.filter(pl.col("category").is_in(sizes["category"].head(FMOW_CLASSES).to_list()))
    paths = [table.parent / "images" / f"rgb_img_{row}.png" for row in rows["row"]]
    years = rows["timestamp"].str.head(4).to_list()
    return _images_by_domain(paths, rows["category"].to_list(), years, sorted(set(years)))


def ag_news(folder: Path) -> DataSet:
    root = folder if folder.name == "noisy_ag_news" else locate(folder, "noisy_ag_news")
    train, test = (pl.read_csv(locate(root, f"{part}.csv.gz")) for part in ("train", "test"))
    classes = sorted(train["clean_label"].unique())
    human = {"noisy_label": codes(train["noisy_label"].to_list(), classes)}
    return DataSet(
        "text",
        classes,
        ["news"],
        one_domain(train["text"].to_list(), codes(train["clean_label"].to_list(), classes), human),
        one_domain(test["text"].to_list(), codes(test["clean_label"].to_list(), classes)),
    )

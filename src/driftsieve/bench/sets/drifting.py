"""The real streams of the CNLDD paper, as Wild-Time prepares them, and AG News with its human labels."""

from pathlib import Path

import numpy as np
import polars as pl

from driftsieve.bench.sets.base import (
    DataSet,
    Split,
    by_domain_name,
    check_count,
    codes,
    hold_out,
    locate,
    one_domain,
    reading,
)
from driftsieve.data import images

WILD_TIME_SHARE = 0.9
"""The share of each year that Wild-Time gives out for training."""
YEARBOOK_ROWS = 33_431
FMOW_CLASSES, FMOW_TRAIN_ROWS, FMOW_TEST_ROWS = 10, 51_946, 6_432
FMOW_YEARS = {"train": (2002, 2012), "val": (2013, 2015), "test": (2016, 2017)}
"""The years in which WILDS uses each of the original splits. Wild-Time pools these three, and leaves out the rest."""


def yearbook(folder: Path) -> DataSet:
    """The portraits of Ginosar et al. as `F/YEAR_….png` and `M/YEAR_….png`, from 1930 on, a year a domain.

    Those are 37,189. The paper's count is nine tenths of each year, which is Wild-Time's training part. So that part
    is taken, and a fifth of it is held out.
    """
    root = locate(folder, "F/[12][0-9][0-9][0-9]_*").parent.parent
    named = (path for label in "FM" for path in images.files_under(root / label) if path.name[:4].isdigit())
    paths = [path for path in named if int(path.name[:4]) >= 1930]
    everything = Split(paths, np.zeros(len(paths), np.int64), np.array([int(path.name[:4]) for path in paths]))
    part, _ = hold_out(everything, WILD_TIME_SHARE)
    check_count("Yearbook", len(part), YEARBOOK_ROWS)
    paths, years = list(part.items), part.domains.tolist()
    return by_domain_name(paths, [path.parent.name for path in paths], years, sorted(set(years)))


def fmow(folder: Path) -> DataSet:
    """WILDS' `rgb_metadata.csv` and `images/rgb_img_ROW.png`: the ten largest classes, a year a domain.

    As in Wild-Time, a tenth of each year is held out.
    """
    table, year = locate(folder, "rgb_metadata.csv"), pl.col("timestamp").str.head(4).cast(pl.Int64)
    used = pl.any_horizontal((pl.col("split") == name) & year.is_between(*span) for name, span in FMOW_YEARS.items())
    with reading(table, "WILDS' table of FMoW"):
        rows = pl.read_csv(table, infer_schema=False).with_row_index("row").filter(used).with_columns(year=year)
        sizes = rows["category"].value_counts().sort(["count", "category"], descending=[True, False])
    rows = rows.filter(pl.col("category").is_in(sizes["category"].head(FMOW_CLASSES).to_list()))
    paths, years = [table.parent / "images" / f"rgb_img_{row}.png" for row in rows["row"]], rows["year"].to_list()
    data = by_domain_name(paths, rows["category"].to_list(), years, sorted(set(years)), WILD_TIME_SHARE)
    check_count("FMoW's training set", len(data.train), FMOW_TRAIN_ROWS)
    check_count("FMoW's test set", len(data.test), FMOW_TEST_ROWS)
    return data


def _news(path: Path, *columns: str) -> pl.DataFrame:
    with reading(path, "a table of texts and labels"):
        return pl.read_csv(path).select("text", "clean_label", *columns)


def ag_news(folder: Path) -> DataSet:
    root = folder if folder.name == "noisy_ag_news" else locate(folder, "noisy_ag_news")
    train = _news(locate(root, "train.csv.gz"), "noisy_label")
    test = _news(locate(root, "test.csv.gz"))
    classes = sorted(train["clean_label"].unique())
    human = {"noisy_label": codes(train["noisy_label"].to_list(), classes)}
    return DataSet(
        "text",
        classes,
        ["news"],
        one_domain(train["text"].to_list(), codes(train["clean_label"].to_list(), classes), human),
        one_domain(test["text"].to_list(), codes(test["clean_label"].to_list(), classes)),
    )

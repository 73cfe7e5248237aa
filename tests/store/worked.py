"""A folder that a release's command line has worked on for days, with all that lies beside the predictions.

It has ids, times, sources, votes, a renamed class, tracked rows, a review, and a second sheet that is not yet returned.
With that release installed, `python tests/store/worked.py FORMAT` adds its folder.
"""

import contextlib
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from driftsieve.cli.app import main


def orders(day, rows=300):
    """Made by arithmetic, with every seventh label wrong. The column `truth` is no input."""
    row = np.arange(rows) + 1000 * day
    amount = row * 37 % 100
    truth = amount // 34
    classes = np.array(["low", "mid", "high"])
    return pl.DataFrame(
        {
            "order": [f"o{number}" for number in row],
            "day": f"2024-03-{day + 1:02}",
            "amount": amount + 0.5,
            "city": np.array(["Oslo", "Zürich", "Lyon"])[row // 2 % 3],
            "clerk": np.array(["desk 1", "desk 2"])[row // 3 % 2],
            "label": classes[(truth + (row % 7 == 0)) % 3],
            "truth": classes[truth],
        }
    )


def filled(sheet):
    truth = dict(pl.concat(map(orders, range(4))).select("order", "truth").iter_rows())
    return pl.read_csv(sheet).with_columns(reviewed=pl.col("id").replace_strict(truth))


def run(line, output="output.txt"):
    with open(output, "w") as file, contextlib.redirect_stdout(file), contextlib.suppress(SystemExit):
        main(line.split())


def write(version):
    target = Path(__file__).with_name("saved").resolve() / f"worked-{version}.tar.xz"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for day in range(4):
            orders(day).write_csv(f"day{day}.csv")
        roles = "--target label --id order --time day --source clerk --ignore truth"
        run(f"learn model day0.csv day1.csv {roles} --set random_features=8 --keep-commits 2")
        run("review model -n 60 -o first.csv")
        filled("first.csv").write_csv("first.csv")
        run("correct model first.csv")
        run("learn model day2.csv")
        run("classes model --rename mid=middle")
        run("review model -n 40 -o second.csv")
        run("predict model day3.csv --proba --track -o predicted.csv")
        run("audit model -o suspects.csv")
        run("status model --json", "status.json")
        with tarfile.open(target, "x:xz") as archive:
            archive.add(".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False))


if __name__ == "__main__":
    write(int(sys.argv[1]))

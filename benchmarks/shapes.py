"""Inputs of awkward shapes, each beside a plain reference: the tables of docs/results/shapes.md.

python benchmarks/shapes.py --data DIR [PART...]
"""

import os
import subprocess
import sys
import time

import numpy as np
import polars as pl
from common import load, print_rows, run_parts, with_noise
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import OneHotEncoder

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks

OPENING = "This message and its attachments are confidential, and are meant for the named recipient only. " * 30


def percent(*shares):
    return (f"{100 * share:.1f}" for share in shares)


def timed_fit(x, y):
    StreamClassifier().fit(np.arange(3000.0)[:, None], np.arange(3000) % 2)  # so that no import is timed
    started = time.process_time()
    return StreamClassifier().fit(x, y), time.process_time() - started


def order(data):
    """A fifth of the rows, drawn at random, are the test. The others get 20% wrong labels."""
    rows = []
    sets = {"digits": (*load_digits(return_X_y=True), 200)}
    sets |= {name: (*load(data, name), None) for name in ("gas_drift", "insects_gradual")}
    for name, (x, truth, size) in sets.items():
        test, train = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) // 5])
        given = with_noise(truth, 0.2)
        inputs = (
            [train],
            [train[np.argsort(given[train], kind="stable")]],
            [train[np.argsort(truth[train], kind="stable")]],
            *[[train[given[train] == label] for label in np.unique(given)]] * 2,
        )
        memories = [*["mixed"] * 4, "long"]
        models = [StreamClassifier(batch_size=size, options={"memory": memory}) for memory in memories]
        for model, calls in zip(models, inputs, strict=True):
            for part in calls:
                model.partial_fit(x[part], given[part])
        rows.append([f"`{name}`", *percent(*(model.score(x[test], truth[test]) for model in models))])
    orders = ["Shuffled", "Sorted by label", "Sorted by true class", "One input a label", "The same, `memory=long`"]
    print_rows(["Rows", *orders], rows)


def classes(data):
    """Gaussian classes of equal size in 20 columns, for which nearest centroid is the right model."""
    rows = []
    for n_classes, size in ((300, 3000), (1000, 10_000), (5000, 10_000)):
        rng = np.random.default_rng(0)
        centres, y = rng.normal(size=(n_classes, 20)), rng.permutation(size) % n_classes
        truth = rng.integers(n_classes, size=3000)
        x, test = (centres[labels] + rng.normal(size=(len(labels), 20)) for labels in (y, truth))
        model, seconds = timed_fit(x, y)
        scores = model.score(test, truth), NearestCentroid().fit(x, y).score(test, truth)
        rows.append([f"{n_classes:,}", f"{size:,}", *percent(*scores), f"{seconds:.1f}"])
    print_rows(["Classes", "Rows", "`sieve`", "Nearest centroid", "Seconds"], rows)


def categories(data):
    """One column decides the label, by a coin for each of its values. Another is idle."""
    rows = []
    for count in (500, 5000):
        rng = np.random.default_rng(0)
        names, labels = rng.choice(10**6, count, replace=False), rng.integers(2, size=count)
        drawn = rng.integers(count, size=25_000)
        y, train, test = labels[drawn], slice(20_000), slice(20_000, None)
        frame = pl.DataFrame({"shop": names[drawn], "idle": rng.normal(size=len(y))})
        spellings = frame.with_columns(shop=pl.format("shop-{}", "shop")), frame
        scores = [StreamClassifier().fit(own[train], y[train]).score(own[test], y[test]) for own in spellings]
        flags = OneHotEncoder().fit_transform(drawn[:, None])
        scores.append(LogisticRegression().fit(flags[train], y[train]).score(flags[test], y[test]))
        rows.append([f"{count:,}", *percent(*scores)])
    print_rows(["Categories", "As words", "As whole numbers", "One-hot logistic regression"], rows)


def sparse_rows():
    """Thirty entries a row in 50,000 columns. Three of them are among the 250 columns of the row's class."""
    rng = np.random.default_rng(0)
    y, columns = rng.integers(4, size=12_000), rng.integers(50_000, size=(12_000, 30))
    columns[:, :3] = rng.choice(50_000, (4, 250), replace=False)[y[:, None], rng.integers(250, size=(12_000, 3))]
    x = sparse.csr_array((np.ones(columns.size), (np.arange(columns.size) // 30, columns.ravel())), (12_000, 50_000))
    model, seconds = timed_fit(x[:10_000], y[:10_000])
    peer = LogisticRegression().fit(x[:10_000], y[:10_000])
    ours, theirs = percent(*(either.score(x[10_000:], y[10_000:]) for either in (model, peer)))
    print(f"10,000 sparse rows of 50,000 columns: {ours} against logistic regression's {theirs}, in {seconds:.1f} s")


def columns(data):
    # A process inherits its parent's peak, so a small one stands between.
    meter = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss // 1024)"
    work = f"import sys; sys.path.insert(0, {os.path.dirname(__file__)!r}); import shapes; shapes.sparse_rows()"
    command = [sys.executable, "-c", meter, sys.executable, "-c", work]
    line, peak = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    print(f"{line} and {peak} MiB\n")
    widths, rng = (2500, 5000, 10_000, 19_999), np.random.default_rng(0)
    seconds = (timed_fit(rng.normal(size=(100, width)), np.arange(100) % 2)[1] for width in widths)
    print_rows(["100 dense rows, columns", *map("{:,}".format, widths)], [["Seconds", *map("{:.1f}".format, seconds)]])


def texts(data):
    """Test-then-train with the default encoder, beside logistic regression on its features, refitted on all rows."""

    def streamed(cells, given, truth, size):
        model, right = StreamClassifier(), []
        features = load_encoder("text", DEFAULTS["text"])[0].network.encode(cells, normalize_embeddings=True)
        for rows in chunks(len(cells), size):
            if past := rows.start:
                peer = LogisticRegression(C=10, max_iter=300).fit(features[:past], given[:past])
                right.append(np.stack([model.predict(cells[rows]), peer.predict(features[rows])]) == truth[rows])
            model.partial_fit(cells[rows], given[rows])
        return percent(*np.hstack(right).mean(1))

    from driftsieve.encoders.backbone import DEFAULTS
    from driftsieve.encoders.backbone import load as load_encoder

    frame = pl.read_csv(data / "nyt_headlines" / "nyt_headlines.csv.gz")
    headlines, topics = frame.drop("label").to_series().to_list(), frame["label"].to_numpy()
    news = pl.read_csv(data / "noisy_ag_news" / "train.csv.gz", n_rows=600)
    sections, rng = news["clean_label"].to_numpy(), np.random.default_rng(0)
    wishes = {"refund": ["退款", "退钱", "扣费", "账单"], "delivery": ["快递", "包裹", "运输", "签收"]}
    kinds, filler = rng.choice(list(wishes), 600), ["您好", "请问", "昨天", "已经", "怎么", "还没", "谢谢", "麻烦"]
    chinese = ["".join(rng.permutation([*rng.choice(filler, 5), rng.choice(wishes[kind])])) for kind in kinds]
    rows = [
        ["`nyt_headlines`", *streamed(headlines, topics, topics, 300)],
        [
            "600 news items behind 450 words of boilerplate",
            *streamed(list(OPENING + news["text"]), sections, sections, 100),
        ],
        ["600 made-up Chinese tickets", *streamed(chinese, kinds, kinds, 100)],
    ]
    print_rows(["Texts", "`sieve`", "The encoder with logistic regression"], rows)


def outlier(data):
    """Days of 500 rows, with a column that is mostly zero. One of its cells on the first day is 1e30, or is not."""

    def day(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(500, 3))
        x[:, 0] = rng.lognormal(4, 0.8, 500) * (rng.random(500) < 0.4)
        return x, (x[:, 0] > 50) | (x[:, 1] > 1.3)

    rows = []
    for name, value in (("None", 0.0), ("1e30", 1e30)):
        model, days = StreamClassifier(), [day(seed) for seed in range(8)]
        days[0][0][3, 0], days[0][1][3] = value, value > 50 or days[0][0][3, 1] > 1.3
        scores = [model.partial_fit(x, y).score(*day(99)) for x, y in days]
        rows.append([name, *percent(scores[0], scores[1], scores[-1])])
    print_rows(["Wild value", "After day 1", "After day 2", "After day 8"], rows)


if __name__ == "__main__":
    run_parts(__doc__, order, classes, categories, columns, texts, outlier)

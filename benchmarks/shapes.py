"""Inputs of awkward shapes, each beside a plain reference: the tables of docs/results/shapes.md.

python benchmarks/shapes.py --data DIR [PART...]
"""

import io
import pickle
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import numpy as np
import polars as pl
from common import load, load_business, peak_memory, print_rows, run_parts, with_noise
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.preprocessing import OneHotEncoder

from driftsieve import StreamClassifier
from driftsieve.cli.app import main
from driftsieve.core.arrays import chunks

OPENING = "This message and its attachments are confidential, and are meant for the named recipient only. " * 30


def percent(*shares):
    return (f"{100 * share:.1f}" for share in shares)


def order(data):
    """A fifth of the rows, drawn at random, are the test. The others get 20% wrong labels."""
    rows = []
    sets = {"digits": load_digits(return_X_y=True), "insects_gradual": load(data, "insects_gradual")}
    for name, (x, truth) in sets.items():
        test, train = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) // 5])
        given = with_noise(truth, 0.2)
        by_class = [train[given[train] == label] for label in np.unique(given)]
        edited = given.copy()
        edited[train[::50]] = (given[train[::50]] + 1) % (truth.max() + 1)
        by_column = train[np.lexsort((x[train, x.std(0).argmax()], given[train]))]
        frame = pl.DataFrame(x)
        models = [
            StreamClassifier().fit(frame[train], given[train]),
            StreamClassifier().fit(frame[by_column], edited[by_column]),
            from_files([frame[own].with_columns(label=given[own]) for own in by_class]),
            in_calls(frame, given, by_class),
        ]
        rows.append([f"`{name}`", *percent(*(accuracy(model, frame[test], truth[test]) for model in models))])
    print_rows(["Rows", "Shuffled", "Sorted", "A file a class", "A call a class"], rows)


def accuracy(model, frame, truth):
    return (model.predict(frame).astype(int) == truth).mean()


def from_files(frames):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows").mkdir()
        for number, frame in enumerate(frames):
            frame.write_parquet(Path(folder, "rows", f"{number}.parquet"))
        with suppress(SystemExit), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            main(["learn", f"{folder}/model", f"{folder}/rows", "--target", "label"])
        return pickle.loads(pickle.dumps(StreamClassifier.load(f"{folder}/model")))


def in_calls(frame, given, parts, model=None):
    model = model or StreamClassifier()
    for part in parts:
        model.partial_fit(frame[part], given[part])
    return model


def days(data):
    """Each day of 1,000 rows is predicted, and then learnt whole or in a call for each class."""
    frame, truth = load_business(data, "hotel_bookings")
    each_day = np.split(np.arange(len(truth)), len(truth) // 1000)
    scores = []
    for is_split in (False, True):
        model = StreamClassifier()
        right = []
        for number, day in enumerate(each_day):
            if number % 2:
                right.append(accuracy(model, frame[day], truth[day]))
            in_calls(frame, truth, [day[truth[day] == label] for label in (0, 1)] if is_split else [day], model)
        scores.append(np.mean(right))
    print_rows(["Days", "Whole", "A call a class"], [["`hotel_bookings`", *percent(*scores)]])


def gaussian_classes(n_classes):
    """Ten rows of each class, and 3,000 more."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(n_classes, 20))
    y = np.concatenate([rng.permutation(10 * n_classes) % n_classes, rng.integers(n_classes, size=3000)])
    return centres[y] + rng.normal(size=(len(y), 20)), y


def classes(data):
    """Gaussian classes, for which nearest centroid is the right model, and classes of three tight clusters each."""
    rows = []
    for n_classes in (300, 600):
        x, y = gaussian_classes(n_classes)
        rows.append([f"{n_classes} Gaussian classes", *beside(NearestCentroid(), x, y, 3000), "Nearest centroid"])
    for n_classes in (100, 101, 250, 251, 1000):
        rng = np.random.default_rng(0)
        centres = rng.normal(size=(n_classes, 3, 8))
        y = rng.integers(n_classes, size=15 * n_classes + 1000)
        x = centres[y, rng.integers(3, size=len(y))] + rng.normal(0, 0.2, (len(y), 8))
        rows.append([f"{n_classes:,} classes of clusters", *beside(KNeighborsClassifier(1), x, y), "Nearest row"])
    print_rows(["Input", "`sieve`", "Peer", "The peer"], rows)


def beside(peer, x, y, tested=1000):
    models = (model.fit(x[:-tested], y[:-tested]) for model in (StreamClassifier(), peer))
    return percent(*(model.score(x[-tested:], y[-tested:]) for model in models))


def most_classes(data):
    """As a whole command, for its memory."""
    rng = np.random.default_rng(0)
    y = rng.permutation(10_000) % 5000
    x = rng.normal(size=(5000, 20))[y] + rng.normal(size=(10_000, 20))
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(x).with_columns(label=y).write_csv(file := Path(folder, "rows.csv"))
        peak = peak_memory("-m", "driftsieve", "learn", model := Path(folder, "model"), file, "--target", "label")
        size = sum(path.stat().st_size for path in model.rglob("*") if path.is_file())
    print(f"5,000 classes of two rows: {peak:.0f} MiB of memory, and {size / 1e6:.0f} MB on disk\n")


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


def telling_columns(telling):
    """Thirty entries a row in 50,000 columns. One of them is among the few columns of the row's class."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=12_000)
    places = rng.integers(50_000, size=(12_000, 30))
    places[:, 0] = rng.choice(50_000, (4, telling), replace=False)[y, rng.integers(telling, size=12_000)]
    return sparse.csr_array((np.ones(places.size), (np.arange(places.size) // 30, places.ravel())), (12_000, 50_000)), y


def columns(data):
    rows = [[str(count), *beside(LogisticRegression(), *telling_columns(count), 2000)] for count in (50, 250)]
    print_rows(["Telling columns a class", "`sieve`", "Logistic regression"], rows)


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


if __name__ == "__main__":
    run_parts(__doc__, order, days, classes, most_classes, categories, columns, texts)

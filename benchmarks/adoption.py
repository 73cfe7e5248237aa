"""Starting from an incumbent, and stored thresholds: the tables of docs/results/adoption.md.

python benchmarks/adoption.py --data DIR
"""

import numpy as np
import polars as pl
from common import load_business, print_rows, run_parts, with_noise
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

from driftsieve import StreamClassifier
from driftsieve.bench.boosted import as_matrix, boosted_scores, fit_boosted
from driftsieve.core.arrays import chunks
from driftsieve.data.frames import as_table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder

BATCH = 1000
STREAM_ROWS = 15_000
TABLES = ("hotel_bookings", "amazon_access", "rain_australia", "flights")
PERIODS = {"batch 2": slice(1), "batches 2 to 15": slice(None), "batches 11 to 15": slice(-5, None)}


def old_system(x, y, known):
    """The probabilities of a LightGBM that was fitted once, with early stopping, on the first `known` rows."""
    encoder = TableEncoder()
    table = as_table(x)
    encoder.infer(table, {}, MediaChoices())
    features, categories = as_matrix(encoder, encoder.parse(table))
    booster = fit_boosted(features[:known], y[:known], categories, n_classes=2, stop_early=True)
    return boosted_scores(booster, features[known:])[:, 1]


def prequential(model, x, y, predict):
    """What it predicts for each batch but the first, before it learns that batch."""
    made = []
    for rows in chunks(len(y), BATCH):
        if rows.start:
            made.append(predict(model, x[rows]))
        model.partial_fit(x[rows], y[rows])
    return np.concatenate(made)


def by_batch(chances, truth):
    """The accuracy and the AUROC of each batch, in percent."""
    batches = list(chunks(len(truth), BATCH))
    accuracy = [((chances[rows] > 0.5) == truth[rows]).mean() for rows in batches]
    return 100 * np.array([accuracy, [roc_auc_score(truth[rows], chances[rows]) for rows in batches]])


def incumbent(data):
    """The incumbent has learnt the first half of a table, with the same share of wrong labels as the stream has."""

    def chances(model, rows):
        return model.predict_proba(rows)[:, 1]

    figures = {}
    for table in TABLES:
        x, truth = load_business(data, table, rows=40_000)
        half = len(truth) // 2
        for rate in (0, 0.3):
            y = with_noise(truth, rate)
            old = old_system(x, y, half)[:STREAM_ROWS]
            stream = slice(half, half + len(old))
            alone = prequential(StreamClassifier(), x[stream], y[stream], chances)
            model = StreamClassifier(incumbent={1: "old"})
            both = prequential(model, x[stream].with_columns(old=old), y[stream], chances)
            figures[table, rate] = np.array(
                [by_batch(own, truth[stream][BATCH:]) for own in (old[BATCH:], alone, both)]
            )
    print("Each cell: the incumbent / sieve alone / sieve with the incumbent.\n")
    for place, measure in enumerate(("Accuracy", "AUROC")):
        lines = []
        for (table, rate), found in figures.items():
            cells = (found[:, place, batches].mean(1) for batches in PERIODS.values())
            lines.append([f"`{table}`", f"{rate:.0%}", *("{:.1f} / {:.1f} / {:.1f}".format(*cell) for cell in cells)])
        print_rows([measure, "Wrong labels", *PERIODS], lines)


def by_rule(x, y, rules):
    """The decisions on each batch after the second, under each rule, for the class 1."""

    def decide(model, rows):
        made = [model.decide(rows, threshold=rule and {1: rule})["prediction"].to_numpy() for rule in rules]
        return np.column_stack(made)

    return prequential(StreamClassifier(), x, y, decide)[BATCH:].T


def rarer_as_one(data, table, skip, rows):
    x, y = load_business(data, table, skip, rows)
    return x, (y == np.bincount(y).argmin()).astype(int)


def goals(data):
    """On rows 20,001 to 32,000 of each table, for its rarer class."""
    measures = {"precision:0.6": precision_score, "recall:0.8": recall_score, "share:0.1": lambda y, made: made.mean()}
    lines = []
    misses = []
    for table in TABLES:
        x, truth = rarer_as_one(data, table, 20_000, 12_000)
        for rate in (0, 0.2) if truth.mean() > 0.1 else (0,):
            made = by_rule(x, with_noise(truth, rate), list(measures))
            met = [measure(truth[2 * BATCH :], own) for measure, own in zip(measures.values(), made, strict=True)]
            misses.append([abs(value - float(rule.split(":")[1])) for rule, value in zip(measures, met, strict=True)])
            lines.append([f"`{table}`", f"{rate:.0%}", *(f"{100 * value:.1f}" for value in met)])
    lines.append(["Mean miss", "", *(f"{100 * miss:.1f}" for miss in np.mean(misses, axis=0))])
    print_rows(["Table", "Wrong labels", *(f"`{rule}`" for rule in measures)], lines)


def rare(data):
    """`rain_australia` thinned to 2.5% positives, and then with 30% of those labelled negative."""
    x, truth = rarer_as_one(data, "rain_australia", 0, 30_000)
    rng = np.random.default_rng(0)
    kept = (truth == 0) | (rng.random(len(truth)) < 0.025 / 0.975 * (truth == 0).sum() / truth.sum())
    x, truth = x.filter(pl.Series(kept)), truth[kept]
    lines = []
    for missed in (0, 0.3):
        made = by_rule(x, truth * (rng.random(len(truth)) >= missed), [None, "f1"])
        lines.append([f"{missed:.0%}", *(f"{100 * f1_score(truth[2 * BATCH :], own):.1f}" for own in made)])
    print_rows(["Positives labelled negative", "F1, no threshold", "F1, `f1`"], lines)


if __name__ == "__main__":
    run_parts(__doc__, incumbent, goals, rare)

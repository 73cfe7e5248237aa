"""Starting from an incumbent, and stored thresholds: the tables of docs/results/adoption.md.

python benchmarks/adoption.py --data DIR
"""

import lightgbm
import numpy as np
import polars as pl
from common import load_business, print_rows, run_parts, with_noise
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks

BATCH = 1000
STREAM_ROWS = 15_000
TABLES = ("hotel_bookings", "amazon_access", "rain_australia")


def old_system(x, y, known):
    """The probabilities of a LightGBM that was fitted once, on the first `known` rows."""
    frame = x.to_pandas()
    for name in frame.columns:
        if not x[name].dtype.is_numeric() or (x[name].dtype.is_integer() and x[name].median() > 10_000):
            frame[name] = frame[name].astype("category")
    frame = frame.drop(columns=[name for name in frame.columns if str(x[name][0]).count("-") == 2])  # dates
    fitted = lightgbm.LGBMClassifier(n_estimators=200, learning_rate=0.05, n_jobs=1, verbose=-1)
    return fitted.fit(frame[:known], y[:known]).predict_proba(frame[known:])[:, 1]


def prequential(model, x, y, predict):
    """What it predicts for each batch but the first, before it learns that batch."""
    made = []
    for rows in chunks(len(y), BATCH):
        if rows.start:
            made.append(predict(model, x[rows]))
        model.partial_fit(x[rows], y[rows])
    return np.concatenate(made)


def incumbent(data):
    """The incumbent has learnt the first half of a table, with the same share of wrong labels as the stream has."""
    lines = []
    for table in TABLES:
        x, truth = load_business(data, table, rows=None)
        half = len(truth) // 2
        for rate in (0, 0.3):
            y = with_noise(truth, rate)
            old = old_system(x, y, half)[:STREAM_ROWS]
            stream = slice(half, half + len(old))

            def chances(model, rows):
                return model.predict_proba(rows)[:, 1]

            scores = [
                old[BATCH:],
                prequential(StreamClassifier(), x[stream], y[stream], chances),
                prequential(
                    StreamClassifier(incumbent={1: "old"}), x[stream].with_columns(old=old), y[stream], chances
                ),
            ]
            later = truth[stream][BATCH:]
            line = [f"`{table}`", f"{rate:.0%}"]
            for rows in (slice(3 * BATCH), slice(None)):
                line.append(" / ".join(f"{100 * ((own > 0.5) == later)[rows].mean():.1f}" for own in scores))
                line.append(" / ".join(f"{100 * roc_auc_score(later[rows], own[rows]):.1f}" for own in scores))
            lines.append(line)
    header = ["Accuracy, batches 2 to 4", "AUROC, batches 2 to 4", "Accuracy, all", "AUROC, all"]
    print("Each cell: the incumbent / sieve alone / sieve with the incumbent.\n")
    print_rows(["Table", "Wrong labels", *header], lines)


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
    for table in (*TABLES, "flights"):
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

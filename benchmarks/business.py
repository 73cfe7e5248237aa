"""Test-then-train on seven business tables, beside the LightGBM that users would otherwise retrain.

python benchmarks/business.py --data DIR

It is resumable: finished runs are read from --results. `--method sieve,lightgbm --again` times those two side by side.
"""

import argparse
import json
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import BUSINESS, finished_runs, load_business, print_rows, with_noise
from matplotlib.figure import Figure
from scipy import sparse
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from driftsieve import StreamClassifier
from driftsieve.bench.boosted import as_matrix, boosted_scores, fit_boosted
from driftsieve.core.arrays import chunks
from driftsieve.data.frames import as_table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder

BATCH, WINDOW, SURE = 1000, 4000, 0.95
PEERS = ("lightgbm", "lightgbm-window", "lightgbm-stopped", "logistic")
OPTIONAL_PEER = "catboost"
"""It runs if --method names it, and is reported apart. It needs `pip install catboost`."""


def logistic(x, y, categories, n_classes, new):
    """One-hot categories, and numbers both scaled and in eight bins."""
    numbers = np.delete(np.arange(x.shape[1]), categories)
    filling = np.nan_to_num(np.nanmedian(x[:, numbers], axis=0))
    both = np.concatenate([x, new])
    filled, parts = np.where(np.isnan(both[:, numbers]), filling, both[:, numbers]), []
    if len(numbers):
        steps = StandardScaler(), KBinsDiscretizer(8)
        parts += [sparse.csr_array(step.fit(filled[: len(x)]).transform(filled)) for step in steps]
    if categories:
        parts.append(OneHotEncoder(handle_unknown="ignore").fit(x[:, categories]).transform(both[:, categories]))
    features, scores = sparse.hstack(parts, "csr"), np.zeros((len(new), n_classes))
    model = LogisticRegression(C=0.2, max_iter=200).fit(features[: len(x)], y)
    scores[:, model.classes_] = model.predict_proba(features[len(x) :])
    return scores


def catboost(x, y, categories, n_classes, new, seed):
    from catboost import CatBoostClassifier

    def cells(rows):
        frame = pd.DataFrame(rows)
        return frame.assign(**{f"code {place}": rows[:, place].astype(str) for place in coded}).drop(columns=categories)

    # Whole numbers may be codes, as `sieve` assumes too.
    is_whole = (np.nan_to_num(x) % 1 == 0).all(0)
    coded = [place for place in range(x.shape[1]) if place in categories or (is_whole[place] and _is_varied(x, place))]
    model = CatBoostClassifier(200, depth=6, random_seed=seed, thread_count=1, verbose=0, allow_writing_files=False)
    model.fit(cells(x), y, cat_features=[f"code {place}" for place in coded])
    scores = np.zeros((len(new), n_classes))
    scores[:, model.classes_] = model.predict_proba(cells(new))
    return scores


def _is_varied(x, place):
    return len(np.unique(x[:, place])) > 20


def peer_scores(peer, frame, given, n_classes, seed):
    """`lightgbm` is refitted for every batch, since it is timed. The others are fitted only where they are scored."""
    encoder, table = TableEncoder(), as_table(frame)
    encoder.infer(table, {}, MediaChoices())
    x, categories = as_matrix(encoder, encoder.parse(table))
    scores, started = np.zeros((len(x), n_classes)), time.process_time()
    for number, rows in enumerate(chunks(len(x), BATCH)):
        past = slice(max(rows.start - WINDOW, 0) if peer == "lightgbm-window" else 0, rows.start)
        if peer == "logistic" and number % 2:
            scores[rows] = logistic(x[past], given[past], categories, n_classes, x[rows])
        elif peer == OPTIONAL_PEER and number % 2:
            scores[rows] = catboost(x[past], given[past], categories, n_classes, x[rows], seed)
        elif number % 2 or (number and peer == "lightgbm"):
            booster = fit_boosted(x[past], given[past], categories, n_classes, seed, peer == "lightgbm-stopped")
            scores[rows] = boosted_scores(booster, x[rows]) if number % 2 else 0
    return scores, {"seconds": time.process_time() - started}


def own_scores(method, frame, given, truth, seed):
    model, scores = StreamClassifier(method, random_state=seed), np.zeros((len(truth), truth.max() + 1))
    seconds = 0
    for number, rows in enumerate(chunks(len(truth), BATCH)):
        started = time.process_time()
        if number:
            scores[rows, model.classes_] = model.predict_proba(frame[rows])
        if not number % 2:  # this batch is predicted only to judge `status`
            started = time.process_time()
        model.partial_fit(frame[rows], given[rows])
        seconds += time.process_time() - started
    status = model.status()
    recent = slice(-status["tested_rows"], None)
    return scores, {
        "seconds": seconds,
        "noise": [(given != truth)[recent].mean(), status["noise_rate"], *status["noise_interval"]],
        "clean": [(scores.argmax(1) == truth)[recent].mean(), status["clean_accuracy"]],
        "clear": status["noise_is_clear"],
        "noisier": sum(event["kind"] == "noise" for event in status["drift_events"]),
    }


def measures(scores, truth):
    batches = list(chunks(len(truth), BATCH))[1::2]
    scored = np.concatenate([np.arange(rows.start, rows.stop) for rows in batches])
    right, sure = (scores.argmax(1) == truth)[scored], scores.max(1)[scored] > SURE
    found = {
        "accuracy": 100 * right.mean(),
        "log loss": -np.log(scores[scored, truth[scored]].clip(1e-4)).mean(),
        "sure": [int(right[sure].sum()), int(sure.sum())],
    }
    if scores.shape[1] == 2:
        found["AUROC"] = 100 * np.mean([roc_auc_score(truth[rows], scores[rows, 1]) for rows in batches])
        found["whole AUROC"] = 100 * roc_auc_score(truth[scored], scores[scored, 1])
    return found


def run(method, frame, truth, rate, seed):
    given = with_noise(truth, rate, seed)
    if method in (*PEERS, OPTIONAL_PEER):
        scores, more = peer_scores(method, frame, given, truth.max() + 1, seed)
    else:
        scores, more = own_scores(method, frame, given, truth, seed)
    return measures(scores, truth) | more


def print_figures(header, cells, figures, forms):
    """A row for each cell, and their means. NaN is a figure that a cell lacks."""
    rows = [[f"`{stream}`", f"{rate:.0%}", *figures(runs)] for (stream, rate), runs in cells.items()]
    rows.append(["**Mean**", "", *np.nanmean([row[2:] for row in rows], axis=0)])
    texts = (
        [*row[:2], *("" if np.isnan(v) else f"{v:{f}}" for v, f in zip(row[2:], forms, strict=True))] for row in rows
    )
    print_rows(["Stream", "Noise", *header], texts)


def report(cells, own):
    def beside_best(runs):
        for name, best in (("accuracy", max), ("AUROC", max), ("log loss", min)):
            yield runs[own].get(name, np.nan)
            yield best((runs[peer].get(name, np.nan) for peer in PEERS if peer in runs), default=np.nan)

    header = ["Accuracy", "Best peer", "AUROC", "Best peer", "Log loss", "Best peer"]
    print_figures(header, cells, beside_best, [".1f"] * 4 + [".3f"] * 2)

    rivals = {cell: runs for cell, runs in cells.items() if OPTIONAL_PEER in runs}
    if rivals:
        names = list(product(("accuracy", "AUROC"), (own, OPTIONAL_PEER)))
        header = ["Accuracy", "CatBoost", "AUROC", "CatBoost"]
        print_figures(header, rivals, lambda runs: [runs[who].get(name, np.nan) for name, who in names], [".1f"] * 4)

    def estimates(runs):
        noise, clean = (100 * np.array(runs[own][name][:2]) for name in ("noise", "clean"))
        return [
            *noise,
            abs(noise[1] - noise[0]),
            *clean,
            abs(clean[1] - clean[0]),
            runs[own]["clear"],
            runs[own]["noisier"],
        ]

    header = ["Wrong labels", "Estimate", "Off by", "Accuracy", "Estimate", "Off by", "Clear", "Noise events"]
    print_figures(header, cells, estimates, [".1f"] * 6 + [".2g"] * 2)
    if all("lightgbm" in runs for runs in cells.values()):
        lines, ratios = [], []
        for (stream, rate), runs in cells.items():
            if not rate:
                alike = [runs for (name, _), runs in cells.items() if name == stream]
                ratios.append(np.divide(*(sum(runs[name]["seconds"] for runs in alike) for name in (own, "lightgbm"))))
                right, sure = runs[own]["sure"]
                whole = (
                    f"{runs[name]['whole AUROC']:.1f}" if "AUROC" in runs[name] else "" for name in (own, "lightgbm")
                )
                lines.append([f"`{stream}`", f"{right / max(sure, 1):.1%} of {sure:,}", *whole, f"{ratios[-1]:.2f}"])
        header = ["Stream", "Right above 0.95", "AUROC, whole stream", "LightGBM's", "Of LightGBM's time"]
        print_rows(header, [*lines, ["**Geometric mean**", "", "", "", f"{gmean(ratios):.2f}"]])


def draw(cells, own, path):
    figure = Figure((9, 2.8), layout="constrained")
    for rate, axes in zip((0.0, 0.3), figure.subplots(1, 2, sharex=True, sharey=True), strict=True):
        chosen = {stream: runs for (stream, noise), runs in cells.items() if noise == rate}
        gains = [runs[own]["accuracy"] - runs["lightgbm"]["accuracy"] for runs in chosen.values()]
        axes.barh(range(len(gains)), gains, 0.6, color="#1f5f9f")
        axes.set_yticks(range(len(chosen)), chosen)
        axes.set(title=f"{rate:.0%} of labels made wrong", xlabel="points of accuracy above a refitted LightGBM")
        axes.axvline(0, color="black", linewidth=0.8)
        axes.spines[["top", "right", "left"]].set_visible(False)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--method", default=",".join(["sieve", *PEERS]))
    parser.add_argument("--streams", default=",".join(BUSINESS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", type=int, default=0, help="start after so many rows; shorter streams are left out")
    parser.add_argument("--again", action="store_true", help="run the methods although they have results")
    parser.add_argument("--results", type=Path, default=Path("results/business.jsonl"))
    parser.add_argument("--plot", type=Path, help="an image file for the accuracies")
    args = parser.parse_args()
    done = finished_runs(args.results)
    methods, cells = args.method.split(","), {}
    warm = pl.DataFrame({"a": np.arange(3000.0), "b": list("xyz") * 1000})
    StreamClassifier().fit(warm, np.arange(3000) % 2)  # so that no import is timed
    for stream in args.streams.split(","):
        frame, truth = load_business(args.data, stream, args.skip)
        for rate, method in (
            product((0.0, 0.3), dict.fromkeys([*methods, *PEERS, OPTIONAL_PEER])) if len(truth) > BATCH else ()
        ):
            key = (stream, args.skip, rate, args.seed, method)
            if method in methods and (args.again or key not in done) and (rate or method != "lightgbm-stopped"):
                done[key] = {"run": key} | run(method, frame, truth, rate, args.seed)
                with args.results.open("a") as file:
                    print(json.dumps(done[key]), file=file)
            if key in done:
                cells.setdefault((stream, rate), {})[method] = done[key]
    for own in (method for method in methods if method not in (*PEERS, OPTIONAL_PEER)):
        report(cells, own)
        if args.plot:
            draw(cells, own, args.plot)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()

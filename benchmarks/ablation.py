"""What each expert and each rule of `sieve` adds, by leaving it out: the tables of docs/results/ablation.md.

python benchmarks/ablation.py --data DIR

Each stream is encoded once. It is resumable: finished runs are read from --results.
"""

import argparse
import json
import time
import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from common import BATCH_SIZES, BUSINESS, finished_runs, load, load_business, print_rows, with_noise
from shapes import gaussian_classes, telling_columns
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import make_plans
from driftsieve.bench.scenarios import StreamConfig, load_scenario
from driftsieve.core.arrays import Array, chunks
from driftsieve.core.batch import Encoded
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.methods.sieve import memory, mixture
from driftsieve.methods.sieve.experts import sifting
from driftsieve.methods.sieve.experts.ridge import Ridge
from driftsieve.methods.sieve.method import Sieve
from driftsieve.methods.sieve.turns import Turns
from driftsieve.noise.calibration import Calibrator

RATES = (0.0, 0.3)
MEASURES = ("accuracy", "AUROC", "log loss")
KINDS = {
    "business": BUSINESS,
    "sensor": (*BATCH_SIZES, "thresholds"),
    "media": ("nyt_headlines", "pacs", "pacs, past"),
    "sparse": ("telling columns", "tf-idf"),
    "shape": ("Gaussian classes", "days by class"),
}


class Step(NamedTuple):
    """What the method was given in one timestep, and the true classes."""

    context: Context
    rows: Encoded
    given: Array
    truth: Array
    is_scored: bool = True


def rows_of(data, stream, rows):
    """The inputs, the true classes and the size of a batch."""
    if stream == "thresholds":  # made up, since a rule of the business is a common label that no stream here has
        x = np.random.default_rng(0).normal(size=(rows, 12))
        return x, (x[:, 0] > 0.33) + 2 * ((x[:, 1] > -0.47) & (x[:, 2] < 0.85)), 500
    if stream == "Gaussian classes":
        return *gaussian_classes(300), 1000
    if stream == "telling columns":
        return *telling_columns(50), 1000
    if stream == "tf-idf":
        news = pl.read_csv(data / "noisy_ag_news" / "train.csv.gz", n_rows=rows)
        return (
            TfidfVectorizer().fit_transform(news["text"]),
            np.unique(news["clean_label"], return_inverse=True)[1],
            1000,
        )
    if stream in BUSINESS:
        return *load_business(data, stream, rows=rows), 1000
    if stream in BATCH_SIZES:
        return *load(data, stream, rows=rows), BATCH_SIZES[stream]
    frame = pl.read_csv(data / stream / f"{stream}.csv.gz", n_rows=rows)
    return frame.drop("label").to_series().to_list(), np.unique(frame["label"], return_inverse=True)[1], 300


@cache
def pacs(data):
    (plan,) = make_plans("pacs", "frozen", ["sieve"], "none", [0], {})
    return load_scenario("pacs", data, StreamConfig.parse(plan.stream, "The stream"), "cpu")


def image_steps(data, rate, is_past):
    """With `is_past`, mistakes depend on the image, and only a last batch is scored, which is from all domains."""
    scenario = pacs(data)
    rows = scenario.stream(NoiseSpec.parse("none"), 0)
    truth = rows.observed
    given = with_noise(truth, rate)
    if is_past and rate:
        given = scenario.stream(NoiseSpec.parse(f"inst:{rate}"), 0).observed
    context = Context(scenario.space, int(truth.max()) + 1)
    is_held = is_past & (np.random.default_rng(1).random(len(truth)) < 0.2)
    learnt = np.flatnonzero(~is_held)
    parts = [(learnt[part], not is_past) for part in chunks(len(learnt), 500)] + [(is_held, True)] * is_past
    return [Step(context, Encoded(rows.x[part]), given[part], truth[part], is_scored) for part, is_scored in parts]


def by_class(steps):
    """Each day is scored whole, and then learnt in a timestep for each class."""
    for step in steps:
        context = replace(step.context, originals=None)
        yield step._replace(given=None)
        for label in np.unique(step.given):
            own = step.given == label
            yield Step(context, step.rows[own], step.given[own], step.truth[own], is_scored=False)


def recorded_steps(data, stream, rate, rows):
    if stream.startswith("pacs"):
        return image_steps(data, rate, stream != "pacs")
    if stream == "days by class":
        return list(by_class(recorded_steps(data, "hotel_bookings", rate, rows)))
    x, truth, size = rows_of(data, stream, rows)
    given = with_noise(truth, rate)
    model = StreamClassifier(gate=False)
    calls = []

    def note(driver, x, y, sparse=None, weights=None, learn=Driver.learn):
        calls.append((replace(driver.context), Encoded(x, sparse), y))
        return learn(driver, x, y, sparse, weights)

    with patch.object(Driver, "learn", note):
        for part in chunks(len(truth), size):
            model.partial_fit(x[part], given[part])
    numbers = model.learner_.classes.find(truth.tolist())
    return [Step(*call, numbers[part]) for call, part in zip(calls, chunks(len(truth), size), strict=True)]


def without(name):
    def choose(sieve, choose=Sieve.choose_experts):
        return [expert for expert in choose(sieve) if expert.name != name]

    return patch.object(Sieve, "choose_experts", choose)


def long_ridge_alone(ridge, n_features, long_only, seed, start=Ridge.__init__):
    start(ridge, n_features, True, seed)


def equal_weights(loss):
    return np.full(len(loss), 1 / len(loss))


def unsifted(long, features, labels, trusted, transition, judge, copies=None, sift=sifting.sift):
    found = sift(long, features, labels, trusted, transition, None, copies)
    judge(found.scores)
    return found


TABLES = ("business", "sensor")
EVERY = tuple(KINDS)
# The kinds of stream that use each part, and what leaves it out: options or a patch.
PARTS = {
    "nothing": (EVERY, {}),
    **{f"`{name}`": (TABLES, without(name)) for name in ("neighbours", "forest", "boosted")},
    "`rates`": (("business",), without("rates")),
    "`centroids`": (("business", "media", "shape"), without("centroids")),
    "`terms`": (("media", "sparse"), without("terms")),
    "`terms` with even steps": (("sparse",), without("even terms")),
    "`ridge`'s recent memory": (TABLES, patch.object(Ridge, "__init__", long_ridge_alone)),
    "Sifting": (("media",), patch.object(sifting, "sift", unsifted)),
    "Fitted weights": (EVERY, patch.object(mixture, "minimise_quadratic", equal_weights)),
    "Fewer trees for little weight": (TABLES, patch.object(memory, "LEAST_EFFORT", 1.0)),
    "Disregarding the order of classes": (("shape",), patch.object(Turns, "are_taken", False)),
    "Falling back on the long memory": (("sensor", "media"), {"remembrance": 0}),
    "Noise correction": ((*TABLES, "media"), {"correct_noise": False}),
    "Calibration": ((*TABLES, "media"), patch.object(Calibrator, "fit", lambda *arguments: None)),
}


def run(steps, options=None):
    """A batch is scored before it is learnt, except the first."""
    context = replace(steps[0].context, _streams={})
    driver = Driver("sieve", configure("sieve", options or {}), context)
    right, losses, areas = [], [], []
    seconds = 0.0
    for step in steps:
        context.space = step.context.space
        context.n_classes = step.context.n_classes
        context.originals = step.context.originals
        started = time.process_time()
        driver.make_room()
        scores = driver.scores(step.rows) if driver.rows and step.is_scored else None
        if step.given is not None:
            driver.learn(step.rows.x, step.given, step.rows.sparse)
        seconds += time.process_time() - started
        if scores is not None:
            own = (scores * (np.arange(scores.shape[1]) == step.truth[:, None])).sum(1)
            right.append(scores.argmax(1) == step.truth)
            losses.append(-np.log(own.clip(1e-4)))
            if scores.shape[1] == 2 == len(set(step.truth)):
                areas.append(roc_auc_score(step.truth, scores[:, 1]))
    return {
        "accuracy": 100 * np.concatenate(right).mean(),
        "AUROC": 100 * np.mean(areas) if areas else np.nan,
        "log loss": np.concatenate(losses).mean(),
        "seconds": seconds,
    }


def run_without(way, steps):
    options, patched = (way, nullcontext()) if isinstance(way, dict) else (None, way)
    with patched:
        return run(steps, options)


def report(done):
    """What each part adds, over the runs that use it."""
    lines = []
    for part in list(PARTS)[1:]:
        pairs = {key[:2]: (done[*key[:3], "nothing"], own) for key, own in done.items() if key[3] == part}
        if not pairs:
            continue
        gains = {key: np.array([full[key] - own[key] for full, own in pairs.values()]) for key in MEASURES}
        points = np.fmax(gains["accuracy"], gains["AUROC"])
        stream, rate = list(pairs)[points.argmax()]
        seconds = np.median([full["seconds"] / own["seconds"] for full, own in pairs.values()])
        lines.append(
            [
                part,
                f"{gains['accuracy'].mean():+.2f}",
                "" if np.isnan(gains["AUROC"]).all() else f"{np.nanmean(gains['AUROC']):+.2f}",
                f"{gains['log loss'].mean():+.3f}",
                f"{points.max():+.1f} on `{stream}`, {rate:.0%}",
                f"{seconds - 1:+.0%}",
            ]
        )
    print_rows(["Part", "Accuracy", "AUROC", "Log loss", "Most points", "Time"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=8000, help="of each table")
    parser.add_argument("--results", type=Path, default=Path("results/ablation.jsonl"))
    args = parser.parse_args()
    done = finished_runs(args.results)
    run(recorded_steps(args.data, "thresholds", 0, 1000))  # so that no import is timed
    for kind, streams in KINDS.items():
        for stream, rate in product(streams, RATES):
            keys = [(stream, rate, args.rows, part) for part, (kinds, _) in PARTS.items() if kind in kinds]
            if all(key in done for key in keys):
                continue
            steps = recorded_steps(args.data, stream, rate, args.rows)
            for key in keys:
                done[key] = {"run": key} | run_without(PARTS[key[3]][1], steps)
                with args.results.open("a") as file:
                    print(json.dumps(done[key]), file=file)
    report({key: line for key, line in done.items() if key[2] == args.rows})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()

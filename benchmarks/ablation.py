"""What each expert and each rule of `sieve` adds, by leaving it out: the tables of docs/results/ablation.md.

python benchmarks/ablation.py --data DIR

Each stream is encoded once. On a table the experts also learn only once, and their opinions are mixed again for each
part that is left out. It is resumable: finished runs are read from --results.
"""

import argparse
import json
import re
import time
import warnings
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from itertools import compress, product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from common import BATCH_SIZES, BUSINESS, finished_runs, load, load_business, print_rows, with_noise
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec
from driftsieve.bench.plans import make_plans
from driftsieve.bench.scenarios import StreamConfig, load_scenario
from driftsieve.core.arrays import Array, chunks
from driftsieve.core.batch import Encoded
from driftsieve.core.state import Stateful
from driftsieve.methods.base import Context
from driftsieve.methods.driver import Driver, configure
from driftsieve.methods.sieve import mixture
from driftsieve.methods.sieve.experts import sifting
from driftsieve.methods.sieve.method import Sieve
from driftsieve.noise.calibration import Calibrator

RATES = (0.0, 0.3)
MEASURES = ("accuracy", "AUROC", "log loss")
KINDS = {"business": BUSINESS, "sensor": (*BATCH_SIZES, "thresholds"), "media": ("nyt_headlines", "pacs")}


class Step(NamedTuple):
    """What the method was given in one timestep, and the true classes."""

    context: Context
    rows: Encoded
    given: Array
    truth: Array


def rows_of(data, stream, rows):
    """The inputs, the true classes and the size of a batch."""
    if stream == "thresholds":  # made up, since a rule of the business is a common label that no stream here has
        x = np.random.default_rng(0).normal(size=(rows, 12))
        return x, (x[:, 0] > 0.33) + 2 * ((x[:, 1] > -0.47) & (x[:, 2] < 0.85)), 500
    if stream in BUSINESS:
        return *load_business(data, stream, rows=rows), 1000
    if stream in BATCH_SIZES:
        return *load(data, stream, rows=rows), BATCH_SIZES[stream]
    frame = pl.read_csv(data / stream / f"{stream}.csv.gz", n_rows=rows)
    return frame.drop("label").to_series().to_list(), np.unique(frame["label"], return_inverse=True)[1], 300


def image_steps(data, stream, rate):
    (plan,) = make_plans(stream, "frozen", ["sieve"], "none", [0], {})
    scenario = load_scenario(stream, data, StreamConfig.parse(plan.stream, "The stream"), "cpu")
    rows = scenario.stream(NoiseSpec.parse("none"), 0)
    truth = rows.observed
    given = with_noise(truth, rate)
    context = Context(scenario.space, int(truth.max()) + 1)
    return [Step(context, Encoded(rows.x[part]), given[part], truth[part]) for part in chunks(len(truth), 500)]


def recorded_steps(data, stream, rate, rows):
    if stream == "pacs":
        return image_steps(data, stream, rate)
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


class Taped(Stateful):
    """Stands in for an expert. The first run keeps and times what it does, and later runs play that back."""

    def __init__(self, expert, tape, dropped):
        self.expert = expert
        self.tape = tape
        self.dropped = dropped  # a pattern for the names of the opinions to leave out
        self.steps = 0
        self.names = expert.opinion_names
        self.active = expert.is_active

    def __getattr__(self, name):
        return getattr(self.expert, name)

    def grow(self, n_classes, space):
        self.expert.grow(n_classes, space)

    def _played(self, call, work):
        if (self.steps, call) not in self.tape:
            started = time.process_time()
            self.tape[self.steps, call] = work(), time.process_time() - started
        return deepcopy(self.tape[self.steps, call][0])

    def learn(self, batch, memory):
        def work():
            self.expert.learn(batch, memory)
            return self.expert.opinion_names, self.expert.is_active, getattr(self.expert, "latest", None)

        self.steps += 1
        self.names, self.active, self.latest = self._played("learn", work)
        if self.may_rest:  # another run may be the first to ask it
            self.expert.learn(batch, memory)

    @property
    def kept(self):
        return [not (self.dropped and re.match(self.dropped, name)) for name in self.names]

    @property
    def opinion_names(self):
        return list(compress(self.names, self.kept)) or self.names

    @property
    def is_active(self):
        return self.active and any(self.kept)

    def opinions(self, rows, memory):
        return self._played("opinions", lambda: self.expert.opinions(rows, memory))[self.kept]


@contextmanager
def taped(tapes, dropped=None):
    """Without `tapes`, the experts learn anew. An expert that is left out altogether is not called."""

    def choose(sieve, choose=Sieve.choose_experts):
        experts = [own for own in choose(sieve) if not (dropped and re.fullmatch(dropped, own.name))]
        return [Taped(own, tapes.setdefault(own.name, {}), dropped) for own in experts] if sieve.windowed else experts

    with patch.object(Sieve, "choose_experts", choose):
        yield


def unsifted(long, features, labels, trusted, transition, judge, copies=None, sift=sifting.sift):
    found = sift(long, features, labels, trusted, transition, None, copies)
    judge(found.scores)
    return found


TABLES = ("business", "sensor")
EVERY = tuple(KINDS)
# The kinds of stream that use each part, and what leaves it out: a pattern for opinions, options, or a patch.
PARTS = {
    "nothing": (EVERY, {}),
    **{f"`{name}`": (TABLES, name) for name in ("neighbours", "forest", "boosted")},
    **{f"`{name}`": (("business",), name) for name in ("hashed", "rates")},
    "`centroids`": (EVERY, "(plain )?centroids"),
    "`terms`": (("media",), "terms"),
    "`ridge`'s medium memory": (TABLES, "ridge/medium"),
    "`ridge`'s short memory": (TABLES, "ridge/short"),
    "Sifting": (("media",), patch.object(sifting, "sift", unsifted)),
    "Stacked weights": (EVERY, patch.object(mixture, "RANKED_SHARE", 1.0)),
    "Ranked weights": (EVERY, patch.object(mixture, "RANKED_SHARE", 0.0)),
    "Falling back on the long memory": (EVERY, {"remembrance": 0}),
    "Noise correction": (EVERY, {"correct_noise": False}),
    "Calibration": (EVERY, patch.object(Calibrator, "fit", lambda *arguments: None)),
}


def run(steps, options=None):
    """Every batch but the first is scored before it is learnt."""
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
        scores = driver.scores(step.rows) if driver.rows else None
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


def run_without(way, steps, tapes):
    with taped(tapes, way if isinstance(way, str) else None), nullcontext() if isinstance(way, str | dict) else way:
        found = run(steps, way if isinstance(way, dict) else None)
    return found | {"experts": {name: sum(seconds for _, seconds in tape.values()) for name, tape in tapes.items()}}


def report(done):
    """What each part adds, over the runs that use it."""
    lines = []
    for part in list(PARTS)[1:]:
        pairs = {key[:2]: (done[*key[:3], "nothing"], own) for key, own in done.items() if key[3] == part}
        if not pairs:
            continue
        name = part.strip("`")
        gains = {key: np.array([full[key] - own[key] for full, own in pairs.values()]) for key in MEASURES}
        points = np.fmax(gains["accuracy"], gains["AUROC"])
        stream, rate = list(pairs)[points.argmax()]
        shares = [full["experts"][name] / full["seconds"] for full, _ in pairs.values() if name in full["experts"]]
        lines.append(
            [
                part,
                f"{gains['accuracy'].mean():+.2f}",
                "" if np.isnan(gains["AUROC"]).all() else f"{np.nanmean(gains['AUROC']):+.2f}",
                f"{gains['log loss'].mean():+.3f}",
                f"{points.max():+.1f} on `{stream}`, {rate:.0%}",
                f"{np.mean(shares):.0%}" if shares else "",
            ]
        )
    print_rows(["Part", "Accuracy", "AUROC", "Log loss", "Most points", "Share of the time"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=8000, help="of each table")
    parser.add_argument("--results", type=Path, default=Path("results/ablation.jsonl"))
    args = parser.parse_args()
    done = finished_runs(args.results)
    for kind, streams in KINDS.items():
        for stream, rate in product(streams, RATES):
            keys = [(stream, rate, args.rows, part) for part, (kinds, _) in PARTS.items() if kind in kinds]
            if all(key in done for key in keys):
                continue
            steps = recorded_steps(args.data, stream, rate, args.rows)
            tapes = {}
            for key in keys:
                done[key] = {"run": key} | run_without(PARTS[key[3]][1], steps, tapes)
                with args.results.open("a") as file:
                    print(json.dumps(done[key]), file=file)
    report({key: line for key, line in done.items() if key[2] == args.rows})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()

"""Test-then-train on five real streams, beside the peers. Resumable: finished runs are read from --results.

python benchmarks/tables.py --data DIR
"""

import argparse
import json
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from common import BATCH_SIZES, finished_runs, load, print_rows
from peers import PEERS
from threadpoolctl import threadpool_limits

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.core.arrays import chunks


def calibration_error(confidence, right):
    """The mean gap between confidence and accuracy, in ten bins."""
    return float(np.abs(np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)).sum() / len(right))


def run(method, x, truth, batch_size, noise, seed):
    n_classes, is_peer = truth.max() + 1, method in PEERS
    observed = corrupt(truth, n_classes, NoiseSpec.parse(noise), np.random.default_rng(seed))
    model = PEERS[method](seed, n_classes) if is_peer else StreamClassifier(method, random_state=seed)
    predicted, confidence, started = [], [], time.process_time()
    for rows in chunks(len(x), batch_size):
        if rows.start and is_peer:
            predicted += list(model.predict(x[rows]))
        elif rows.start:
            scores = model.predict_proba(x[rows])
            predicted += list(model.classes_[scores.argmax(1)])
            confidence += list(scores.max(1))
        model.partial_fit(x[rows], observed[rows])
    right = np.array(predicted) == truth[batch_size:]
    error = calibration_error(np.array(confidence), right) if confidence else None
    return {"accuracy": float(right.mean()), "calibration": error, "seconds": time.process_time() - started}


def print_table(cells, methods):
    own, peers = [name for name in methods if name not in PEERS], [name for name in methods if name in PEERS]
    header = ["Stream", "Noise", *(["Best peer"] if peers else []), *(f"`{name}`" for name in own)]
    lines, columns = [], []
    for (stream, noise), runs in cells.items():
        best = [max(peers, key=lambda name: runs[name]["accuracy"])] if peers else []
        columns.append([100 * runs[name]["accuracy"] for name in best + own])
        figures = (
            f"{value:.1f} {name * (name in PEERS)}".strip() for name, value in zip(best + own, columns[-1], strict=True)
        )
        lines.append([f"`{stream}`", noise, *figures])
    for noise in [*dict.fromkeys(noise for _, noise in cells), "all"]:
        chosen = [column for column, cell in zip(columns, cells, strict=True) if noise in (cell[1], "all")]
        lines.append(["**Mean**", noise, *(f"**{value:.1f}**" for value in np.mean(chosen, axis=0))])
    print_rows(header, lines)
    for name in own:
        error = np.mean([runs[name]["calibration"] for runs in cells.values()])
        print(f"{name}: mean calibration error {100 * error:.1f} points")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--method", default=",".join(["sieve", "cnldd", "er", *PEERS]))
    parser.add_argument("--noise", default="none,sym:0.2,sym:0.4")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", type=int, default=0, help="start after so many rows; shorter streams are left out")
    parser.add_argument("--results", type=Path, default=Path("results/tables.jsonl"))
    args = parser.parse_args()
    done = finished_runs(args.results)
    methods, cells = args.method.split(","), {}
    for stream, batch_size in BATCH_SIZES.items():
        x, truth = load(args.data, stream, args.skip)
        for noise, method in product(args.noise.split(","), methods) if len(x) else ():
            key = (stream, args.skip, noise, args.seed, method)
            if key not in done:
                done[key] = {"run": key} | run(method, x, truth, batch_size, noise, args.seed)
                with args.results.open("a") as file:
                    print(json.dumps(done[key]), file=file)
            cells.setdefault((stream, noise), {})[method] = done[key]
    print_table(cells, methods)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()

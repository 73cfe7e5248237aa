"""The sensor streams, the business tables, and what the benchmarks share."""

import argparse
import inspect
import json
import multiprocessing
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

BATCH_SIZES = {"electricity": 500, "weather": 500, "gas_drift": 500, "insects_gradual": 500, "outdoor": 100}
ROWS = 15_000
BUSINESS = (
    "flights",
    "hotel_bookings",
    "rain_australia",
    "amazon_access",
    "grants",
    "shelter_outcomes",
    "chicago_crime",
)


def load(data, stream, skip=0, rows=ROWS):
    frame = pl.read_csv(data / stream / f"{stream}.csv.gz", infer_schema_length=None).slice(skip, rows)
    x = frame.drop("label", "batch", strict=False).to_numpy().astype(float)
    return x, np.unique(frame["label"].to_numpy(), return_inverse=True)[1]


def load_business(data, stream, skip=0, rows=20_000):
    frame = pl.read_csv(data / stream / f"{stream}.csv.gz", infer_schema_length=None).slice(skip, rows)
    return frame.drop("label"), np.unique(frame["label"].to_numpy(), return_inverse=True)[1]


def with_noise(truth, rate, seed=0):
    rng, n_classes = np.random.default_rng(seed), truth.max() + 1
    flip = rng.random(len(truth)) < rate
    return np.where(flip, (truth + rng.integers(1, n_classes, len(truth))) % n_classes, truth)


_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def metered(*arguments, env=None):
    """The processor seconds and peak MiB of Python with these arguments, and the lines that it printed.

    A process inherits its parent's peak, so a small one stands between.
    """
    command = [sys.executable, "-c", _METER, sys.executable, *map(str, arguments)]
    *lines, figures = subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout.splitlines()
    return *map(float, figures.split()), lines


def peak_memory(*arguments):
    return metered(*arguments)[1]


def finished_runs(path):
    """The lines of a results file by their runs. It makes the file if there is none, so that runs can be added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return {tuple(line["run"]): line for line in map(json.loads, path.read_text().splitlines())}


def run_rows(description, result_of, rows):
    """A command line that trains networks: `result_of(*run, data, device)` for each run of each row of a table."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        due = {row: [pool.submit(result_of, *run, args.data, args.device) for run in rows[row]] for row in rows}
    return {row: [future.result() for future in futures] for row, futures in due.items()}


def print_rows(header, rows):
    print(
        *("| " + " | ".join(line) + " |" for line in [header, ["---"] * len(header), *rows]), "", sep="\n", flush=True
    )


def run_parts(description, *functions):
    """A command line that calls some or all of the functions on one thread, each with the options that it takes."""
    parts = {function.__name__: function for function in functions}
    with_release = [name for name, part in parts.items() if "release" in inspect.signature(part).parameters]
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    if with_release:
        parser.add_argument("--release", type=Path, help="The last release's src folder. By default it comes from git.")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in args.parts:
            parts[name](args.data, *[args.release] if name in with_release else [])

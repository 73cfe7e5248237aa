"""The five streams, and what the benchmarks share."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

BATCH_SIZES = {"electricity": 500, "weather": 500, "gas_drift": 500, "insects_gradual": 500, "outdoor": 100}
ROWS = 15_000


def load(data, stream, skip=0, rows=ROWS):
    frame = pl.read_csv(data / stream / f"{stream}.csv.gz", infer_schema_length=None).slice(skip, rows)
    x = frame.drop("label", "batch", strict=False).to_numpy().astype(float)
    return x, np.unique(frame["label"].to_numpy(), return_inverse=True)[1]


def print_rows(header, rows):
    print(
        *("| " + " | ".join(line) + " |" for line in [header, ["---"] * len(header), *rows]), "", sep="\n", flush=True
    )


def run_parts(description, *functions):
    """A command line that calls some or all of the functions with the data folder, on one thread."""
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in args.parts:
            parts[name](args.data)

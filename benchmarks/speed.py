"""Speed as ratios to peers in the same run: the figures of docs/results/speed.md. Run it on an idle machine.

python benchmarks/speed.py --data DIR [PART...]
"""

import copy
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import zipfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from common import BATCH_SIZES, load, print_rows, run_parts
from peers import PEERS
from scipy.linalg import blas
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from tables import run

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks
from driftsieve.memory.sums import EXACT_ROWS, LEAST_WEIGHT
from driftsieve.methods.base import TESTED_ROWS

COMMAND = [sys.executable, "-m", "driftsieve"]


def processor_time():
    """Of this process and its finished children."""
    return sum(os.times()[2:4]) + time.process_time()


def timed(work, repeats=1, clock=time.perf_counter):
    """The least time."""
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def in_turn(*works, repeats=3, clock=time.perf_counter):
    """The least time of each. They take turns, so that a slow spell of the machine is shared."""
    return np.min([[timed(work, clock=clock) for work in works] for _ in range(repeats)], axis=0)


def quietly(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def made_up(rows, columns=30, classes=5):
    """Overlapping Gaussian classes, with a fifth of the labels drawn at random."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    x = (rng.normal(size=(classes, columns))[y] * 2 / columns**0.5 + rng.normal(size=(rows, columns))).round(4)
    return x, np.where(rng.random(rows) < 0.2, rng.integers(classes, size=rows), y)


def streams(data):
    run("sieve", *made_up(1500), 500, "none", 0)  # so that no import is timed

    def seconds_on(stream, size):
        task = (*load(data, stream), size, "none", 0)
        return np.min([[run(name, *task)["seconds"] for name in ("sieve", "arf")] for _ in range(2)], axis=0)

    seconds = np.array([seconds_on(stream, size) for stream, size in BATCH_SIZES.items()])
    ratios = seconds[:, :1] / seconds[:, 1:]
    rows = zip([*BATCH_SIZES, "geometric mean"], [*ratios, gmean(ratios)], strict=True)
    print_rows(["Stream", "Of ARF's time"], ([name, *map("{:.2f}".format, row)] for name, row in rows))


def bulk(data):
    x, y = made_up(1_000_000)
    model = StreamClassifier(batch_size=10_000).fit(x[:50_000], y[:50_000])
    sieve = model.learner_.driver.method
    ridge, inputs = sieve.ridge, x[:10_000].astype(np.float32)
    projection, features = ridge.features.projection.astype(np.float32), ridge.features(inputs, np.float32)
    lower, targets = ridge.long.factor(1).lower.astype(np.float32), inputs[:, :5].copy()
    felt = [
        features[memory.weights(sieve.memory.buffer.ids.max() - np.arange(10_000)) > LEAST_WEIGHT]
        for memory in (ridge.long, ridge.medium, ridge.short)
    ]
    spaces = sieve.experts["neighbours"].voters(sieve.memory)
    searches = [(voters.points[:, :TESTED_ROWS].T.copy(), voters.points) for voters in spaces]

    def products():
        """The projection, each memory's sums over the rows it feels, exact leverages, and neighbours' distances."""
        inputs @ projection
        for rows in felt:
            rows.T @ rows, rows.T @ targets[: len(rows)]
        for _ in range(2):
            blas.strsm(1.0, lower, features[-EXACT_ROWS:].T, lower=1)
        for queries, points in searches:
            queries @ points

    ten_steps, ten_products = in_turn(
        lambda: model.partial_fit(x[50_000:150_000], y[50_000:150_000]),
        lambda: [products() for _ in range(10)],
        clock=processor_time,
    )
    print(f"Batches of 10,000 rows: {ten_products / ten_steps:.0%} of the rate of their matrix products")
    meter = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(x).with_columns(label=y).write_csv(file := Path(folder, "rows.csv"))
        peer = timed(lambda: PEERS["arf"](0, 5).partial_fit(x[:100_000], y[:100_000]), clock=processor_time)
        for flags in ([], ["--batch-size", "10000"], ["--batch-size", "1000"]):
            peaks = []

            def learn(flags=flags, peaks=peaks):
                command = [*COMMAND, "learn", Path(tempfile.mkdtemp(dir=folder), "model"), file, "--target", "label"]
                peaks.append(int(quietly(sys.executable, "-c", meter, *command, *flags).split()[-1]))

            ours = timed(learn, clock=processor_time)
            given = " ".join(flags) or "the defaults"
            print(
                f"A million rows with {given}: {10 * peer / ours:.1f} times ARF's rate, in {max(peaks) / 1024:.0f} MiB"
            )


def predict(data):
    x, y = made_up(115_000)
    model = StreamClassifier().fit(x[:15_000], y[:15_000])
    for rows in (2000, 15_000):
        forest = RandomForestClassifier(random_state=0).fit(x[15_000 - rows : 15_000], y[15_000 - rows : 15_000])
        works = (partial(either.predict_proba, x[15_000:]) for either in (model, forest))
        ours, peer = in_turn(*works, clock=processor_time)
        print(f"Predicting 100,000 rows: {ours / peer:.2f} of the time of a 100-tree forest fitted on {rows:,}")


def start(data):
    numpy = timed(lambda: quietly(sys.executable, "-c", "import numpy"), 7)
    print(f"--help: {timed(lambda: quietly(*COMMAND, '--help'), 7) / numpy:.1f} times a bare import of NumPy")


def steps(data):
    """Whole networks on real pixels, with a full buffer, at the paper's 20 rounds and the supplement's minibatch."""
    from driftsieve.bench.corruption import NoiseSpec
    from driftsieve.bench.plans import make_plans
    from driftsieve.bench.scenarios import StreamConfig, load_scenario
    from driftsieve.methods.base import Context
    from driftsieve.methods.driver import Driver, configure

    def second_step(name, method, rows, **sets):
        (plan,) = make_plans(name, "cpu", [method], "sym:0.4", [0], sets)
        scenario = load_scenario(name, data, StreamConfig.parse(plan.stream, "The stream"), "cpu")
        stream, context = scenario.stream(NoiseSpec.parse("sym:0.4"), 0), Context(scenario.space, 10)
        driver = Driver(method, configure(method, plan.options), context)
        parts = [(stream.x[part], stream.observed[part]) for part in chunks(2 * rows, rows)]
        driver.learn(*parts[0])
        return timed(lambda: driver.learn(*parts[1]))

    second_step("digits-p1", "cnldd", 200, epochs=1, buffer_size=200)  # so that no import is timed
    for rounds in (3, 20):
        cnldd, er = (second_step("digits-p1", name, 200, epochs=rounds, buffer_size=200) for name in ("cnldd", "er"))
        print(f"A CNLDD timestep of {rounds} rounds: {cnldd / er:.2f} of ER's")
    aer, ace = (second_step("seq-cifar10", name, 1000, epochs=4) for name in ("aer", "er-ace"))
    print(f"An AER epoch: {aer / ace:.2f} of ER-ACE's")


@patch.dict(os.environ, DRIFTSIEVE_CACHE="")
def encode(data):
    import torch

    from driftsieve.data import images
    from driftsieve.encoders import backbone
    from driftsieve.nn.inference import in_onnx_runtime, in_pytorch

    rows = []
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(data / "pacs" / "pacs_112.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".jpg")][:192]
        files = [Path(archive.extract(name, folder)) for name in names]
        passes = np.split(np.ascontiguousarray([images.pixels(file, 112) for file in files]), 6)
        for name in (backbone.DEFAULTS["image"], "timm/resnet18.a1_in1k"):
            frozen, body = backbone.Backbone.named("image", name, 112), backbone.load("image", name)[0]
            plain = copy.deepcopy(body).to(memory_format=torch.contiguous_format)
            plain.channels_last = False
            bare, half = partial(in_pytorch, body), partial(in_pytorch, body, half=True)
            networks = bare, partial(in_pytorch, plain), in_onnx_runtime(body, 112), half
            seconds = in_turn(
                lambda frozen=frozen: frozen.embed(files, list(map(images.digest, files)), "cpu"),
                *(lambda network=network: list(map(network, passes)) for network in networks),
            )
            moved = np.linalg.norm(half(passes[0]) - bare(passes[0])) / np.linalg.norm(bare(passes[0]))
            rows.append([f"`{name}`", *map("{:.2f}".format, seconds[1] / np.delete(seconds, 1)), f"{moved:.1%}"])
    ways = ["From image files", "Without channels-last", "In ONNX Runtime", "In bfloat16"]
    print_rows(["Encoder", *ways, "bfloat16 moves features by"], rows)


def scaling(data):
    def cost(rows=10_000, columns=30, classes=10, buffer=4000):
        x, y = made_up(rows, columns, classes)
        seconds = timed(lambda: StreamClassifier(buffer_size=buffer).fit(x, y), clock=processor_time)
        tracemalloc.start()
        StreamClassifier(buffer_size=buffer).fit(x, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([seconds, peak])

    cost(rows=1000)
    base, long = cost(), cost(rows=100_000)
    grown = {
        "rows": long / base,
        "columns": cost(columns=300) / base,
        "classes": cost(classes=100) / base,
        "classes again (1,000)": cost(classes=1000) / base,
        "buffer, on 100,000 rows": cost(rows=100_000, buffer=40_000) / long,
    }
    print_rows(
        ["Ten times the", "Time", "Peak memory"], ([name, *map("{:.1f}".format, row)] for name, row in grown.items())
    )


def endurance(data):
    """Batches of 50 rows with ever-new categories and ids. The ledger is full after a thousand."""
    model, (x, y), times, sizes = StreamClassifier(), made_up(100_000, 5), [], []
    with tempfile.TemporaryDirectory() as folder:
        for step, rows in enumerate(chunks(len(x), 50), 1):
            frame, started = pl.DataFrame(x[rows]).with_columns(shop=pl.lit(f"shop {step}")), time.process_time()
            model.partial_fit(frame, y[rows], ids=[f"{row:06}" for row in range(rows.start, rows.stop)])
            times.append(time.process_time() - started)
            if step in (1200, 2000):
                model.save(saved := Path(folder, str(step)))
                sizes.append(sum(file.stat().st_size for file in saved.glob("commit*/*")))
    slower = sum(times[1800:]) / sum(times[1000:1200])
    print(f"Batch 2,000 against 1,200: {slower:.2f} times the time a step, {sizes[1] / sizes[0]:.2f} times the size")


def ray(data):
    grid = 'scenarios = ["pacs"]\nmethods = ["wsc", "star", "meta-dr", "cnldd"]\nnoise = ["sym:0.4"]\nseeds = 8\n'
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "grid.toml")).write_text(grid)
        sweep = [*COMMAND, "sweep", file, "--data", data]
        quietly(*sweep, "--out", f"{folder}/first", "--seeds", 1)  # fills the cache of features for both
        serial = timed(lambda: quietly(*sweep, "--out", f"{folder}/serial"))
        spread = timed(lambda: quietly(*sweep, "--out", f"{folder}/ray", "--ray", "local"))
        equal = Path(folder, "serial/table.md").read_text() == Path(folder, "ray/table.md").read_text()
    print(f"32 runs with --ray local: {serial / spread:.2f} times sooner than serially; equal tables: {equal}")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    run_parts(__doc__, streams, bulk, predict, start, steps, encode, scaling, endurance, ray)

"""Speed as ratios to peers in the same run: the figures of docs/results/speed.md. Run it on an idle machine.

python benchmarks/speed.py --data DIR [PART...]
"""

import copy
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from common import BATCH_SIZES, load, load_business, peak_memory, print_rows, run_parts
from peers import PEERS
from scipy.stats import gmean
from tables import run

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks

COMMAND = [sys.executable, "-m", "driftsieve"]
PARTS = {
    "Mixture, noise and calibration": "methods/sieve/method.py",
    "Screening": "model/screening.py",
    "Monitors": "driftsieve/monitor/*",
    "History": "model/recording.py",
    "Encoding": "driftsieve/encoders/*",
    "Reading": "driftsieve/data/*",
    "Copies and all else": "*",
}
"""Time outside the experts goes to the first part whose files are on the stack."""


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

    def seconds_on(name, size):
        task = (*load(data, name), size, "none", 0)
        return [run(method, *task)["seconds"] for method in ("sieve", "arf")]

    seconds = np.array([seconds_on(name, size) for name, size in BATCH_SIZES.items()])
    ratios = seconds[:, :1] / seconds[:, 1:]
    rows = zip([*BATCH_SIZES, "geometric mean"], [*ratios, gmean(ratios)], strict=True)
    print_rows(["Stream", "Of ARF's time"], ([name, *map("{:.2f}".format, row)] for name, row in rows))


def stream(x, y, size):
    """Each batch is predicted and then learnt."""
    model = StreamClassifier()
    for rows in chunks(len(y), size):
        if rows.start:
            model.predict_proba(x[rows])
        model.partial_fit(x[rows], y[rows])
    return model


def sampled(work):
    """The share of the processor time in each expert, and in each of the other `PARTS`."""
    shares = Counter()
    last = time.process_time()

    def note(number, frame):
        nonlocal last
        seconds = time.process_time() - last
        files = [Path(own.f_code.co_filename) for own, _ in traceback.walk_stack(frame)]
        experts = [file.stem for file in files if file.parent.name == "experts" and file.stem != "base"]
        parts = (name for name, pattern in PARTS.items() if any(file.match(pattern) for file in files))
        shares[f"`{experts[-1]}`" if experts else next(parts)] += seconds
        last = time.process_time()

    signal.signal(signal.SIGPROF, note)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    work()
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {name: seconds / shares.total() for name, seconds in shares.items()}


def profile(data):
    frame, y = load_business(data, "hotel_bookings")
    model = stream(frame[:9000], y[:9000], 1000)
    many = pl.concat([frame] * 5)
    works = {
        "`hotel_bookings`": partial(stream, frame, y, 1000),
        "`grants`": partial(stream, *load_business(data, "grants"), 1000),
        "`gas_drift`": partial(stream, *load(data, "gas_drift"), 500),
        "`outdoor`": partial(stream, *load(data, "outdoor"), 100),
        "`electricity` by 100": partial(stream, *load(data, "electricity", rows=10_000), 100),
        "Predicting": partial(model.predict_proba, many),
    }
    for work in works.values():
        work()  # so that no import is timed
    found = [sampled(lambda work=work: [work() for _ in range(3)]) for work in works.values()]
    names = sorted({name for own in found for name, share in own.items() if share >= 0.005} - set(PARTS))
    rows = ([name, *(f"{100 * own.get(name, 0):.0f}" for own in found)] for name in [*names, *PARTS])
    print_rows(["Percent of the time", *works], rows)


def batches(data):
    for name, read in (("electricity", load), ("hotel_bookings", load_business)):
        x, y = read(data, name, rows=10_000)
        stream(x[:2000], y[:2000], 1000)  # so that no import is timed
        small, large = in_turn(*(partial(stream, x, y, size) for size in (100, 1000)), clock=processor_time)
        print(f"{name}: batches of 100 take {small / large:.1f} times as long as batches of 1,000 ({large:.1f} s)")
        fixed = (small - large) / (len(y) / 100 - len(y) / 1000)
        print(f"  A timestep costs {1000 * fixed:.1f} ms, and each row {1e6 * (large / len(y) - fixed / 1000):.0f} µs")


def bulk(data):
    x, y = made_up(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(x).with_columns(label=y).write_csv(file := Path(folder, "rows.csv"))
        peer = timed(lambda: PEERS["arf"](0, 5).partial_fit(x[:20_000], y[:20_000]), clock=processor_time)
        started = processor_time()
        peak = peak_memory("-m", "driftsieve", "learn", Path(folder, "model"), file, "--target", "label")
        ours = processor_time() - started
    print(f"A million rows: {ours:.0f} s, {50 * peer / ours:.1f} times ARF's rate, in {peak:.0f} MiB")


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
    run_parts(__doc__, streams, batches, profile, bulk, start, steps, encode, ray)

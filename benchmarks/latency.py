"""How soon an answer comes, beside LightGBM in the same run: the first tables of docs/results/speed.md.

python benchmarks/latency.py --data DIR [--release SRC] [PART...]
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import print_rows, run_parts
from lightgbm_service import Peer
from release import command, compare, two_versions
from serving import ask, connect, served
from speed import COMMAND, in_turn, made_up, processor_time, quietly, timed

from driftsieve import StreamClassifier

LEARNT, SINGLE_ROWS, REQUESTS = 20_000, 300, 2000
DAY, REPEATS = 1000, 5
PEER_COMMAND = [sys.executable, Path(__file__).with_name("lightgbm_service.py")]
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


@cache
def hotel(data):
    """Both models, which are stored in `FOLDER` too, and the rows that they have not learnt."""
    frame = pd.read_csv(data / "hotel_bookings" / "hotel_bookings.csv.gz")
    labels, learnt = frame.pop("label"), slice(LEARNT)
    (model := StreamClassifier().fit(frame[learnt], labels[learnt])).save(FOLDER / "model")
    return model, Peer.fitted(FOLDER, frame[learnt], labels[learnt] == "yes", ["arrival"]), frame[LEARNT:]


def repeated(frame, rows):
    return frame.iloc[np.arange(rows) % len(frame)].reset_index(drop=True)


def rows(data):
    model, peer, later = hotel(data)
    single, many = [later[row : row + 1] for row in range(SINGLE_ROWS)], repeated(later, 100_000)

    def each(predict, inputs):
        return lambda: [predict(own) for own in inputs]

    frames, dicts, theirs, ready = in_turn(
        each(model.predict_proba, single),
        each(model.predict_proba, later[:SINGLE_ROWS].to_dict("records")),
        each(peer.predict_proba, single),
        each(peer.booster.predict, list(map(peer.ready, single))),
        clock=processor_time,
    )
    bulk = in_turn(*(partial(either.predict_proba, many) for either in (model, peer)), clock=processor_time)
    found = {
        "One row from a frame": frames / theirs,
        "One row from a dict": dicts / theirs,
        "One row from a frame, if LightGBM is given its categories and dates ready": frames / ready,
        "100,000 rows": bulk[0] / bulk[1],
    }
    print_rows(["`predict_proba`", "Of LightGBM's time"], ([name, f"{ratio:.2f}"] for name, ratio in found.items()))
    print(f"One row from a frame takes {1000 * frames / SINGLE_ROWS:.2f} ms")


@contextmanager
def peer_served():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*PEER_COMMAND, FOLDER, str(port)]) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def http(data):
    """One client, which asks the two servers in turn."""
    records = json.loads(hotel(data)[2][:REQUESTS].to_json(orient="records"))
    with served(FOLDER / "model") as (_, port), peer_served() as peer_port, connect(port) as a, connect(peer_port) as b:
        bodies = (json.dumps({"rows": [row]}).encode() for row in records)
        waits = [[timed(partial(ask, server, "/predict", body)) for server in (a, b)] for body in bodies]
    ours, theirs = 1000 * np.percentile(waits, [50, 99], axis=0).T
    figures = zip(("Median", "99th percentile"), ours, theirs, strict=True)
    print_rows(
        ["One-row requests", "`serve`, ms", "FastAPI and LightGBM, ms", "Ratio"],
        ([name, f"{own:.2f}", f"{other:.2f}", f"{own / other:.2f}"] for name, own, other in figures),
    )


def commands(data):
    hotel(data)[2][:500].to_csv(file := FOLDER / "500.csv", index=False)
    ours, theirs = in_turn(
        partial(quietly, *COMMAND, "predict", FOLDER / "model", file, "-o", FOLDER / "ours.csv"),
        partial(quietly, *PEER_COMMAND, FOLDER, file, FOLDER / "theirs.csv"),
        repeats=5,
    )
    print(f"predict on 500 rows: {ours:.2f} s, {ours / theirs:.2f} of the time of a script round LightGBM")
    StreamClassifier().fit(*made_up(10_000, classes=1000)).save(FOLDER / "classes")
    print(f"status at 1,000 classes: {timed(partial(quietly, *COMMAND, 'status', FOLDER / 'classes'), 3):.2f} s")


def whole(data, release):
    """Whole commands against the last release's, start-up included. The loops of both are compiled beforehand."""
    frame = pd.read_csv(data / "hotel_bookings" / "hotel_bookings.csv.gz")
    with two_versions(release) as sources:
        frame[:LEARNT].to_csv("past.csv", index=False)
        for number in range(REPEATS + 1):
            frame[LEARNT + number * DAY :][:DAY].to_csv(f"day{number}.csv", index=False)
        new = f"day{REPEATS}.csv"  # no model learns it

        def case(line):
            return lambda version, n: command(sources[version], *line.format(model=version, n=n).split())

        for version in sources:
            case("learn {model} past.csv --target label")(version, 0)
        lines = {
            "`--help`": "--help",
            "`learn`, a first day": "learn {model}-{n} day{n}.csv --target label",
            "`learn`, a later day": "learn {model} day{n}.csv",
            "`predict`": f"predict {{model}} {new} -o {{model}}.csv",
            "`check`": f"check {{model}} {new}",
            "`audit`": f"audit {{model}} {new} -o {{model}}-{{n}}.csv",
            "`status`": "status {model}",
            "`report`": "report {model} -o {model}.html",
        }
        compare({name: case(line) for name, line in lines.items()}, REPEATS)


def first_run(data):
    """An empty cache of compiled loops is what a new installation has."""

    pd.read_csv(data / "hotel_bookings" / "hotel_bookings.csv.gz", nrows=5000).to_csv(
        file := FOLDER / "a.csv", index=False
    )

    def learn():
        quietly(*COMMAND, "learn", tempfile.mkdtemp(dir=FOLDER), file, "--target", "label")

    with patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=FOLDER)):
        first, later = (timed(learn, clock=processor_time) for _ in range(2))
    print(f"learn on 5,000 rows: {first:.1f} s the first time, and {later:.1f} s later")


@patch.dict(os.environ, DRIFTSIEVE_CACHE="")
def texts(data):
    """The peer gets all texts in one call, in which it batches them by length."""
    from driftsieve.encoders import backbone
    from driftsieve.nn.inference import texts_in_onnx_runtime

    news = pd.read_csv(data / "noisy_ag_news" / "train.csv.gz", nrows=backbone.MANY_ITEMS)["text"].tolist()
    frozen = backbone.Backbone.named("text", None)
    body, found = backbone.load("text", frozen.name, frozen.revision)[0], []
    converting, ours, theirs = in_turn(
        lambda: texts_in_onnx_runtime(body, frozen.prompt),
        lambda: found.append(frozen.embed(news, list(map(backbone.text_digest, news)), "cpu")),
        lambda: found.append(body.network.encode(news)),
        repeats=1,
        clock=processor_time,
    )
    print(
        f"{len(news):,} texts: {theirs / ours:.2f} times the rate of sentence-transformers, or "
        f"{theirs / (ours + converting):.2f} with the {converting:.0f} s of conversion; "
        f"features differ by {np.abs(np.subtract(*found)).max():.0e}"
    )


def ray(data):
    repeated(hotel(data)[2], 4_000_000).to_csv(file := FOLDER / "large.csv", index=False)
    predict = partial(quietly, *COMMAND, "predict", FOLDER / "model", file, "-o")
    serial, spread = (
        timed(partial(predict, FOLDER / "a.csv")),
        timed(partial(predict, FOLDER / "b.csv", "--ray", "local")),
    )
    equal = (FOLDER / "a.csv").read_bytes() == (FOLDER / "b.csv").read_bytes()
    print(f"4,000,000 rows: {serial:.0f} s, and {serial / spread:.2f} times sooner with --ray local; equal: {equal}")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with SCRATCH:
        run_parts(__doc__, rows, http, commands, whole, first_run, texts, ray)

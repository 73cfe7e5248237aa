"""Eight clients ask a server on loopback for one row at a time, while commits are published and a writer is killed.

Every answer is compared with what its commit, read from the disk afterwards, predicts. The status is 1 on any fault.
"""

import argparse
import http.client
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil
from common import print_rows

from driftsieve.data.files import Source
from driftsieve.model.model import Model
from driftsieve.server.tokens import FILE, read_token
from driftsieve.store.commit import MANIFEST, read_commit
from driftsieve.store.folder import SCRATCH, ModelFolder

CLIENTS, FIRST_ROWS, COMMIT_ROWS, PROBES = 8, 20_000, 200, 200
OVER_HTTP = 4
"""Every fourth commit is made by POST /learn, and the others by the command."""
MOST_REQUESTS, MOST_SECONDS = 200_000, 1800
COMMAND = [sys.executable, "-m", "driftsieve"]


class Answer(NamedTuple):
    probe: int
    sent: float
    received: float
    commit: int | None
    """None for an error."""
    probabilities: list[float]


def ask(connection, path, body=None, token=None):
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    connection.request("POST" if body else "GET", path, body, headers)
    answer = connection.getresponse()
    content = answer.read()
    if answer.status != 200:
        raise http.client.HTTPException(content)
    return content


def connect(port):
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300))


@contextmanager
def served(folder):
    """The server's process and port."""
    with subprocess.Popen([*COMMAND, "serve", folder, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server, int(re.search(r"http://\S+:(\d+)", server.stderr.readline())[1])
        finally:
            server.terminate()
            sys.stderr.write(server.stderr.read())


def client(port, bodies, numbers, answers, is_over):
    with connect(port) as connection:
        while not is_over():
            probe, sent = next(numbers) % len(bodies), time.time()
            try:
                found = json.loads(ask(connection, "/predict", bodies[probe]))
                result = found["commit"], list(found["predictions"][0]["probabilities"].values())
            except (OSError, http.client.HTTPException) as error:
                print(repr(error), file=sys.stderr)
                connection.close()
                result = None, []
            answers.append(Answer(probe, sent, time.time(), *result))


def learn(folder, rows, *flags):
    rows.write_csv(path := folder.with_name("rows.csv"))
    return subprocess.Popen(
        [*COMMAND, "learn", folder, path, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def kill_a_writer(folder, rows):
    """Returns whether it died with its commit half written."""
    with learn(folder, rows) as writer:
        while writer.poll() is None and not (folder / SCRATCH / "state").exists():
            time.sleep(0.001)
        writer.kill()
    return (folder / SCRATCH).exists()


def publish(folder, port, days, is_due, server):
    """Returns the server's megabytes after each commit, and whether the killed writer left a half-written one."""
    memory, is_torn = [], False
    for number, rows in enumerate(days, 1):
        while not is_due(number / (len(days) + 1)):
            time.sleep(0.1)
        if number == (len(days) + 1) // 2:
            is_torn = kill_a_writer(folder, rows)
        if number % OVER_HTTP and learn(folder, rows).wait(MOST_SECONDS):
            raise RuntimeError("learn failed")
        with connect(port) as connection:
            if not number % OVER_HTTP:
                ask(connection, "/learn", json.dumps({"rows": rows.to_dicts()}), read_token(folder / FILE))
            time.sleep(2)
            ask(connection, "/metrics")
        memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
    return memory, is_torn


def expected(folder, probes):
    """Each commit's probabilities for the probes."""
    probes.write_csv(path := folder.with_name("probes.csv"))
    table, found = Source(path, path.name).whole(), {}
    for commit in ModelFolder(folder).commits():
        model = Model.from_state(read_commit(folder / f"commit-{commit:06d}"))
        found[commit] = model.probabilities(model.parse(table))[:, model.classes.sorted_order()]
    return found


def report(folder, probes, answers, memory, is_torn):
    """Prints the figures, and returns whether there was a fault."""
    truth, good = expected(folder, probes), [own for own in answers if own.commit]
    wrong = sum(
        own.commit not in truth or np.abs(truth[own.commit][own.probe] - own.probabilities).max() > 1e-5 for own in good
    )
    delays = [
        min((own.received for own in good if own.commit >= commit), default=np.inf)
        - (folder / f"commit-{commit:06d}" / MANIFEST).stat().st_mtime
        for commit in list(truth)[1:]
    ]
    apart = [np.mean(np.abs(old - new).max(1) > 1e-5) for old, new in itertools.pairwise(truth.values())]
    waits = np.percentile([1000 * (own.received - own.sent) for own in answers], [50, 99])
    print_rows(
        ["figure", "value"],
        [
            ["requests", f"{len(answers):,} in {answers[-1].received - answers[0].sent:.0f} s"],
            ["errors", str(len(answers) - len(good))],
            ["answers unlike their commit's", str(wrong)],
            ["probes that tell a commit from the one before, at least", f"{min(apart):.0%}"],
            ["commits published; commits that answered", f"{len(truth) - 1}; {len({own.commit for own in good})}"],
            ["the killed writer left a half-written commit", "yes" if is_torn else "no"],
            ["seconds until a commit answers, median and most", f"{np.median(delays):.2f}, {max(delays):.2f}"],
            ["milliseconds a request, median and 99th percentile", f"{waits[0]:.0f}, {waits[1]:.0f}"],
            ["the server's MB after each commit", " ".join(f"{own:.0f}" for own in memory)],
        ],
    )
    return bool(wrong or len(good) < len(answers) or not is_torn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--requests", type=int, default=20_000, help="At least; more until the last commit is in.")
    parser.add_argument("--commits", type=int, default=20)
    args = parser.parse_args()
    frame = pl.read_csv(args.data / "electricity" / "electricity.csv.gz", infer_schema=False)
    days = [frame.slice(FIRST_ROWS + COMMIT_ROWS * day, COMMIT_ROWS) for day in range(args.commits)]
    probes = frame.slice(FIRST_ROWS + COMMIT_ROWS * args.commits, PROBES).drop("label")
    bodies = [json.dumps({"rows": [row]}).encode() for row in probes.to_dicts()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        learn(folder, frame[:FIRST_ROWS], "--target", "label", "--keep-commits", str(args.commits + 2)).wait()
        answers, numbers, published, deadline = [], itertools.count(), Event(), time.time() + MOST_SECONDS

        def is_due(share):
            return len(answers) >= min(share * args.requests, MOST_REQUESTS) or time.time() > deadline

        def is_over():
            return (published.is_set() and is_due(1)) or is_due(np.inf)

        with served(folder) as (server, port), ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(client, port, bodies, numbers, answers, is_over) for _ in range(CLIENTS)]
            try:
                memory, is_torn = publish(folder, port, days, is_due, server)
            finally:
                published.set()
            for own in clients:
                own.result()
        sys.exit(report(folder, probes, answers, memory, is_torn) or len(answers) < args.requests)


if __name__ == "__main__":
    main()

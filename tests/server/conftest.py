import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import pytest
from support import flip, orders

from driftsieve.cli.app import main

ANNOUNCEMENT = re.compile(r"Serving on (http://\S+:(\d+)) .* at (\S+).*\n.* is in (.+)\n")


class Server:
    """A real `driftsieve` process on a free port of loopback. `client` has its token, and `stranger` has not."""

    def __init__(self, log, *arguments):
        self.log, self.arguments, self.port = log, arguments, 0
        self.start()

    def start(self):
        command = [sys.executable, "-m", "driftsieve", *map(str, self.arguments), "--port", str(self.port)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        while not (found := ANNOUNCEMENT.search(self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.05)
        self.url, self.port = found[1], int(found[2])
        self.link, self.token_file = found[3], Path(found[4])
        self.token = self.token_file.read_text().strip()
        self.stranger = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.client.headers["Authorization"] = f"Bearer {self.token}"

    def stop(self):
        self.client.close()
        self.stranger.close()
        self.process.terminate()
        assert self.process.wait(60) == 0 and "Traceback" not in self.log.read_text(), self.log.read_text()

    def post(self, path, rows, expect=200, **options):
        rows = rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows
        answer = self.client.post(path, json={"rows": rows, **options})
        assert answer.status_code == expect, answer.text
        return answer.json()

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def until(self, condition):
        """The first answer of /health that meets the condition."""
        deadline = time.monotonic() + 60
        while not condition(health := self.get("/health")):
            assert time.monotonic() < deadline, health
            time.sleep(0.02)
        return health


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert not stop.value.code


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """Runs a command that serves, for the length of a block."""

    @contextmanager
    def serving(*arguments):
        server = Server(tmp_path_factory.mktemp("log") / "stderr", *arguments)
        try:
            yield server
        finally:
            server.stop()

    return serving


@pytest.fixture(scope="session")
def learn(tmp_path_factory):
    """Makes a model of a frame with the column `label`, and returns its folder."""

    def learn(frame, *flags):
        folder = tmp_path_factory.mktemp("served")
        frame.write_csv(folder / "rows.csv")
        run("learn", folder / "model", folder / "rows.csv", "--target", "label", *flags)
        return folder / "model"

    return learn


@pytest.fixture(scope="session")
def copy_of_orders(learn, tmp_path_factory):
    """Gives a model of orders, of which a tenth are labelled wrongly, and whose column `scan` is empty so far."""
    frame = orders(900).with_columns(scan=pl.lit(None, pl.String))
    wrong = flip((frame["label"] == "late").to_numpy().astype(int), 0.1, 2)
    model = learn(frame.with_columns(label=pl.Series(["fine", "late"])[wrong]), "--id", "order", "--batch-size", 300)
    return lambda: shutil.copytree(model, tmp_path_factory.mktemp("served") / "model")


@pytest.fixture(scope="session")
def shop(serving, copy_of_orders):
    """One server for all tests that need no other. It has its model's `folder`."""
    with serving("serve", folder := copy_of_orders()) as server:
        server.folder = folder
        yield server

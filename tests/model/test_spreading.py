"""`predict --ray` says and keeps what `predict` does."""

import subprocess
from pathlib import Path

import polars as pl
import psutil
import pytest
from clusters import command, head_on_loopback, wait_for
from support import orders

from driftsieve import cluster

ROWS = 90_000
FLAGS = ["--proba", "--min-confidence", 0.99, "--bad-cells", "gap", "--keep", "amount", "--track"]


def deciding_workers():
    """Ray names a worker's process after its call."""
    return [own for own in psutil.Process().children(recursive=True) if "_decide" in str(own.as_dict(["cmdline"]))]


@pytest.mark.slow
def test_a_cluster_whose_worker_is_killed_gives_the_same_rows_warnings_and_refusals(cli):
    orders(600).write_csv("day.csv")
    for name in ("alone", "spread"):
        cli("learn", name, "day.csv", "--target", "label", "--id", "order")
    amounts = (pl.col("amount") * (1 + 999 * (pl.int_range(ROWS) % 4 > 0))).cast(pl.String)
    unread = pl.when(pl.int_range(ROWS) % 30_000 == 29_999).then(pl.lit("lost it")).otherwise(amounts)
    orders(ROWS, 1).drop("label").with_columns(amount=unread).write_csv("large.csv")
    alone = cli("predict", "alone", "large.csv", "-o", "alone.csv", *FLAGS).err
    assert "3 cells that cannot be read" in alone and "unlike those learnt" in alone and "for a person" in alone
    with head_on_loopback() as nodes:
        nodes.add_node(num_cpus=1, **cluster.node_resources())
        predict = command("predict", "spread", "large.csv", "--ray", nodes.address)
        process = subprocess.Popen([*predict, "-o", "spread.csv", *map(str, FLAGS)], stderr=subprocess.PIPE, text=True)
        try:
            busy = []
            wait_for(lambda: busy.extend(deciding_workers()) or busy or process.poll() is not None)
            busy[0].kill()
            said = process.communicate(timeout=300)[1]
        finally:
            process.kill()
        refused = subprocess.run(predict, capture_output=True, text=True)
    assert set(alone.splitlines()) <= set(said.splitlines()) and process.returncode == 0
    assert Path("spread.csv").read_bytes() == Path("alone.csv").read_bytes()
    assert cli("status", "spread", "--json").json["tracked_rows"] == ROWS
    assert (refused.returncode, refused.stdout) == (2, "")
    assert cli("predict", "alone", "large.csv", expect=2).err in refused.stderr

"""Commands as processes, and a Ray cluster on loopback."""

import sys
import time
from contextlib import contextmanager

from driftsieve import cluster


def command(*arguments):
    return [sys.executable, "-m", "driftsieve", *map(str, arguments)]


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def head_on_loopback():
    """A head without cores, so that all work goes to the nodes that are added."""
    with cluster.private_ray():
        from ray.cluster_utils import Cluster

        nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 0} | cluster.node_resources())
        try:
            yield nodes
        finally:
            nodes.shutdown()

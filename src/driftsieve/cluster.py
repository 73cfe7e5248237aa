"""Spreading independent calls over a Ray cluster."""

import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any

from driftsieve.core.errors import InputError, quote
from driftsieve.core.extras import require

RETRIES = 3
_LOOPBACK = ("local", "localhost", "127.0.0.1")
_ACCELERATORS = ("TPU", "neuron_cores", "HPU", "NPU", "RBLN")


class Cluster:
    def __init__(self, ray: Any) -> None:
        self.ray = ray

    def _remote(self, function: Callable[..., Any], threads: int, device: str) -> Any:
        """A call whose worker dies is made again elsewhere.

        Each call reserves a GPU under `cuda`, and under `auto` if the cluster has one.
        """
        has_gpu = bool(self.ray.cluster_resources().get("GPU"))
        gpus = int(device.startswith("cuda") or (device == "auto" and has_gpu))
        if gpus and not has_gpu:
            raise InputError("The Ray cluster has no GPU. Use --device cpu, or add a node with one.")
        if threads > max(node["Resources"].get("CPU", 0) for node in self.ray.nodes()) > 0:
            raise InputError(f"No node of the Ray cluster has {threads} cores. Ask for fewer threads.")
        # Without `max_calls`, Ray ends a GPU worker after each call, and the next must load its encoder and data anew.
        return self.ray.remote(num_cpus=threads, num_gpus=gpus, max_retries=RETRIES, max_calls=0)(function)

    def _room(self, running: int) -> int:
        """Only a few calls a core are sent ahead, to bound memory."""
        return max(2 * int(self.ray.cluster_resources().get("CPU", 1)) - running, 0)

    def _outcome(self, call: Any) -> Any:
        try:
            return self.ray.get(call)
        except self.ray.exceptions.RayTaskError as error:  # the function raised
            return error.cause
        except self.ray.exceptions.RayError as error:
            return error

    def spread(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], threads: int = 1, device: str = "cpu"
    ) -> Iterator[tuple[int, Any]]:
        """Each call's position and its result or exception, as they finish."""
        remote = self._remote(function, threads, device)
        waiting = enumerate(calls)
        running: dict[Any, int] = {}
        while True:
            running |= {remote.remote(*own): position for position, own in islice(waiting, self._room(len(running)))}
            if not running:
                return
            (done,), _ = self.ray.wait(list(running))
            yield running.pop(done), self._outcome(done)

    def in_order(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], device: str) -> Iterator[Any]:
        """Each call's result or exception, in the order of the calls."""
        remote = self._remote(function, 1, device)
        waiting = iter(calls)
        running: deque[Any] = deque()
        while True:
            running += [remote.remote(*own) for own in islice(waiting, self._room(len(running)))]
            if not running:
                return
            yield self._outcome(running.popleft())

    def shared(self, value: Any) -> Any:
        """Stands for `value` among a call's arguments, and is sent to each node only once."""
        return self.ray.put(value)


current: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def private_ray(loopback: bool = True) -> Iterator[Any]:
    """The `ray` module, set up so that nodes started here contact nothing outside the cluster.

    Ray's dashboard process asks cloud metadata addresses where it runs, even with the dashboard and the usage
    statistics switched off. No setting prevents that, so the process is not started.
    """
    from unittest.mock import patch

    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
    if loopback:  # otherwise Ray looks for the machine's outward address
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with patch.dict(os.environ, settings):
        ray = require("ray", "ray", "--ray")
        with patch("ray._private.node.Node.start_api_server"):
            yield ray


def node_resources(gpus: int | None = 0) -> dict[str, Any]:
    """Stating a node's accelerators keeps Ray from asking a cloud about them. With None, it counts the GPUs itself."""
    return {"num_gpus": gpus, "resources": dict.fromkeys(_ACCELERATORS, 0), "include_dashboard": False}


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdigit():
        raise InputError(f"--ray takes local, or the HOST:PORT of a cluster's head, not {quote(address)}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"No Ray head answers at {quote(address)} ({error}). Start one, or use --ray local.") from None


@contextmanager
def joined(address: str | None, device: str = "cpu") -> Iterator[Cluster | None]:
    """Start a cluster (`local`) or join one (`HOST:PORT`), and make it `current`. Without an address, do nothing."""
    if address is None:
        yield None
        return
    with private_ray(address.split(":")[0] in _LOOPBACK) as ray:
        if address == "local":
            node = node_resources(gpus=0 if device == "cpu" else None)
        else:
            _check_reachable(address)
            node = {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **node)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise InputError(f"Ray could not be reached at {quote(address)}: {error}") from None
        cluster = Cluster(ray)
        token = current.set(cluster)
        try:
            yield cluster
        finally:
            current.reset(token)
            ray.shutdown()

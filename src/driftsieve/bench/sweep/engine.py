"""Making a sweep's runs, on this machine or on a cluster."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from driftsieve.bench.learners import needs_torch
from driftsieve.bench.plans import Plan
from driftsieve.bench.results import append_result, read_results
from driftsieve.bench.runner import run
from driftsieve.cluster import joined
from driftsieve.core.errors import DriftsieveError, InputError
from driftsieve.core.progress import progress

Call = tuple[Plan, Path, str, int]


def _run(plan: Plan, data: Path, device: str, threads: int) -> dict[str, Any]:
    """With a fixed number of threads, sums are taken in one order, and a result is the same on any engine."""
    if not plan.is_table or needs_torch(plan.method):
        import torch

        torch.set_num_threads(threads)
    with threadpool_limits(threads):
        return run(plan, data, device)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _in_children(calls: Sequence[Call], jobs: int) -> Iterator[tuple[int, Any]]:
    """Each job has a pool of one process, so that a run that crashes or is killed for memory ends only itself."""
    waiting = deque(enumerate(calls))
    running: dict[Future[Any], tuple[int, ProcessPoolExecutor]] = {}
    idle: list[ProcessPoolExecutor] = []
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as children:
        while waiting or running:
            while waiting and len(running) < jobs:
                child = idle.pop() if idle else children.enter_context(ProcessPoolExecutor(1, spawn, _end_with_parent))
                position, call = waiting.popleft()
                running[child.submit(_run, *call)] = position, child
            future = next(as_completed(running))
            position, child = running.pop(future)
            error = future.exception()
            if not isinstance(error, BrokenProcessPool):
                idle.append(child)
            yield position, error or future.result()


def _describe(error: BaseException) -> str:
    if isinstance(error, BrokenProcessPool):
        return "Its process was killed, perhaps for lack of memory."
    return str(error) if isinstance(error, DriftsieveError) else f"{type(error).__name__}: {error}"


def complete(
    plans: Sequence[Plan],
    data: Path,
    path: Path,
    device: str = "cpu",
    threads: int = 1,
    ray: str | None = None,
    jobs: int = 1,
) -> int:
    """Make the runs for which the file at `path` has no result, and say how many those were.

    Only this process writes the file. A failure is a line with an `error`, and is tried again the next time.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another sweep is writing {path}. Wait for it, or choose another --out.") from None
    with lock:
        known = read_results(path)
        calls = [(plan, data.resolve(), device, threads) for plan in plans if plan.key not in known]
        with joined(ray if calls else None, device) as cluster, progress(f"{len(calls)} runs") as advance:
            outcomes = cluster.spread(_run, calls, threads, device) if cluster else _in_children(calls, jobs)
            for done, (position, outcome) in enumerate(outcomes, 1):
                plan = calls[position][0]
                if isinstance(outcome, BaseException):
                    outcome = asdict(plan) | {"key": plan.key, "error": _describe(outcome)}
                append_result(path, outcome)
                advance(done / len(calls))
    return len(calls)

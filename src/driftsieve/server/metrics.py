"""What Prometheus is told: requests, predictions, the alerts on recent traffic, and the model's estimates."""

import threading
import time
from collections import Counter as Tally
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftsieve.core.errors import DriftsieveError, printable
from driftsieve.model.checking import GROSS_ROWS, Checked, check_tables
from driftsieve.model.model import Model
from driftsieve.model.settings import DEFAULT_BATCH_SIZE
from driftsieve.server.live import LiveService
from driftsieve.server.rows import Row, as_table

RECENT_ROWS, RECENT_BYTES = DEFAULT_BATCH_SIZE, 32_000_000
"""`check` judges best what is about as long as a timestep. The bytes bound images and very wide rows."""
CELL_BYTES = 100
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
ESTIMATES = {
    "commit": "The commit in use.",
    "rows": "Rows learnt.",
    "reviewed_rows": "Rows with a reviewed label.",
    "reviews_needed": "How many more reviews would settle the estimates.",
    "estimates_from_reviews": "1 if the estimates rest on reviewed rows.",
    "tracked_rows": "Rows that wait for their labels.",
    "noise_rate": "The estimated share of wrong labels.",
    "clean_accuracy": "The estimated accuracy against true labels.",
    "agreement": "The share of recent labels that the model had predicted.",
    "majority_baseline": "The same for the commonest label.",
    "pr_auc": "The area under the curve of precision and recall, on the given labels.",
}
INTERVALS = {"noise_interval": "noise_rate", "clean_accuracy_interval": "clean_accuracy"}


class Metrics(Collector):
    def __init__(self, service: LiveService) -> None:
        self.service, self.registry = service, CollectorRegistry()
        own: dict[str, Any] = {"namespace": "driftsieve", "registry": self.registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **own)
        self.seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=BUCKETS, **own)
        self.predictions = Counter("predictions", "Rows by predicted class; empty if undecided.", ["class"], **own)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self._recent = deque[tuple[Row, int]]()  # with their sizes
        self._bytes, self._lock = 0, threading.Lock()

    def see(self, rows: Sequence[Row], predictions: Sequence[Mapping[str, Any]]) -> None:
        """Rows are only kept here. They are judged when Prometheus asks."""
        for label, count in Tally(own["prediction"] for own in predictions).items():
            self.predictions.labels("" if label is None else printable(label)).inc(count)
        with self._lock:
            for row in rows[-RECENT_ROWS:]:
                size = CELL_BYTES * len(row) + sum(map(len, row)) + sum(map(len, filter(None, row.values())))
                self._recent.append((row, size))
                self._bytes += size
            while len(self._recent) > RECENT_ROWS or self._bytes > RECENT_BYTES:
                self._bytes -= self._recent.popleft()[1]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self.service.status()
        for name, meaning in ESTIMATES.items():
            if status.get(name) is not None:
                yield _gauge(name, meaning, status[name])
        for key, name in INTERVALS.items():
            for end, value in zip(("low", "high"), status[key] or (), strict=False):
                yield _gauge(f"{name}_{end}", f"The {end} end of its interval.", value)
        yield _gauge("degraded", "1 if the newest commit cannot be used.", bool(self.service.problem))
        if checked := self._checked(self.service.snapshot()):
            yield from _traffic_gauges(checked)

    def _checked(self, model: Model) -> Checked | None:
        with self._lock:
            rows = [row for row, _ in self._recent][-max(model.batch_size or RECENT_ROWS, GROSS_ROWS) :]
        if len(rows) < GROSS_ROWS:
            return None
        try:
            return check_tables(model, [as_table(model, rows, may_be_learnt=False)])
        except (DriftsieveError, HTTPException):  # they do not make one table that this model reads
            return None


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"driftsieve_{name}", meaning, float(value))


def _traffic_gauges(checked: Checked) -> Iterator[GaugeMetricFamily]:
    yield _gauge("checked_rows", "The latest predicted rows, on which the alerts rest.", checked["rows"])
    yield _gauge("alerts", "The alerts of check on those rows.", len(checked["alerts"]))
    if checked["expected_accuracy"] is not None:
        yield _gauge("expected_accuracy", "On those rows.", checked["expected_accuracy"])
    family = GaugeMetricFamily("driftsieve_alert_severity", "Of each alert.", labels=["column", "kind"])
    severities = {(printable(own["column"] or ""), own["kind"]): own["severity"] for own in checked["alerts"]}
    for key, severity in severities.items():
        family.add_metric(key, severity)
    yield family


class Timing:
    """Counts and times each request. A path that is no route is `other`, so that the series stay few."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Sequence[str]) -> None:
        self.app, self.metrics, self.routes = app, metrics, frozenset(routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, send_and_note)
        finally:
            route = scope["path"] if scope["path"] in self.routes else "other"
            self.metrics.requests.labels(route, status).inc()
            self.metrics.seconds.labels(route).observe(time.perf_counter() - started)

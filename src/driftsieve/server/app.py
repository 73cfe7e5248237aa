"""The application: the routes that only read, and all the parts put together."""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client.exposition import choose_encoder
from starlette.requests import ClientDisconnect
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp

from driftsieve.core.errors import DriftsieveError, HeldBackError, ModelError
from driftsieve.server import schemas
from driftsieve.server.api import Api
from driftsieve.server.guards import Access, Guards
from driftsieve.server.live import LiveService
from driftsieve.server.metrics import Metrics, Timing
from driftsieve.server.reviewing import Pixels, Reviewing
from driftsieve.server.templates import live_report
from driftsieve.server.work import Lanes, as_json, run_in

STATUSES = {DriftsieveError: 422, HeldBackError: 409, ModelError: 503, OSError: 503, ClientDisconnect: 400}


class Overview:
    """The routes that tell of the model as a whole."""

    def __init__(self, service: LiveService, metrics: Metrics, lanes: Lanes) -> None:
        self.service = service
        self.figures = metrics
        self.lanes = lanes
        self._report: tuple[object, bytes] = None, b""  # with the model that it shows

    def add_routes(self, app: FastAPI) -> None:
        app.get("/health", responses={200: {"model": schemas.Health}})(self.health)
        app.get("/status")(self.status)
        app.get("/metrics", response_class=Response)(self.metrics)
        app.get("/", include_in_schema=False)(self.report)

    async def health(self) -> Response:
        """Degraded if the newest commit cannot be used. The status is 200 even so, since `commit` still answers."""
        problem, path = self.service.problem, self.service.folder.path
        problem = problem and problem.replace(str(path), path.name)  # anyone may ask
        commit = self.service.snapshot().commit
        return as_json({"status": "degraded" if problem else "ok", "commit": commit, "problem": problem})

    async def status(self) -> Response:
        """The object of status --json, and the `commit` in use."""
        return await run_in(self.lanes.summing_up, lambda: as_json(self.service.status()))

    async def metrics(self, request: Request) -> Response:
        """For Prometheus: its text format, or OpenMetrics if the header Accept asks for that."""
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(await run_in(self.lanes.summing_up, encode, self.figures.registry), media_type=media_type)

    async def report(self) -> Response:
        return HTMLResponse(await run_in(self.lanes.summing_up, self._drawn))

    def _drawn(self) -> bytes:
        model = self.service.snapshot()
        if model is not self._report[0]:
            self._report = model, live_report(model, self.service.name, self.service.folder.log())
        return self._report[1]


async def _refuse(status: int, request: Request, error: Exception) -> Response:
    return as_json({"detail": getattr(error, "strerror", None) or str(error)}, status)


def _describe_security(description: dict[str, Any], access: Access) -> None:
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, methods in description["paths"].items():
        for route in methods.values():
            route["security"] = [{"token": []}, {}] if access.is_open(path) else [{"token": []}]


def create_app(service: LiveService, access: Access, pixels: Pixels | None = None) -> ASGIApp:
    # FastAPI's own documentation pages are off, since they load scripts from other hosts.
    app = FastAPI(title="driftsieve", docs_url=None, redoc_url=None, redirect_slashes=False)
    metrics, lanes = Metrics(service), Lanes()
    Api(service, metrics, lanes, access).add_routes(app)
    Overview(service, metrics, lanes).add_routes(app)
    Reviewing(service, lanes, access.read_only, pixels).add_routes(app)
    for kind, status in STATUSES.items():
        app.add_exception_handler(kind, partial(_refuse, status))

    @app.post("/login", include_in_schema=False)
    async def login(request: Request) -> Response:
        """The guards have checked the token."""
        is_secure = request.headers.get("origin", "").startswith("https:")
        return access.sign_in(Response(status_code=204), is_secure)

    @app.post("/logout", include_in_schema=False)
    async def logout() -> Response:
        answer = Response(status_code=204)
        answer.delete_cookie(access.cookie[0], httponly=True)
        return answer

    _describe_security(app.openapi(), access)
    return Timing(Guards(app, access), metrics, [getattr(route, "path", "") for route in app.routes])

"""What every request must pass: its Host, its Origin, the token and the limits on its body."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from starlette.datastructures import Headers, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftsieve.core.errors import quote
from driftsieve.server.limits import MAX_BODY, too_large, within_limits
from driftsieve.server.templates import page

PAGES = ("/", "/review")
WITHOUT_ROWS = ("/predict", "/status", "/metrics", "/openapi.json")
"""These routes show no training rows, and change nothing unless a prediction is tracked."""
READING_POSTS = ("/predict", "/login", "/logout")
COOKIE_SECONDS = 30 * 86_400
HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]
READ_ONLY = "This server is read-only. Start it without --read-only or @COMMIT to learn, correct, track or review."
NO_TOKEN = (
    "Send the server's token, in the header Authorization: Bearer TOKEN. The server named its file when it started."
)
CHALLENGE = {"www-authenticate": "Bearer"}


@dataclass(frozen=True)
class Access:
    """Who may do what."""

    token: str
    guards_all: bool = False
    """Whether the routes `WITHOUT_ROWS` need the token too."""
    read_only: bool = False
    hosts: Iterable[str] = ()
    """The names that it may be reached under, beside localhost."""
    is_public: bool = False
    """It listens on more than loopback, so it may be reached under any IP address."""

    @cached_property
    def cookie(self) -> tuple[str, str]:
        """The name and value of the pages' pass, from which the token cannot be read."""
        name, value = (hmac.new(self.token.encode(), use, hashlib.sha256) for use in (b"name", b"value"))
        return f"driftsieve-{name.hexdigest()[:8]}", value.hexdigest()

    def sign_in(self, answer: Response, is_secure: bool = False) -> Response:
        answer.set_cookie(*self.cookie, max_age=COOKIE_SECONDS, httponly=True, samesite="lax", secure=is_secure)
        return answer

    def knows(self, host: str) -> bool:
        """Another site can point a name of its own at this address, and its pages would then count as ours."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or name in map(str.lower, self.hosts):
                return True
            return ipaddress.ip_address(name).is_loopback or self.is_public
        return False

    def is_open(self, path: str) -> bool:
        return path in ("/health", "/logout") or (path in WITHOUT_ROWS and not self.guards_all)

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(), self.token.encode())

    def admits(self, path: str, headers: Headers) -> bool:
        """Whether a request shows the token, or the cookie that opens the pages."""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(given)
        name, value = self.cookie
        shown = cookie_parser(headers.get("cookie", "")).get(name, "")
        return (path in PAGES or path.startswith("/review/")) and hmac.compare_digest(shown.encode(), value.encode())

    def require_tracking(self, headers: Headers) -> None:
        """Tracked rows are learnt later, so tracking is a change."""
        if self.read_only:
            raise HTTPException(403, READ_ONLY)
        if not self.admits("/predict", headers):
            raise HTTPException(401, f"Tracking needs the token. {NO_TOKEN}", CHALLENGE)


def _is_from_another_site(scope: Scope, headers: Headers) -> bool:
    """Following a link to a page is allowed: the other site sees nothing of it."""
    if origin := headers.get("origin"):
        return origin.lower().partition("://")[2] != headers["host"].lower()
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not _is_visit(scope, headers)


def _is_visit(scope: Scope, headers: Headers) -> bool:
    return scope["method"] == "GET" and scope["path"] in PAGES and headers.get("sec-fetch-dest") == "document"


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)


class Guards:
    """Plain ASGI, which costs a request far less than Starlette's own middleware class does."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    def _intercept(self, scope: Scope) -> Response | None:
        """The answer to a request that may not reach its route."""
        access = self.access
        headers = Headers(scope=scope)
        path = scope["path"]
        host = headers.get("host", "")
        if not access.knows(host):
            return refusal(403, f"The Host {quote(host)} is not this server's. If it should be, add --allow-host NAME.")
        if _is_from_another_site(scope, headers):
            return refusal(403, "A page of another origin may not use this server.")
        if path in PAGES and scope["method"] == "GET":
            return self._intercept_page(scope, headers)
        if not (access.is_open(path) or access.admits(path, headers)):
            return JSONResponse({"detail": NO_TOKEN}, 401, CHALLENGE)
        if access.read_only and scope["method"] == "POST" and path not in READING_POSTS:
            return refusal(403, READ_ONLY)
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return refusal(413, too_large("bytes", MAX_BODY).detail)
        return None

    def _intercept_page(self, scope: Scope, headers: Headers) -> Response | None:
        path = scope["path"]
        query = QueryParams(scope["query_string"])
        address, port = scope["server"]
        # To a browser these are two sites, with a reviewer and a cookie each.
        if address == "127.0.0.1" and headers["host"] == f"localhost:{port}" and _is_visit(scope, headers):
            return RedirectResponse(f"http://{address}:{port}{path}" + (f"?{query}" if query else ""))
        if self.access.is_token(query.get("token", "")):  # the printed link, which should not stay in the address bar
            return self.access.sign_in(RedirectResponse(f".{path}", 303))
        if self.access.admits(path, headers):
            return None
        answer = page("login", 401)
        answer.headers.update(CHALLENGE)
        return answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        if scope["method"] == "HEAD":  # uvicorn goes by its own scope, and leaves the body out
            scope = {**scope, "method": "GET"}
        await (self._intercept(scope) or self.app)(scope, within_limits(receive), send_with_headers)

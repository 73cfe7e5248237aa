"""What every request must pass: its Host, its Origin, the token and the size of its body."""

import hashlib
import hmac
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftsieve.core.errors import quote
from driftsieve.server.limits import MAX_BODY, too_large
from driftsieve.server.templates import page

PAGES = ("/", "/review")
READING_POSTS = ("/predict", "/login")
HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]
READ_ONLY = "This server is read-only. Start it without --read-only to learn, correct, track or review."


@dataclass(frozen=True)
class Access:
    """Who may do what."""

    token: str | None = None
    read_only: bool = False
    hosts: Iterable[str] = ()
    """The names that it may be reached under, beside localhost."""
    is_public: bool = False
    """It listens on more than loopback, so it may be reached under any IP address."""

    @property
    def cookie(self) -> tuple[str, str]:
        """The name and value of the pages' pass, from which the token cannot be read."""
        name, value = (hmac.new((self.token or "").encode(), use, hashlib.sha256) for use in (b"name", b"value"))
        return f"driftsieve-{name.hexdigest()[:8]}", value.hexdigest()

    def knows(self, host: str) -> bool:
        """Another site can point a name of its own at this address, and its pages would then count as ours."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or name in map(str.lower, self.hosts):
                return True
            return ipaddress.ip_address(name).is_loopback or self.is_public
        return False

    def admits(self, path: str, headers: Headers) -> bool:
        if self.token is None or path == "/health":
            return True
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(given.strip().encode(), self.token.encode())
        name, value = self.cookie
        shown = cookie_parser(headers.get("cookie", "")).get(name, "")
        return (path in PAGES or path.startswith("/review/")) and hmac.compare_digest(shown.encode(), value.encode())


def _is_from_another_site(scope: Scope, headers: Headers) -> bool:
    """Following a link to a page is allowed: the other site sees nothing of it."""
    if origin := headers.get("origin"):
        return origin.lower().partition("://")[2] != headers["host"].lower()
    is_link = scope["method"] == "GET" and scope["path"] in PAGES and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)


class Guards:
    """Plain ASGI, which costs a request far less than Starlette's own middleware class does."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    def _objection(self, scope: Scope) -> Response | None:
        access, headers, path = self.access, Headers(scope=scope), scope["path"]
        if not access.knows(host := headers.get("host", "")):
            return refusal(403, f"The Host {quote(host)} is not this server's. If it should be, add --allow-host NAME.")
        if _is_from_another_site(scope, headers):
            return refusal(403, "A page of another origin may not use this server.")
        if not access.admits(path, headers):
            answer = refusal(401, "Send the server's token, in the header Authorization: Bearer TOKEN.")
            answer = page("login", 401) if path in PAGES else answer
            answer.headers["www-authenticate"] = "Bearer"
            return answer
        if access.read_only and scope["method"] == "POST" and path not in READING_POSTS:
            return refusal(403, READ_ONLY)
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return refusal(413, too_large("bytes", MAX_BODY).detail)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            """A body that is sent in chunks states no length."""
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY:
                raise too_large("bytes", MAX_BODY)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        await (self._objection(scope) or self.app)(scope, receive_within_limit, send_with_headers)

"""Listening on an address until the process is told to stop."""

import ipaddress
import logging
import signal
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from dataclasses import replace

import uvicorn

from driftsieve.core.errors import InputError, quote
from driftsieve.server.app import create_app
from driftsieve.server.guards import Access
from driftsieve.server.live import LiveService
from driftsieve.server.reviewing import Pixels
from driftsieve.server.work import show_warning

SWITCH_SECONDS = 0.0002
"""A prediction gives up the interpreter dozens of times, and by default would each time wait 5 ms for a learner."""
KEEP_ALIVE_SECONDS = 75
"""Longer than the minute after which proxies close an idle connection, so that it is never closed under one."""
GRACE_SECONDS = 5
"""How long a server that is stopping waits for its clients: half of the time after which Docker kills it."""


def listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
        if not (may_be_public or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"Other machines can reach the address {quote(host)}, so it needs a token on every route. Add "
                "--token-file FILE, or leave --host out."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        reason = (getattr(error, "strerror", None) or str(error)).partition(" (")[0]
        raise InputError(f"Cannot listen on {quote(host)}, port {port}: {reason}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or else each answer waits 40 ms for an ACK
    return listener


def serve(
    service: LiveService,
    listener: socket.socket,
    access: Access,
    on_ready: Callable[[str], object],
    pixels: Pixels | None = None,
) -> None:
    """Answer until Ctrl+C or SIGTERM, and then finish the work under way. `on_ready` is given the URL."""
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    shown = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="warning: %(message)s")
    with suppress(KeyboardInterrupt), service.watching():
        access = replace(access, is_public=not address.is_loopback)
        config = uvicorn.Config(
            create_app(service, access, pixels),
            lifespan="off", ws="none", log_level="warning", access_log=False, proxy_headers=False, server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS, timeout_graceful_shutdown=GRACE_SECONDS,
        )  # fmt: skip
        warnings.showwarning = show_warning
        sys.setswitchinterval(SWITCH_SECONDS)
        on_ready(f"http://{shown}:{port}")
        Context().run(uvicorn.Server(config).run, [listener])  # a context of its own has no progress bars

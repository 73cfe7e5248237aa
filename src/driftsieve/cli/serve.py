"""`driftsieve serve`, and the server of `demo --serve`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import note
from driftsieve.core.extras import require

if TYPE_CHECKING:
    from driftsieve.bench.trial import Trial

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The port to serve on. 0 takes a free one.")]
HOST, PORT = "127.0.0.1", 8000


def _require_server() -> None:
    for module in ("fastapi", "uvicorn", "prometheus_client", "python_multipart"):
        require(module, "serve", "Serving")


def _announce(url: str, token_file: Path, token: str | None) -> str:
    """Returns the link to the review page, which signs in if it is given the `token`."""
    link = f"{url}/review" + (f"?token={token}" if token else "")
    note(f"Serving on {url} with the review page at {link} (Ctrl+C stops it)")
    note(f"The token, which learning, tracking and the pages need, is in {token_file}")
    return link


def serve(
    folder: opt.Readable,
    host: Annotated[
        str, Option(metavar="H", help="The address to listen on. Any but loopback needs --token-file.")
    ] = HOST,
    port: Port = PORT,
    token_file: Annotated[
        Path | None, Option(metavar="F", help="A file with your own token, which all but /health then needs.")
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Refuse to learn, correct, track or review.")] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that clients reach it under. May be repeated.")
    ] = None,
    device: opt.Device = "cpu",
) -> None:
    """Answer over HTTP, and show the report and a page for reviewers. New commits are taken up as they come."""
    _require_server()
    from driftsieve.model.settings import Runtime
    from driftsieve.server import running, tokens
    from driftsieve.server.guards import Access
    from driftsieve.server.live import LiveService

    given = tokens.read_token(token_file) if token_file else None
    with running.listen(host, port, may_be_public=bool(given)) as listener:
        service = LiveService(folder, Runtime.parse({"device": device}, "The command"))
        read_only = read_only or service.folder.pinned is not None
        with nullcontext(token_file) if token_file else tokens.own_token_file(service.folder.path, read_only) as path:
            token = given or tokens.read_token(path)
            access = Access(token, guards_all=bool(given), read_only=read_only, hosts=[host, *(allow_host or ())])
            # A token that the user chose may open other things too, so it stays out of logs.
            running.serve(service, listener, access, lambda url: _announce(url, path, None if given else token))


def serve_demo(trial: "Trial", port: int) -> None:
    _require_server()
    import tempfile
    import threading
    import webbrowser

    from driftsieve.bench.demo import HINT, SIDE, learn_digits
    from driftsieve.server import running, tokens
    from driftsieve.server.guards import Access
    from driftsieve.server.live import LiveService
    from driftsieve.server.reviewing import Pixels

    def on_ready(url: str) -> None:
        link = _announce(url, path, token)
        if sys.stderr.isatty():
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    with running.listen(HOST, port, may_be_public=False) as listener, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "digits")
        note(f"Learning them into the model {folder}, which is removed when the server stops.")
        learn_digits(trial, folder)
        with tokens.own_token_file(folder, read_only=False) as path:
            token = tokens.read_token(path)
            running.serve(LiveService(folder), listener, Access(token), on_ready, Pixels(SIDE, HINT))

"""`driftsieve serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import note
from driftsieve.core.extras import require

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The port to serve on. 0 takes a free one.")]
HOST, PORT = "127.0.0.1", 8000


def require_server() -> None:
    for module in ("fastapi", "uvicorn", "prometheus_client", "python_multipart"):
        require(module, "serve", "Serving")


def announce(url: str) -> None:
    note(f"Serving on {url} with the review page at {url}/review (Ctrl+C stops it)")


def serve(
    folder: opt.Folder,
    host: Annotated[str, Option(metavar="H", help="The address to listen on. Any but loopback needs a token.")] = HOST,
    port: Port = PORT,
    token_file: Annotated[
        Path | None, Option(metavar="F", help="A file with the token that all but /health then needs.")
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Refuse to learn, correct, track or review.")] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that clients reach it under. May be repeated.")
    ] = None,
    device: opt.Device = "cpu",
) -> None:
    """Answer over HTTP, and show the report and a page for reviewers. New commits are taken up as they come."""
    require_server()
    from driftsieve.model.settings import Runtime
    from driftsieve.server import running
    from driftsieve.server.live import LiveService

    token = running.read_token(token_file) if token_file else None
    with running.listen(host, port, bool(token)) as listener:
        service = LiveService(folder, Runtime.parse({"device": device}, "The command"))
        running.serve(service, listener, announce, token, read_only, [host, *(allow_host or ())])

"""The pages as responses. Each carries its own style and script, and may run no other script."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from driftsieve.model.model import Model
from driftsieve.store.folder import Logged

POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src 'self' data:; style-src 'unsafe-inline'"
_TEMPLATES = Environment(loader=PackageLoader(__package__, "pages"), autoescape=True, undefined=StrictUndefined)


@cache
def _script(name: str) -> tuple[str, str]:
    """A script, and the part of a content security policy that lets it run and call this server."""
    parts = [name] if name == "login" else ["bar", name]
    script = "\n".join(files(__package__).joinpath("pages", f"{part}.js").read_text("utf-8") for part in parts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return script, f"connect-src 'self'; script-src 'sha256-{digest}'"


def page(name: str, status: int = 200, **values: object) -> HTMLResponse:
    script, allowed = _script(name)
    html = _TEMPLATES.get_template(f"{name}.html").render(script=script, **values)
    return HTMLResponse(html.encode(errors="replace"), status, {"content-security-policy": f"{POLICY}; {allowed}"})


def live_report(model: Model, title: str, log: Sequence[Logged]) -> bytes:
    """The page of the report command, with the server's bar above it and a script that follows new commits."""
    from driftsieve.report.page import report_html  # matplotlib takes a second to import

    html = report_html(model, title, title, log).decode()
    script, allowed = _script("report")
    bar = _TEMPLATES.get_template("report.html").render(script=script, title=title, commit=model.commit)
    return html.replace("script-src", allowed, 1).replace("<body>", f"<body>{bar}", 1).encode(errors="replace")

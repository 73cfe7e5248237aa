"""The manual's code runs, and its links lead somewhere."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from support import METHODS, orders

from driftsieve.bench.sweep.grid import read_sweep
from driftsieve.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs" / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_commands(cli, code, extra=()):
    for line in code.splitlines():
        program, *arguments = shlex.split(line)
        assert program == "driftsieve"
        cli(*arguments, *(extra if arguments[0] == "learn" else ()))


@pytest.mark.parametrize(
    ("page", "encoder"),
    [
        ("tutorial-tables.md", None),
        ("tutorial-images.md", "image_encoder"),
        ("tutorial-text.md", "text_encoder"),
        ("python.md", None),
        ("export.md", None),
    ],
)
def test_a_page_runs_from_top_to_bottom(cli, request, page, encoder):
    """A tiny encoder stands in for the default one, which would have to be downloaded."""
    names, extra = {}, ["--encoder", request.getfixturevalue(encoder)] if encoder else []
    for language, code in blocks(page):
        exec(code, names) if language == "python" else run_commands(cli, code, extra)
    assert any(Path().iterdir())


def test_the_method_of_the_walk_through_registers_and_runs(cli, monkeypatch):
    code = dict(blocks("architecture.md"))
    package = Path("site/smooth_replay-1.0.dist-info")
    package.mkdir(parents=True)
    Path("site/smooth_replay.py").write_text(code["python"])
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: smooth-replay\nVersion: 1.0\n")
    ((group, points),) = tomllib.loads(code["toml"])["project"]["entry-points"].items()
    (package / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.setattr(sys, "path", [str(package.parent.resolve()), *sys.path])
    orders(400).drop("order").write_csv("day1.csv")
    run_commands(cli, code["sh"])
    cli("learn", "model", "day1.csv", "--target", "label", "--method", "smooth-replay")
    assert cli("status", "model", "--json").json["settings"]["options"]["smoothing"] == 0.2
    assert "smooth-replay" in [method["name"] for method in cli("methods", "--json").json]


def test_the_example_sweep_is_valid(tmp_path):
    (tmp_path / "sweep.toml").write_text(dict(blocks("experiments.md"))["toml"])
    assert len(read_sweep(tmp_path / "sweep.toml", {}).plans) == 3 * 2 * 3 * 2


def test_every_command_and_method_is_documented():
    commands, methods = ((ROOT / "docs" / name).read_text("utf-8") for name in ("commands.md", "methods.md"))
    assert all(f"| `{command.callback.__name__}" in commands for command in app.registered_commands)
    assert all(f"`{name}`" in methods for name in METHODS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

"""The manual's code runs, and its links lead somewhere."""

import doctest
import gzip
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import METHODS, orders

import driftsieve
from driftsieve import StreamClassifier
from driftsieve.bench.sweep.grid import read_sweep
from driftsieve.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
DOCSTRINGS = [
    found for name in driftsieve.__all__ for found in doctest.DocTestFinder().find(getattr(driftsieve, name), name)
]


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
        ("tutorials/tables.md", None),
        ("tutorials/images.md", "image_encoder"),
        ("tutorials/text.md", "text_encoder"),
        ("reference/python.md", None),
        ("guides/export.md", None),
        ("guides/history.md", None),
    ],
)
@pytest.mark.slow
def test_a_page_runs_from_top_to_bottom(cli, request, page, encoder):
    """A tiny encoder stands in for the default one, which would have to be downloaded."""
    names, extra = {}, ["--encoder", request.getfixturevalue(encoder)] if encoder else []
    for language, code in blocks(page):
        exec(code, names) if language == "python" else run_commands(cli, code, extra)
    assert any(Path().iterdir())


@pytest.mark.filterwarnings("error::driftsieve.DriftsieveWarning")
@pytest.mark.parametrize("docstring", [found for found in DOCSTRINGS if found.examples], ids=lambda found: found.name)
def test_the_examples_of_a_docstring_print_what_they_show(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestRunner(verbose=False).run(docstring).failed == 0


def test_every_public_name_and_parameter_is_in_the_generated_reference():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert set(re.findall(r"^::: driftsieve\.(\w+)$", page, re.MULTILINE)) == set(driftsieve.__all__)
    assert set(StreamClassifier().get_params()) <= {line.strip() for line in StreamClassifier.__doc__.splitlines()}
    own = (name for name in vars(StreamClassifier) if not name.startswith("_"))
    assert [name for name in own if not getattr(StreamClassifier, name).__doc__] == []


@pytest.mark.slow
def test_the_review_tutorial_runs_on_the_first_rows_of_its_data(cli, data, text_encoder):
    Path("noisy_ag_news").mkdir()
    for name in ("noisy_ag_news/train.csv.gz", "noisy_ag_news/test.csv.gz"):
        Path(name).write_bytes(gzip.compress(pl.read_csv(data / name).head(400).write_csv().encode()))
    names = {}
    for language, code in blocks("tutorials/review.md"):
        exec(code, names) if language == "python" else run_commands(cli, code, ["--encoder", text_encoder])
    assert cli("status", "news", "--json").json["reviewed_rows"] == 300


def install(code, monkeypatch):
    """The module and the entry point of a walk-through, as a package on the path. Returns its commands."""
    (_, module), (_, project), (_, commands) = code
    package = Path("site/example-1.0.dist-info")
    package.mkdir(parents=True)
    Path("site", module.split()[1]).write_text(module)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: example\nVersion: 1.0\n")
    ((group, points),) = tomllib.loads(project)["project"]["entry-points"].items()
    (package / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.setattr(sys, "path", [str(package.parent.resolve()), *sys.path])
    return commands


def test_the_expert_of_the_walk_through_is_weighed_stored_and_exported(cli, monkeypatch):
    import onnxruntime

    x = np.random.default_rng(0).normal(size=(600, 2)).round(3)
    pl.DataFrame(x, ["a", "b"]).with_columns(label=np.arange(600) % 5 == 0).write_csv("day1.csv")
    run_commands(cli, install(blocks("explanation/architecture.md")[3:6], monkeypatch))
    model = StreamClassifier.load("model")
    mixture = model.learner_.driver.method.mixture
    assert mixture.weights[mixture.names.index("recent shares/main")] > 0.02  # the inputs say nothing
    exported = onnxruntime.InferenceSession("model.onnx").run(["probabilities"], {"a": x[:, 0], "b": x[:, 1]})[0]
    assert exported == pytest.approx(model.predict_proba(x), abs=1e-3)


@pytest.mark.slow
def test_the_method_of_the_walk_through_registers_and_runs(cli, monkeypatch):
    orders(400).drop("order").write_csv("day1.csv")
    run_commands(cli, install(blocks("explanation/architecture.md")[:3], monkeypatch))
    cli("learn", "model", "day1.csv", "--target", "label", "--method", "smooth-replay")
    assert cli("status", "model", "--json").json["settings"]["options"]["smoothing"] == 0.2
    assert "smooth-replay" in [method["name"] for method in cli("methods", "--json").json]


@pytest.mark.parametrize(("example", "runs"), [(0, 3 * 2 * 3 * 2), (1, 3)])
def test_the_example_sweep_is_valid(tmp_path, example, runs):
    examples = [code for language, code in blocks("guides/experiments.md") if language == "toml"]
    (tmp_path / "sweep.toml").write_text(examples[example])
    orders(20).write_csv(tmp_path / "orders.csv")
    assert len(read_sweep(tmp_path / "sweep.toml", {}).plans) == runs


def test_every_command_and_method_is_documented():
    commands, methods = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("reference/commands.md", "guides/methods.md")
    )
    assert all(f"| `{command.callback.__name__}" in commands for command in app.registered_commands)
    assert all(f"`{name}`" in methods for name in METHODS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

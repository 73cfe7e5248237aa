"""driftsieve and driftsieve-skinny differ in PyTorch alone. `.ci/installed` runs the second where that is missing."""

import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The full wheel and the skinny one."""

    def build(project):
        folder = tmp_path_factory.mktemp("wheel")
        command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
        subprocess.run(command, cwd=project, check=True)
        return zipfile.ZipFile(*folder.glob("*.whl"))

    with build(ROOT) as full, build(ROOT / "skinny") as skinny:
        yield full, skinny


def source(wheel):
    return {name: wheel.read(name) for name in wheel.namelist() if ".dist-info/" not in name}


def distribution(wheel):
    (info,) = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
    return PathDistribution(info)


def needs(wheel, extra):
    """What `pip install` asks for with this extra."""
    listed = map(Requirement, distribution(wheel).requires)
    return {(one.name, str(one.specifier)) for one in listed if not one.marker or one.marker.evaluate({"extra": extra})}


def test_both_hold_the_same_source_command_version_and_licence(wheels):
    full, skinny = wheels
    assert source(full) == source(skinny)
    assert {"driftsieve/py.typed", "driftsieve/report/page.html"} <= source(full).keys()
    assert distribution(full).version == distribution(skinny).version
    for wheel in wheels:
        assert [point.value for point in distribution(wheel).entry_points] == ["driftsieve.cli.app:main"]
        (licence,) = (name for name in wheel.namelist() if name.endswith("/LICENSE"))
        assert wheel.read(licence) == (ROOT / "LICENSE").read_bytes()


@pytest.mark.parametrize("extra", ["", "serve", "onnx", "ray", "peers", "test-tables"])
def test_the_skinny_one_leaves_out_pytorch_and_nothing_else(wheels, extra):
    full, skinny = (needs(wheel, extra) for wheel in wheels)
    assert skinny < full and [name for name, _ in full - skinny] == ["torch"]


@pytest.mark.parametrize("extra", ["torch", "text", "vision", "dev"])
def test_an_extra_that_needs_pytorch_makes_the_two_equal(wheels, extra):
    full, skinny = (needs(wheel, extra) for wheel in wheels)
    assert skinny == full

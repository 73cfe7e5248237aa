"""Running the same work with the last release and with this source, each in a process of its own."""

import io
import os
import subprocess
import tarfile
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
from common import metered, print_rows

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "3ec9471"


@contextmanager
def two_versions(release):
    """The source folders of the release and of this version, in a scratch folder that becomes the current one.

    If the `release`'s folder is None, it is taken from git.
    """
    release = release and release.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if release is None:
            archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "src"], check=True, capture_output=True)
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(filter="data")
        yield {"before": release or Path(scratch, "src"), "now": ROOT / "src"}


def run(source, *arguments):
    """The processor seconds and peak megabytes of a process, and what it printed."""
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return metered(*arguments, env=environment)


def command(source, *arguments):
    """The processor seconds and peak megabytes of a whole command."""
    return run(source, "-m", "driftsieve", *arguments)[:2]


def compare(cases, repeats):
    """Each case takes a version and the number of the repeat. The versions take turns, and the least figures count."""
    lines = []
    for name, case in cases.items():
        figures = [[case(version, repeat) for version in ("before", "now")] for repeat in range(repeats)]
        before, now = np.min(figures, axis=0)
        ratios = now / before
        lines.append([name, f"{now[0]:.2f}", f"{ratios[0]:.2f}", f"{now[1]:.0f}", f"{ratios[1]:.2f}"])
    print_rows(["Work", "Seconds", "Of the release's", "Peak MB", "Of the release's"], lines)

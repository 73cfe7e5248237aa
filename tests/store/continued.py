"""Models that a release trained for days, and how well that release went on from them.

With that release installed, `python tests/store/continued.py FORMAT` adds its models.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from driftsieve import StreamClassifier

OPTIONS = {"sieve": {"random_features": 16}, "cnldd": {"buffer_size": 200, "width": 16}, "er": {"width": 16}}


def going_on(model):
    """Accuracy after a day so small that the past must carry it, and after two more days."""
    from model.recorded import table

    accuracies = []
    for day, rows in ((4, 30), (5, 300), (6, 300)):
        frame, _, given = table(day)
        model.partial_fit(frame[:rows], given[:rows])
        accuracies.append(sum(model.score(*table(later)[:2]) for later in (10, 11)) / 2)
    return accuracies


def write(version):
    from model.recorded import table

    with tempfile.TemporaryDirectory() as scratch:
        for method, options in OPTIONS.items():
            model = StreamClassifier(method, options=options)
            for day in range(4):
                model.partial_fit(*table(day)[::2])
            model.save(Path(scratch, method))
            Path(scratch, f"{method}.json").write_text(json.dumps(going_on(model)))
        with tarfile.open(Path(__file__).with_name("saved") / f"continued-{version}.tar.xz", "x:xz") as archive:
            archive.add(
                scratch, ".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)
            )


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    write(int(sys.argv[1]))

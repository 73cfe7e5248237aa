"""One small stored model for each kind of state, and the rows that each is tried on.

After raising the format version, add that version's models with `python tests/store/saved_models.py`. Those of a
released version are never changed.
"""

import io
import lzma
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from driftsieve import StreamClassifier
from driftsieve.store.migrations import FORMAT

FOLDER = Path(__file__).with_name("saved")


def table(day):
    """Made by arithmetic, since a random generator's numbers may change between NumPy's releases."""
    row = np.arange(24) + 24 * day
    frame = pl.DataFrame(
        {
            "amount": np.where(row % 11 == 0, np.nan, row * 37 % 100 / 10),
            "city": np.array(["Oslo", "Zürich"])[row // 2 % 2],
            "member": row % 5 < 2,
            "day": np.datetime64("2024-01-01") + row * 3,
        }
    )
    return frame, np.array(["low", "mid", "high"])[row * 37 % 100 // 34]


def pixels(day):
    row = np.arange(12) + 12 * day
    return (
        (row % 2 * 128)[:, None, None, None] + row[:, None, None, None] * np.arange(192).reshape(8, 8, 3) % 100
    ).astype(np.uint8), row % 2


def rows_for(name, day):
    return pixels(day) if name == "pixels" else table(day)


def unpacked(version, folder, name="format"):
    with tarfile.open(FOLDER / f"{name}-{version}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def write():
    from support import METHODS, quick

    with tempfile.TemporaryDirectory() as scratch:
        kinds = {name: (name, {"random_features": 8} if name == "sieve" else quick(name, width=4)) for name in METHODS}
        kinds["sieve-long"] = "sieve", {"memory": "long", "random_features": 8}
        kinds["pixels"] = "er", {"network": "resnet18", "width": 2, "epochs": 1}
        for name, (method, options) in kinds.items():
            model = StreamClassifier(method, options=options, image_size=8)
            for day in range(2):
                model.partial_fit(*rows_for(name, day))
            model.correct(*(part[:3] for part in rows_for(name, 1))).save(Path(scratch, name))
            np.save(Path(scratch, f"{name}.npy"), model.predict_proba(rows_for(name, 2)[0]))
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(
                scratch, ".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)
            )
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"format-{FORMAT}.tar.xz").open("xb") as file:
        file.write(lzma.compress(packed.getvalue(), preset=9))


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    write()

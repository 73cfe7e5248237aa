"""What is gained by reading an input as it was meant: the figures of files.md and limits.md in docs/reference.

python benchmarks/encoders.py [pooling long_line wide] --data DIR
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from common import print_rows, run_parts

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks
from driftsieve.data import images
from driftsieve.encoders.backbone import load
from driftsieve.nn.inference import in_pytorch

ENCODERS = {"microsoft/swin-tiny-patch4-window7-224": (500, 300), "google/siglip-base-patch16-224": (150, 150)}
"""The images learnt and tested: few, so that one core encodes them in minutes."""
WITH_PEAK = """
from driftsieve.cli.app import main
try:
    main()
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
"""Prints the command's own peak in kB, on Linux. A child's `ru_maxrss` would start from this process's."""


def pooling(data):
    """A random sample of all four styles of PACS, with its own labels. One pass gives both kinds of features."""
    with zipfile.ZipFile(next((data / "pacs").glob("pacs*.zip"))) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith((".jpg", ".png")))
        names = np.random.default_rng(0).permutation(names)[: max(map(sum, ENCODERS.values()))]
        files = [archive.read(name) for name in names]
    labels = np.array([name.split("/")[-2] for name in names])
    for name, (learnt, tested) in ENCODERS.items():
        row = [name, f"{learnt} + {tested}"]
        for x in _first_patch_and_pooled(name, files[: learnt + tested]):
            model = StreamClassifier().fit(x[:learnt], labels[:learnt])
            row.append(f"{model.score(x[learnt:], labels[learnt : learnt + tested]):.1%}")
        print_rows(["Encoder", "Images", "First patch", "Pooled output"], [row])


def _first_patch_and_pooled(name, files):
    body, first = load("image", name)[0], []
    body.network.register_forward_hook(lambda _, __, output: first.append(output.last_hidden_state[:, 0].numpy()))
    pixels = np.stack([images.pixels(file, size=body.native_size, resample=body.resample) for file in files])
    pooled = [in_pytorch(body, pixels[rows]) for rows in chunks(len(pixels), 8)]
    return np.concatenate(first), np.concatenate(pooled)


def long_line(data):
    """The peak memory of `learn` on a gzip of 1 MB that holds one line of 1 GB, beside a file with no rows."""
    lines = {
        "No rows": (b"a,label\n", b""),
        "CSV, one cell": (b"a,label\n", b"x"),
        "CSV, many cells": (b"a,label\n", b"x,"),
        "JSON Lines": (b'{"a": "', b"x"),
    }
    rows = []
    for name, (start, unit) in lines.items():
        with tempfile.TemporaryDirectory() as folder:
            block = gzip.compress(unit * (10**7 // max(len(unit), 1)))
            Path(folder, "rows.gz").write_bytes(gzip.compress(start) + block * 100)
            command = [sys.executable, "-c", WITH_PEAK, "learn", "model", "rows.gz", "--target", "label"]
            done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
        rows.append([name, str(done.returncode), f"{int(done.stdout) / 1024:,.0f} MB"])
    print_rows(["File", "Exit status", "Peak memory"], rows)


def wide(data):
    """The processor time of the whole command `learn` on 19,999 columns and 50 rows, with its loops compiled."""
    x = np.random.default_rng(0).normal(size=(50, 19_998)).round(3)
    frame = pl.DataFrame(x).with_columns(label=x[:, 0] > 0)
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in {"narrow": frame[:, -5:], "wide": frame}.items():
            rows.write_csv(Path(folder, f"{name}.csv"))
            command = [sys.executable, "-m", "driftsieve", "learn", name, f"{name}.csv", "--target", "label"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print_rows(["Columns", "Rows", "Seconds"], [[f"{frame.width:,}", str(len(frame)), f"{seconds:.1f}"]])


if __name__ == "__main__":
    run_parts(__doc__, pooling, long_line, wide)

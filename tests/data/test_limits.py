"""Past a limit an input is refused within a cap on memory and time. Below the limits, nothing grows."""

import gzip
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import zstandard
from PIL import Image

from driftsieve import StreamClassifier
from driftsieve.data import containers, images
from driftsieve.history import hashes
from driftsieve.monitor import ledger


def endless_cell(path):
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(b"x,label\n1,")
        for _ in range(300):
            file.write(b"a" * 2**20)


OVERSIZED = {
    "the limit is 20,000": lambda path: path.write_text(
        "".join(f"c{n}," for n in range(30_000)) + "label\n" + "1," * 30_000 + "a\n"
    ),
    "more than 5000 classes": lambda path: path.write_text("x,label\n" + "".join(f"{n},c{n}\n" for n in range(10_000))),
    "longer than 1,000,000": endless_cell,
}


@pytest.mark.parametrize("message", OVERSIZED)
@pytest.mark.slow
def test_an_oversized_table_is_refused_under_a_cap_on_memory_and_time(message, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    OVERSIZED[message](tmp_path / "input")
    command = [sys.executable, "-m", "driftsieve", "learn", "model", "input", "--target", "label"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "model").exists()


def test_an_archive_and_an_image_are_refused_by_their_stated_size(cli, monkeypatch):
    monkeypatch.setattr(containers, "MAX_ARCHIVE", 10**6)
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 2 * 10**6)
    assert "unpacks to" in cli("learn", "model", "bomb.xlsx", "--target", "label", expect=2).err
    Image.new("1", (13_000, 13_000)).save("huge.png")
    with pytest.raises(images.BrokenImageError, match="pixels"):
        images.opened(Path("huge.png"))


@pytest.mark.slow
def test_a_file_ten_times_as_long_takes_the_same_memory(tmp_path):
    def peak(rows):
        x = np.random.default_rng(0).normal(size=(rows, 10)).round(3)
        pl.DataFrame(x).with_columns(label=x[:, 0] > 0).write_csv(tmp_path / "rows.csv")
        learn = ["learn", tmp_path / f"model{rows}", tmp_path / "rows.csv", "--target", "label"]
        learn += ["--batch-size", "20000", "--history", "40000"]  # so that both files fill the history
        # A child's peak counts that of the process it was forked from, so a small one stands between.
        meter = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
        command = [sys.executable, "-c", meter, sys.executable, "-m", "driftsieve", *learn]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert f"Learnt {rows:,} rows" in output
        return int(output.split()[-1])

    assert peak(600_000) < 1.2 * peak(60_000)


@pytest.mark.slow
def test_the_folder_levels_off_over_2000_batches_of_ever_new_categories_and_ids(tmp_path, monkeypatch):
    def unpacked_size(path):  # a table of fixed size compresses less as it fills
        return zstandard.frame_content_size(path.read_bytes())

    monkeypatch.setattr(ledger, "MAX_ROWS", 2000)
    monkeypatch.setattr(hashes, "MOST_VALUES", 500)
    model = StreamClassifier(buffer_size=100, options={"random_features": 8}, history=2000)
    rng = np.random.default_rng(0)
    sizes = []
    for step in range(1, 2001):
        frame = pl.DataFrame({"x": (x := rng.normal(size=8)), "shop": [f"shop {step}"] * 8})
        model.partial_fit(frame, x > 0, ids=[f"{step:04}-{row}" for row in range(8)])
        if step % 1000 == 0:
            model.save(folder := tmp_path / str(step))
            sizes.append(sum(map(unpacked_size, [*folder.glob("objects/*"), *folder.glob("commit*/[hs]*")])))
    assert sizes[1] < 1.02 * sizes[0]

"""The milliseconds that a step's augmentation takes from the training thread.

python benchmarks/augmentation.py [--device cuda]

On a GPU the thread only queues work. Without one, the same calls on images of 4 px stand in for that cost, since their
number does not depend on the size.
"""

import argparse
import time

import numpy as np
import torch
from common import print_rows

from driftsieve.nn.device import resolve_device, seeded
from driftsieve.nn.views import PixelViews

STEPS = [
    ("PACS", "augmix", 32, 224, 1),
    ("Digits", "augmix", 128, 28, 1),
    ("CIFAR", "strong", 32, 32, 1),
    ("SPR on CIFAR", "contrastive", 500, 32, 2),
]
"""A step of the `paper` preset: its view, rows, pixels a side, and views of each row."""


def milliseconds(device, view, rows, size, count):
    x, times = np.random.default_rng(0).integers(256, size=(rows, 3, size, size), dtype=np.uint8), []
    with seeded(np.random.default_rng(0), device):
        for _ in range(9):
            started = time.perf_counter()
            for _ in range(count):
                getattr(PixelViews(device, mirror=True), view)(x)
            times.append(time.perf_counter() - started)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
    return f"{1000 * np.median(times):.1f}"


def report(name):
    device = resolve_device(name)
    lines = [
        [step, f"`{view}`", *(milliseconds(device, view, rows, side, count) for side in (4, size))]
        for step, view, rows, size, count in STEPS
    ]
    print_rows(["Step", "View", "The calls alone, ms", f"At full size on {device.type}, ms"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    torch.set_num_threads(1)
    report(parser.parse_args().device)

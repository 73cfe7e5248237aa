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
from torchvision.transforms import v2

from driftsieve.nn.device import resolve_device, seeded
from driftsieve.nn.views import PixelViews

STEPS = [
    ("PACS", "augmix", 32, 224, 1),
    ("Digits", "augmix", 128, 28, 1),
    ("CIFAR", "strong", 32, 32, 1),
    ("SPR on CIFAR", "contrastive", 500, 32, 2),
]
"""A step of the `paper` preset: its view, rows, pixels a side, and views of each row."""


def torchvision_view(view, size):
    """The peer: the same policy from torchvision, which takes an image at a time on the CPU."""
    crop, jitter = v2.RandomResizedCrop(size, scale=(0.3, 1)), v2.ColorJitter(0.4, 0.4, 0.4, 0.1)
    policy = {
        "augmix": v2.AugMix(),
        "strong": v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10),
        "contrastive": v2.Compose([crop, v2.RandomApply([jitter], 0.8)]),
    }[view]
    whole = v2.Compose([v2.RandomCrop(size, padding=size // 8), v2.RandomHorizontalFlip(), policy])
    return lambda x: torch.stack([whole(image) for image in torch.as_tensor(x)]).float() / 255


def milliseconds(augment, device, rows, size, count):
    # Processor time leaves out other programs' turns. On a GPU, waiting for the device must count.
    clock = time.thread_time if device.type == "cpu" else time.perf_counter
    x, times = np.random.default_rng(0).integers(256, size=(rows, 3, size, size), dtype=np.uint8), []
    with seeded(np.random.default_rng(0), device):
        for _ in range(9):
            started = clock()
            for _ in range(count):
                augment(x)
            times.append(clock() - started)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
    return f"{1000 * np.median(times):.1f}"


def report(name):
    device, lines = resolve_device(name), []
    for step, view, rows, size, count in STEPS:
        ours = getattr(PixelViews(device, mirror=True), view)
        cases = [(ours, device, 4), (ours, device, size), (torchvision_view(view, size), torch.device("cpu"), size)]
        lines.append([step, f"`{view}`", *(milliseconds(call, on, rows, side, count) for call, on, side in cases)])
    print_rows(["Step", "View", "The calls alone, ms", f"At full size on {device.type}, ms", "torchvision, ms"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    torch.set_num_threads(1)
    report(parser.parse_args().device)

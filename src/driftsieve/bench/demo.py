"""The stream of `driftsieve demo`, and a model of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import rotate
from sklearn.datasets import load_digits

from driftsieve.bench.corruption import symmetric
from driftsieve.bench.trial import Trial
from driftsieve.data.frames import from_array
from driftsieve.service import FolderService
from driftsieve.service.base import Learning

FINAL_ANGLE = 60
NOISE_RATE = 0.3
BATCH_SIZE = 100
SIDE = 8
"""A digit is a square of so many pixels a side."""
HINT = (
    f"Which digit is this? It may be turned to the left, by up to {FINAL_ANGLE} degrees. "
    f"About {NOISE_RATE:.0%} of the given labels are wrong."
)


def turning_digits(seed: int) -> Trial:
    """scikit-learn's 1,797 handwritten digits, shuffled, turned a little further each row, and partly mislabelled."""
    digits, rng = load_digits(), np.random.default_rng(seed)
    order = rng.permutation(len(digits.target))
    angles = np.linspace(0, FINAL_ANGLE, len(order))
    images = [
        rotate(digits.images[row], angle, reshape=False, order=1) for row, angle in zip(order, angles, strict=True)
    ]
    truth = digits.target[order]
    inputs = from_array(np.reshape(images, (len(order), -1)))
    n_classes = len(digits.target_names)
    return Trial(inputs, symmetric(truth, n_classes, NOISE_RATE, rng), truth, n_classes, BATCH_SIZE)


def learn_digits(trial: Trial, folder: Path) -> None:
    """A model of the default method, from the labels as they were given."""
    table = replace(trial.inputs, own_labels=trial.observed.tolist())
    FolderService(folder).learn([table], {"target": "label"}, Learning(trial.batch_size), files=["the demo"])

"""The stream of `driftsieve demo`."""

import numpy as np
from scipy.ndimage import rotate
from sklearn.datasets import load_digits

from driftsieve.bench.corruption import symmetric
from driftsieve.bench.evaluate import Trial
from driftsieve.data.frames import from_array

FINAL_ANGLE = 60
NOISE_RATE = 0.3
BATCH_SIZE = 100


def turning_digits(seed: int) -> Trial:
    """scikit-learn's 1,797 handwritten digits, shuffled, turned a little further each row, and partly mislabelled."""
    digits, rng = load_digits(), np.random.default_rng(seed)
    order = rng.permutation(len(digits.target))
    angles = np.linspace(0, FINAL_ANGLE, len(order))
    images = [
        rotate(digits.images[row], angle, reshape=False, order=1) for row, angle in zip(order, angles, strict=True)
    ]
    truth = digits.target[order]
    return Trial(
        from_array(np.reshape(images, (len(order), -1))), symmetric(truth, 10, NOISE_RATE, rng), truth, BATCH_SIZE
    )

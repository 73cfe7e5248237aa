"""`cnldd` with and without the filtered cover on the five table streams.

python benchmarks/cnldd_tables.py --data DIR
"""

from itertools import product

import numpy as np
from common import BATCH_SIZES, load, print_rows, run_parts
from tables import calibration_error

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.core.arrays import chunks

NOISES = ("none", "sym:0.2", "sym:0.4")


def play(data, stream, noise, seed, **options):
    """Test, then train, as in tables.py. Returns the accuracy and the calibration error, in percent."""
    x, truth = load(data, stream)
    observed = corrupt(truth, truth.max() + 1, NoiseSpec.parse(noise), np.random.default_rng(seed))
    model, right, confidence = StreamClassifier("cnldd", options=options, random_state=seed), [], []
    for rows in chunks(len(x), BATCH_SIZES[stream]):
        if rows.start:
            scores = model.predict_proba(x[rows])
            right += list(model.classes_[scores.argmax(1)] == truth[rows])
            confidence += list(scores.max(1))
        model.partial_fit(x[rows], observed[rows])
    return 100 * np.mean(right), 100 * calibration_error(np.array(confidence), np.array(right))


def cover(data):
    cells = list(product(BATCH_SIZES, NOISES))
    figures = np.array([[play(data, *cell, 0, filter_cover=filtered) for filtered in (False, True)] for cell in cells])
    lines = [(f"`{stream}`", noise, *pair) for (stream, noise), pair in zip(cells, figures[..., 0], strict=True)]
    lines += [("Mean", noise, *figures[place :: len(NOISES), :, 0].mean(0)) for place, noise in enumerate(NOISES)]
    lines += [("Mean", "all", *figures[..., 0].mean(0)), ("Calibration error", "all", *figures[..., 1].mean(0))]
    header = ["Stream", "Noise", "`filter_cover=false`", "`filter_cover=true`"]
    print_rows(header, [[*line[:2], *(f"{value:.1f}" for value in line[2:])] for line in lines])


if __name__ == "__main__":
    run_parts(__doc__, cover)

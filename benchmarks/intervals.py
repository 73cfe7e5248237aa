"""How often the 95% interval of a difference between two models covers the true difference, by simulation.

python benchmarks/intervals.py [--draws 1000]
"""

import argparse

import numpy as np
from common import print_rows
from scipy.signal import lfilter
from scipy.special import softmax

from driftsieve.ops.comparison import NAMES, Predictions, compare, measures

# Name: rows, shares of the classes, and the number of rows over which the correlation falls to 1/e.
CASES = {
    "100 rows": (100, [0.5, 0.5], 0),
    "5,000 rows": (5000, [0.5, 0.5], 0),
    "300 rows, correlated over 10": (300, [0.5, 0.5], 10),
    "5,000 rows, correlated over 100": (5000, [0.5, 0.5], 100),
    "500 rows, 2.5% positive": (500, [0.975, 0.025], 0),
    "5,000 rows, 2.5% positive": (5000, [0.975, 0.025], 0),
    "5,000 rows, 2.5% positive, correlated over 100": (5000, [0.975, 0.025], 100),
    "200 rows, 5 classes": (200, [0.4, 0.3, 0.15, 0.1, 0.05], 0),
    "5,000 rows, 5 classes, correlated over 100": (5000, [0.4, 0.3, 0.15, 0.1, 0.05], 100),
}
POPULATION = 2_000_000


def wandering(rng, shape, span):
    """Standard normal series along the first axis, each an AR(1) process. With a span of 0 they are independent."""
    if not span:
        return rng.normal(size=shape)
    kept = np.exp(-1 / span)
    start = kept * rng.normal(size=(1, *shape[1:]))
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=shape), axis=0, zi=start)[0]


def draw(rng, rows, shares, span):
    """Two models and the labels. The shares of the classes wander, and so do each model's skill and bias."""
    shape = rows, len(shares)
    prior = np.log(shares) + 0.5 * wandering(rng, shape, span)
    labels = (prior + rng.gumbel(size=shape)).argmax(1)
    is_label = np.eye(len(shares))[labels]
    shared_error = rng.normal(size=shape)

    def model(skill):
        skill_now = skill + 0.4 * wandering(rng, (rows, 1), span)
        error = 0.8 * shared_error + 0.5 * rng.normal(size=shape) + 0.3 * wandering(rng, shape, span)
        return Predictions.likeliest(softmax(np.log(shares) + skill * (skill_now * is_label + error), axis=1))

    return model(1.5), model(1.2), labels


def coverage(rows, shares, span, draws, population=POPULATION):
    """For each measure, the share of the draws whose interval holds the difference on a very long stream."""
    rng = np.random.default_rng(0)
    # The truth depends only on each row's own distribution, which is the same for every span.
    model, rival, labels = draw(rng, population, shares, span=0)
    ours = measures(model, labels)
    theirs = measures(rival, labels)
    covered = {name: [] for name in NAMES}
    for _ in range(draws):
        for name, interval in compare(*draw(rng, rows, shares, span))["difference"].items():
            covered[name].append(interval["low"] <= ours[name] - theirs[name] <= interval["high"])
    return {name: np.mean(hits) for name, hits in covered.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    lines = [[name, *(f"{share:.1%}" for share in coverage(*case, draws).values())] for name, case in CASES.items()]
    print_rows(["Stream", *NAMES.values()], lines)

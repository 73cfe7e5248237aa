"""`cnldd` with and without the filtered cover on the five table streams, and its steadiness over seeds.

python benchmarks/cnldd_tables.py --data DIR
"""

import numpy as np
from common import BATCH_SIZES, load, print_rows, run_parts

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.core.arrays import chunks

NOISES = ("none", "sym:0.2", "sym:0.4")


def accuracy(data, stream, noise, seed, **options):
    """Test, then train, as in tables.py."""
    x, truth = load(data, stream)
    observed = corrupt(truth, truth.max() + 1, NoiseSpec.parse(noise), np.random.default_rng(seed))
    model, right = StreamClassifier("cnldd", options=options, random_state=seed), []
    for rows in chunks(len(x), BATCH_SIZES[stream]):
        if rows.start:
            right += list(model.predict(x[rows]) == truth[rows])
        model.partial_fit(x[rows], observed[rows])
    return 100 * np.mean(right)


def cover(data):
    lines = []
    for filtered in (False, True):
        figures = [[accuracy(data, name, noise, 0, filter_cover=filtered) for name in BATCH_SIZES] for noise in NOISES]
        means = [*np.mean(figures, axis=1), np.mean(figures), *np.mean(figures, axis=0)]
        lines.append([f"`filter_cover={str(filtered).lower()}`", *(f"{value:.1f}" for value in means)])
    print_rows(["Option", *NOISES, "all", *(f"`{name}`" for name in BATCH_SIZES)], lines)


def seeds(data):
    figures = [f"{accuracy(data, 'insects_gradual', 'sym:0.2', seed):.1f}" for seed in range(10)]
    print_rows(["Seed", *map(str, range(10))], [["`insects_gradual`, sym:0.2", *figures]])


if __name__ == "__main__":
    run_parts(__doc__, cover, seeds)

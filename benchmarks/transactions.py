"""What it costs that a call which fails leaves the estimator as it was: a table of docs/results/speed.md.

python benchmarks/transactions.py --data DIR
"""

import time

from common import BUSINESS, load_business, print_rows, run_parts

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks


def cost(data):
    """The processor time of the copy that a transaction edits, against that of the timestep of 1,000 rows."""
    rows = []
    for stream in BUSINESS:
        x, y = load_business(data, stream, rows=12_000)
        model, copying, learning = StreamClassifier().fit(x[:2000], y[:2000]), 0.0, 0.0
        for part in list(chunks(len(y), 1000))[2:]:
            started = time.process_time()
            model.learner_.copy()
            copied = time.process_time()
            model.partial_fit(x[part], y[part])
            copying, learning = copying + copied - started, learning + time.process_time() - copied
        rows.append([f"`{stream}`", f"{copying / (learning - copying):.1%}"])
    print_rows(["Stream", "Of a timestep"], rows)


if __name__ == "__main__":
    run_parts(__doc__, cost)

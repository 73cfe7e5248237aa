"""What a model that can be exported without rows costs, and how closely an export answers as its model does.

python benchmarks/export.py --data DIR
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
from common import BATCH_SIZES, load, load_business, print_rows, run_parts
from sklearn.datasets import load_digits

from driftsieve import StreamClassifier
from driftsieve.core.arrays import chunks

ROWS = 8000


def streams(data):
    for name in ("hotel_bookings", "flights"):
        yield name, 1000, *load_business(data, name, rows=ROWS)
    for name in ("electricity", "gas_drift", "outdoor"):
        yield name, BATCH_SIZES[name], *load(data, name, rows=ROWS)
    yield "outdoor", 20, *load(data, "outdoor", rows=2000)
    yield "digits", 100, *load_digits(return_X_y=True)


def feeds(rows, session):
    frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, [f"x{n}" for n in range(rows.shape[1])])
    found = {}
    for given in session.get_inputs():
        cells = frame[given.name]
        if given.type == "tensor(string)":
            found[given.name] = cells.cast(pl.String).fill_null("").to_numpy()
        elif cells.dtype == pl.String:
            found[given.name] = cells.str.to_datetime().dt.epoch("s").cast(pl.Float64).to_numpy()
        else:
            found[given.name] = cells.cast(pl.Float64).to_numpy()
    return found


def largest_difference(model, rows, with_rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        model.export(path, with_rows=with_rows)
        session = onnxruntime.InferenceSession(path)
    return np.abs(session.run(["probabilities"], feeds(rows, session))[0] - model.predict_proba(rows)).max()


def neighbours(data):
    table = []
    for name, batch_size, x, y in streams(data):
        accuracies, differences = [], []
        for has_neighbours in (True, False):
            model = StreamClassifier(options={"neighbours": has_neighbours})
            right = []
            for rows in chunks(len(y), batch_size):
                if rows.start:
                    right += list(model.predict(x[rows]) == y[rows])
                model.partial_fit(x[rows], y[rows])
            accuracies.append(f"{100 * np.mean(right):.1f}")
            differences.append(largest_difference(model, x[:1000], with_rows=has_neighbours))
        table.append([name, f"{len(y):,}", str(batch_size), *accuracies, f"{max(differences):.0e}"])
    print_rows(["Stream", "Rows", "Batch", "Default", "`neighbours=false`", "Largest difference in ONNX"], table)


if __name__ == "__main__":
    run_parts(__doc__, neighbours)

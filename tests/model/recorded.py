"""What a model learns and predicts over several days, so that a change of structure can be shown to move nothing.

After a change that is meant to move a method, record that method again: `python tests/model/recorded.py NAME...`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).with_name("recorded")
DAYS, ROWS, PROBES = 5, 300, 12


def spread(row, salt):
    """Values in [0, 1) by arithmetic, since a random generator's numbers may change between NumPy's releases."""
    return (np.sin(row * 12.9898 + salt * 78.233) * 43758.5453 % 1).round(4)


def table(day):
    """Mixed columns and a fifth of wrong labels. Day 2 brings a class and a category, and amounts rise from day 3."""
    row = np.arange(ROWS) + ROWS * day
    amount, city = spread(row, 1) * 100, (spread(row, 2) * (3 + (day >= 2))).astype(int)
    frame = pl.DataFrame(
        {
            "amount": np.where(row % 17 == 0, np.nan, amount + 20 * (day >= 3)),
            "weight": spread(row, 3),
            "city": np.array(["Oslo", "Zürich", "Lyon", "Graz"])[city],
            "member": spread(row, 4) < 0.4,
            "day": np.datetime64("2024-01-01") + row // 10,
        }
    )
    truth = np.where(city == 3, 2, (amount > 50) ^ (city == 1))
    return frame, truth, np.where(spread(row, 5) < 0.2, (truth + 1) % (2 + (day >= 2)), truth)


def features(day):
    row = np.arange(ROWS) + ROWS * day
    truth = (spread(row, 0) * 4).astype(int)
    x = np.eye(8)[truth] + spread(row[:, None], np.arange(1, 9)) * 1.5
    return x.astype(np.float32), truth, np.where(spread(row, 9) < 0.2, (truth + 1) % 4, truth)


def on_table(method, **options):
    from driftsieve import StreamClassifier

    model, probe, days = StreamClassifier(method, options=options), table(DAYS)[0][:PROBES], []
    for day in range(DAYS):
        frame, truth, given = table(day)
        model.partial_fit(frame, given)
        if day == 3:
            model.correct(frame[:20], truth[:20])
        status, audit = model.status(), model.audit(frame[:PROBES], given[:PROBES]).sort("id")
        estimates = [status["noise_rate"], status["clean_accuracy"] or 0, len(status["drift_events"])]
        days.append([*model.predict_proba(probe).ravel(), *audit["score"], *estimates])
    return days


def on_features(method):
    from support import driver

    from driftsieve.core.space import Space

    run, probe, days = driver(method, 4, Space.of("embedding", 8), buffer_size=500), features(DAYS)[0][:PROBES], []
    for day in range(DAYS):
        run.learn(*features(day)[::2])
        days.append(list(run.method.scores(probe).ravel()))
    return days


RUNS = {
    "sieve-table": lambda: on_table("sieve"),
    "sieve-features": lambda: on_features("sieve"),
    "cnldd": lambda: on_table("cnldd", epochs=2, buffer_size=100, width=16),
    "aer": lambda: on_table("aer", epochs=2, buffer_size=100, width=16),
}

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:]:
        lines = (json.dumps([round(float(value), 6) for value in day]) + "\n" for day in RUNS[name]())
        (FOLDER / f"{name}.jsonl").write_text("".join(lines))

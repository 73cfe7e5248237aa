"""How well a model judges its labels and notices drift: the tables of docs/results/monitoring.md.

python benchmarks/monitor.py --data DIR [audit] [drift]
"""

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from common import BATCH_SIZES, load, print_rows, run_parts
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec, corrupt


def flipped(truth, noise, seed=0):
    return corrupt(truth, truth.max() + 1, NoiseSpec.parse(noise), np.random.default_rng(seed))


def audit(data):
    """cleanlab sees all rows at once, through five-fold logistic regression."""
    rows = []
    for stream, batch_size in BATCH_SIZES.items():
        x, truth = load(data, stream)
        given = flipped(truth, "sym:0.2")
        wrong = given != truth
        found = StreamClassifier(batch_size=batch_size).fit(x, given).audit(x, given).sort_values("id")
        flagged = found["flagged"].to_numpy()
        scaled = StandardScaler().fit_transform(x)
        scores = cross_val_predict(LogisticRegression(max_iter=200), scaled, given, cv=5, method="predict_proba")
        aurocs = (roc_auc_score(wrong, own) for own in (found["score"], -get_label_quality_scores(given, scores)))
        rows.append([f"`{stream}`", *aurocs, wrong[flagged].mean(), flagged[wrong].mean()])
    rows.append(["**Mean**", *np.mean([row[1:] for row in rows], axis=0)])
    header = ["Stream", "AUROC", "cleanlab's", "Flags that are right", "Errors flagged"]
    print_rows(header, ([row[0], *(f"{100 * value:.1f}" for value in row[1:])] for row in rows))


def drift(data):
    """Batches of 200 real rows in random order, so that nothing changes but what is changed at batch 16 of 22.

    A hit is one event, of the right kind; for an abrupt shift, within three batches. No batch is held.
    """

    def events(x, truth, seed, change):
        order = np.random.default_rng(seed).permutation(len(x))[:4400]
        x, truth = x[order], truth[order]
        given = flipped(truth, "sym:0.1", seed)
        if change == "inputs":
            x[3000:, :2] += 1.5 * x[:, :2].std(0)
        elif change == "relation":
            given[3000:] = (given[3000:] + 1) % (truth.max() + 1)
        else:
            given[3000:] = flipped(truth, "sym:0.35", seed + 1)[3000:]
        found = StreamClassifier(batch_size=200, gate=False).fit(x, given).drift_events_
        return (
            len(found) == 1
            and found[0]["kind"] == change
            and 16 <= found[0]["step"] <= (22 if change == "noise" else 18)
        )

    rows = []
    for stream in ("electricity", "weather", "insects_gradual"):
        frame = pl.read_csv(data / stream / f"{stream}.csv.gz", infer_schema_length=None)
        x, truth = frame.drop("label").to_numpy().astype(float), np.unique(frame["label"], return_inverse=True)[1]
        size = min(len(x) // 100, 200)
        order = np.random.default_rng(0).permutation(len(x))[: 100 * size]
        false = StreamClassifier(batch_size=size).fit(x[order], flipped(truth[order], "sym:0.1")).drift_events_
        hits = (sum(events(x, truth, seed, change) for seed in range(2)) for change in ("inputs", "relation", "noise"))
        rows.append([f"`{stream}`", f"{len(false)} (batches of {size})", *(f"{count} of 2" for count in hits)])
    print_rows(["Rows", "Events in 100 steady batches", "Two columns move", "Labels rotate", "Noise 10 to 35%"], rows)


if __name__ == "__main__":
    run_parts(__doc__, audit, drift)

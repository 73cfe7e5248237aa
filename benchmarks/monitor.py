"""How well a model judges its labels, its accuracy and drift: the tables of docs/results/monitoring.md.

python benchmarks/monitor.py --data DIR [audit] [estimates] [drift] [rare]
"""

from itertools import product

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from common import BATCH_SIZES, load, print_rows, run_parts
from peers import PEERS
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import NoiseSpec, corrupt
from driftsieve.bench.plans import make_plans
from driftsieve.bench.scenarios import StreamConfig, load_scenario
from driftsieve.core.arrays import chunks, unit_rows


def flipped(truth, noise, seed=0):
    return corrupt(truth, truth.max() + 1, NoiseSpec.parse(noise), np.random.default_rng(seed))


def human_sets(data):
    """Name, what driftsieve is given, the same encoder's features, the true labels and the human ones."""
    plan = make_plans("seq-cifar10", "frozen", ["sieve"], "none", [0], {})[0]
    cifar = load_scenario("seq-cifar10", data, StreamConfig.parse(plan.stream, "The stream"), "cpu")
    options = {"encoder": plan.stream["encoder"], "image_size": plan.stream["image_size"]}
    images = pl.DataFrame([pl.Series("image", cifar.train.items, pl.Object)])
    features = cifar.features[: len(images)]
    for column in ("aggre_label", "worse_label"):
        yield f"CIFAR-10N, {column}", images, options, features, cifar.train.labels, cifar.train.human[column]
    news = load_scenario("ag-news", data, StreamConfig(frozen=True), "cpu")
    texts = list(news.train.items)
    yield "NoisyAG-News", texts, {}, news.features[: len(texts)], news.train.labels, news.train.human["noisy_label"]


def streamed(x, labels, batch_size, **options):
    """The model after test-then-train, and its probabilities for each row after the first batch."""
    model, scores = StreamClassifier(**options), np.zeros((len(labels), labels.max() + 1))
    for rows in chunks(len(labels), batch_size):
        if rows.start:
            scores[rows, model.classes_] = model.predict_proba(x[rows])
        model.partial_fit(x[rows], labels[rows])
    return model, scores


def audit(data):
    def row(name, model, x, features, truth, given):
        found, wrong, peer = model.audit(x, given), given != truth, []
        score, flagged = (found[name].to_numpy()[np.argsort(found["id"].to_numpy())] for name in ("score", "flagged"))
        for scaled in features:  # cleanlab is credited with the better scaling
            scores = cross_val_predict(LogisticRegression(max_iter=200), scaled, given, cv=5, method="predict_proba")
            peer.append(roc_auc_score(wrong, -get_label_quality_scores(given, scores)))
        return [name, roc_auc_score(wrong, score), max(peer), wrong[flagged].mean(), flagged[wrong].mean()]

    rows = []
    for name, x, options, features, truth, given in human_sets(data):
        scalings = [unit_rows(features), StandardScaler().fit_transform(features)]
        rows.append(row(name, StreamClassifier(**options).fit(x, given), x, scalings, truth, given))
    for stream, batch_size in BATCH_SIZES.items():
        x, truth = load(data, stream)
        given = flipped(truth, "sym:0.2")
        model = StreamClassifier(batch_size=batch_size).fit(x, given)
        rows.append(row(f"`{stream}`, sym:0.2", model, x, [StandardScaler().fit_transform(x)], truth, given))
    rows.append(["Mean of the five streams", *np.mean([row[1:] for row in rows[-5:]], axis=0)])
    header = ["Labels", "AUROC", "cleanlab's AUROC", "Flags that are right", "Errors flagged"]
    print_rows(header, ([row[0], *(f"{value:.3f}" for value in row[1:])] for row in rows))


def estimates(data):
    def row(name, x, truth, given, batch_size, **options):
        model, scores = streamed(x, given, batch_size, **options)
        status = model.status()
        recent = slice(-status["tested_rows"], None)
        noise, accuracy = (given != truth)[recent].mean(), (scores.argmax(1) == truth)[recent].mean()
        found = [
            "{:.1f} ({:.1f} to {:.1f})".format(*(100 * np.array([status[value], *status[interval]])))
            for value, interval in (("noise_rate", "noise_interval"), ("clean_accuracy", "clean_accuracy_interval"))
        ]
        clear = "yes" if status["noise_is_clear"] else "no"
        return [name, f"{100 * noise:.1f}", found[0], f"{100 * accuracy:.1f}", found[1], clear]

    sets = {"digits": (*load_digits(return_X_y=True), 200)}
    sets |= {name: (*load(data, name), 500) for name in ("gas_drift", "weather", "electricity")}
    rows = [
        row(f"`{name}`, {noise}", x, truth, flipped(truth, noise), batch_size)
        for (name, (x, truth, batch_size)), noise in product(sets.items(), ("none", "sym:0.2", "sym:0.4"))
    ]
    rows += [row(name, x, truth, given, 1000, **options) for name, x, options, _, truth, given in human_sets(data)]
    print_rows(["Labels", "Wrong labels", "Estimate", "Clean accuracy", "Estimate", "Told from overlap"], rows)
    x, truth, batch_size = sets["digits"]
    errors = []
    for seed in range(10):
        model, scores = streamed(x, flipped(truth, "sym:0.4", seed), batch_size)
        errors.append(model.status()["clean_accuracy"] - (scores.argmax(1) == truth)[batch_size:].mean())
    low, mean, high = (100 * summary(errors) for summary in (np.min, np.mean, np.max))
    print(f"digits, sym:0.4, ten draws of the noise: accuracy is off by {mean:.1f} points ({low:.1f} to {high:.1f})\n")


def drift(data):
    """Batches of 200 real rows in random order, so that nothing changes but what is changed at batch 16 of 22.

    A hit is one event, of the right kind; for an abrupt shift, within three batches.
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
        found = StreamClassifier(batch_size=200).fit(x, given).drift_events_
        return (
            len(found) == 1
            and found[0]["kind"] == change
            and 16 <= found[0]["step"] <= (22 if change == "noise" else 18)
        )

    rows = []
    for stream in ("electricity", "weather", "insects_gradual"):
        frame = pl.read_csv(data / stream / f"{stream}.csv.gz", infer_schema_length=None)
        x, truth = frame.drop("label").to_numpy().astype(float), np.unique(frame["label"], return_inverse=True)[1]
        size = min(len(x) // 200, 200)
        order = np.random.default_rng(0).permutation(len(x))[: 200 * size]
        false = StreamClassifier(batch_size=size).fit(x[order], flipped(truth[order], "sym:0.1")).drift_events_
        hits = (sum(events(x, truth, seed, change) for seed in range(5)) for change in ("inputs", "relation", "noise"))
        rows.append([f"`{stream}`", f"{len(false)} (batches of {size})", *(f"{count} of 5" for count in hits)])
    print_rows(["Rows", "Events in 200 steady batches", "Two columns move", "Labels rotate", "Noise 10 to 35%"], rows)


def rare(data):
    """One class is thinned to 1% of the rows, but for `ozone`'s, which is rare as it is. A fifth of its rows are
    labelled negative.
    """
    rows = []
    for stream, positive in (
        ("electricity", 1),
        ("weather", 1),
        ("insects_gradual", 0),
        ("gas_drift", 0),
        ("ozone", 1),
    ):
        x, classes = load(data, stream, rows=None)
        figures, size = [], 100 if stream == "ozone" else 500
        for seed in range(3):
            rng, truth = np.random.default_rng(seed), (classes == positive).astype(int)
            share = 1 if stream == "ozone" else (truth == 0).sum() / 99 / truth.sum()
            kept = (truth == 0) | (rng.random(len(x)) < share)
            own, truth = x[kept][:15_000], truth[kept][:15_000]
            given = truth * (rng.random(len(truth)) >= 0.2)
            forest, peer = PEERS["forest"](seed, 2), np.zeros(len(truth))
            for part in chunks(len(truth), size):
                if part.start and forest.model:
                    peer[part] = forest.predict_proba(own[part])[:, 1]
                forest.partial_fit(own[part], given[part])
            ours = streamed(own, given, size, random_state=seed)[1][:, 1]
            figures.append([average_precision_score(truth[size:], scores[size:]) for scores in (ours, peer)])
        rows.append([f"`{stream}`", *np.mean(figures, axis=0)])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_rows(["Stream", "`sieve`", "Windowed forest"], ([row[0], *(f"{v:.3f}" for v in row[1:])] for row in rows))


if __name__ == "__main__":
    run_parts(__doc__, audit, estimates, drift, rare)

"""Labels that go wrong as people's do: the tables of docs/results/mistakes.md.

python benchmarks/mistakes.py --data DIR [losses] [later] [screen] [rare] [recall] [copies] [estimates]

It is resumable: finished runs are read from results/mistakes.jsonl.
"""

import json
from functools import wraps
from itertools import product
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from common import BATCH_SIZES, BUSINESS, load, load_business, print_rows, run_parts
from peers import PEERS
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from driftsieve import StreamClassifier
from driftsieve.bench.corruption import MISTAKES, NoiseSpec, corrupt, mistakes
from driftsieve.core.arrays import chunks
from driftsieve.data.frames import as_table

RESULTS = Path("results/mistakes.jsonl")
DESIGNED = ("hotel_bookings", "rain_australia", "grants", "shelter_outcomes")
LATER = [(name, 20_000) for name in DESIGNED if name != "grants"]
OTHERS = [("flights", 0), ("amazon_access", 0)]
COLUMNS = {
    "Bad days": ("days:0.3", ""),
    "Sources": ("sources:0.5", ""),
    "Spurious": ("spurious:0.3", ""),
    "Missed": ("missed:0.4", ""),
    "Missed, reviewed": ("missed:0.4", "reviewed"),
}
REVIEWED_BATCH, REVIEWED_ROWS = 2, 200


def resumable(function):
    """Keep each result, by the function's name and its arguments after the data folder."""

    @wraps(function)
    def kept(data, *arguments):
        key = [function.__name__, *arguments]
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.touch()
        for line in map(json.loads, RESULTS.read_text().splitlines()):
            if line["run"] == key:
                return line["result"]
        result = function(data, *arguments)
        with RESULTS.open("a") as file:
            print(json.dumps({"run": key, "result": result}), file=file)
        return result

    return kept


def stream_of(data, name, skip=0, **rows):
    """The inputs, the true classes and the batch size."""
    if name in BUSINESS:
        return *load_business(data, name, skip, **rows), 1000
    return *load(data, name, skip, **rows), BATCH_SIZES[name]


def mixture(model, x):
    """The experts' mixture, before the noise is undone and the result calibrated."""
    learner = model.learner_
    return learner.assessment.label_shares(learner.encode(learner.parse(as_table(x))))[
        :, learner.classes.sorted_order()
    ]


@resumable
def run(data, name, skip, noise, variant):
    """Test-then-train. A `variant` is "reviewed", "unnamed" (the model is not told the sources) or none."""
    x, truth, size = stream_of(data, name, skip)
    spec = NoiseSpec.parse(noise)
    n_classes = truth.max() + 1
    rng = np.random.default_rng(1)
    sources = None
    if spec.kind in MISTAKES:
        given, sources = mistakes(truth, n_classes, spec, rng, size)
    else:
        given = corrupt(truth, n_classes, spec, rng)
    named = sources is not None and variant != "unnamed"
    model = StreamClassifier(random_state=0)
    scores, mixed = np.zeros((2, len(truth), n_classes))
    for number, rows in enumerate(chunks(len(truth), size)):
        if number:
            scores[rows, model.classes_] = model.predict_proba(x[rows])
        if number and spec.kind == "none":
            mixed[rows, model.classes_] = mixture(model, x[rows])
        ids = range(rows.start, rows.stop) if variant == "reviewed" else None
        model.partial_fit(x[rows], given[rows], ids=ids, sources=sources[rows] if named else None)
        if variant == "reviewed" and number == REVIEWED_BATCH:
            sheet = model.review(REVIEWED_ROWS)
            model.correct(sheet.assign(reviewed=truth[sheet["id"].astype(int)]))
    batches = list(chunks(len(truth), size))[1::2]
    scored = np.concatenate([np.arange(rows.start, rows.stop) for rows in batches])
    right = scores.argmax(1) == truth
    status = model.status()
    recent = np.arange(len(truth))[size:][-5000:]
    found = {
        "accuracy": 100 * right[scored].mean(),
        "log loss": [-np.log(own[np.arange(len(truth)), truth][size:].clip(1e-4)).mean() for own in (scores, mixed)],
        "noise": [(given != truth)[-5000:].mean(), status["noise_rate"], *status["noise_interval"]],
        "clean": [right[recent].mean(), status["clean_accuracy"], *status["clean_accuracy_interval"]],
    }
    if n_classes == 2:
        found["AUROC"] = 100 * np.mean([roc_auc_score(truth[rows], scores[rows, 1]) for rows in batches])
    if named:
        true = {str(source): (given == truth)[sources == source].mean() for source in np.unique(sources)}
        found["ratings"] = 100 * max(abs(own["accuracy"] - true[own["source"]]) for own in status["sources"])
    return found


def title(name, skip):
    return f"`{name}`" + (", later rows" if skip else "")


def print_losses(data, streams):
    rows = []
    for stream in streams:
        runs = [run(data, *stream, *column) for column in [("none", ""), *COLUMNS.values()]]
        rows.append([own["accuracy"] for own in runs])
    lost = np.mean([row[0] - np.array(row[1:]) for row in rows], axis=0)
    lines = [[title(*stream), *(f"{value:.1f}" for value in row)] for stream, row in zip(streams, rows, strict=True)]
    print_rows(["Stream", "Clean", *COLUMNS], [*lines, ["**Points lost**", "", *(f"{value:.1f}" for value in lost)]])
    worst = max(run(data, *stream, "sources:0.5", "")["ratings"] for stream in streams)
    print(f"The worst rating of a source is off by {worst:.1f} points.\n")


def losses(data):
    print_losses(data, [(name, 0) for name in DESIGNED])
    two_classes = [name for name in DESIGNED if "AUROC" in run(data, name, 0, "none", "")]
    aurocs = [[run(data, name, 0, "sources:0.5", own)["AUROC"] for name in two_classes] for own in ("", "unnamed")]
    print("AUROC is {:.1f} with the sources' names, and {:.1f} without.\n".format(*np.mean(aurocs, axis=1)))


def later(data):
    print_losses(data, LATER + OTHERS)


@resumable
def screened(data, name):
    """A whole stream as it is. Before each batch is learnt, a copy of the screen judges it with shuffled labels."""
    x, truth, size = stream_of(data, name, rows=None)
    model = StreamClassifier(random_state=0)
    rng = np.random.default_rng(0)
    caught = []
    held = 0
    batches = list(chunks(len(truth), size))
    for number, rows in enumerate(batches):
        labels = truth[rows]
        if number and (model.predict(x[rows]) == labels).mean() >= np.bincount(labels).max() / len(labels) + 0.05:
            learner = model.learner_.copy()
            shuffled = rng.permutation(labels).tolist()
            learner.classes.extend(shuffled, False)
            cells = learner.parse(as_table(x[rows]))
            encoded = learner.encode(cells).x, learner.readings(cells)
            caught.append(bool(learner.screen.judge(learner, *encoded, learner.classes.find(shuffled)).hold))
        before = model.learner_.rows if number else 0
        model.partial_fit(x[rows], labels)
        held += model.learner_.rows == before
    return [len(batches), held, len(caught), sum(caught)]


def screen(data):
    rows = {f"`{name}`": screened(data, name) for name in (*BUSINESS, *BATCH_SIZES)}
    rows["**All**"] = np.sum(list(rows.values()), axis=0)
    header = ["Stream", "Untouched batches", "Held", "Shuffled batches", "Held"]
    print_rows(header, ([name, *map(str, row)] for name, row in rows.items()))


def audited(x, given):
    model = StreamClassifier(random_state=0).fit(x, given)
    found = model.audit(x, given)
    order = np.argsort(found["id"].to_numpy())
    return model, found["score"].to_numpy()[order], found["flagged"].to_numpy()[order]


@resumable
def thinned(data, name, seed, rate):
    """The rarer class is thinned to 2.5% of the rows, and that share of it is given the other label."""
    x, truth, _ = stream_of(data, name)
    rng = np.random.default_rng(seed)
    truth = (truth == np.bincount(truth).argmin()).astype(int)
    kept = np.flatnonzero((truth == 0) | (rng.random(len(truth)) < (truth == 0).sum() / 39 / truth.sum()))
    x, truth = x[kept], truth[kept]
    given = truth * (rng.random(len(truth)) >= rate)
    wrong = given != truth
    model, score, flagged = audited(x, given)
    learner = model.learner_
    features = StandardScaler().fit_transform(learner.encode(learner.parse(as_table(x))).x)
    chances = cross_val_predict(LogisticRegression(max_iter=200), features, given, cv=5, method="predict_proba")
    found = {"clear": model.status()["noise_is_clear"]}
    peer = -get_label_quality_scores(given, chances), find_label_issues(given, chances, n_jobs=1)
    for who, (ranking, flags) in {"own": (score, flagged), "peer": peer}.items():
        measures = [roc_auc_score(wrong, ranking), average_precision_score(wrong, ranking)] if rate else []
        found[who] = [int(flags.sum()), int(wrong[flags].sum()), *measures]
    return found


def rare(data):
    rows = []
    for name in ("electricity", "weather", "rain_australia"):
        runs = [thinned(data, name, seed, 0.3) for seed in range(2)]
        own, peer = (np.array([found[who] for found in runs]) for who in ("own", "peer"))
        flags = (f"{counts[1]:.0f} of {counts[0]:.0f}" for counts in (own.sum(0), peer.sum(0)))
        ranks = (f"{ranked[:, column].mean():.3f}" for column in (2, 3) for ranked in (own, peer))
        untouched = thinned(data, name, 0, 0.0)["own"][0]
        rows.append([f"`{name}`", *flags, *ranks, str(untouched), str(sum(found["clear"] for found in runs))])
    header = ["Stream", "Flags that are right", "cleanlab's", "AUROC", "cleanlab's", "Average precision", "cleanlab's"]
    print_rows([*header, "Flags on untouched labels", "Called clear"], rows)


@resumable
def separate(data, seed):
    """Of 10,000 rows, 0.5% are positive, and lie four deviations from the rest."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(10_000) < 0.005).astype(int)
    shift = 4 / 10**0.5
    x = rng.normal(size=(10_000, 10)) + shift * truth[:, None]
    positives = rng.normal(size=(2000, 10)) + shift
    return [100 * model.fit(x, truth).predict(positives).mean() for model in (StreamClassifier(), LogisticRegression())]


@resumable
def on_ozone(data, seed):
    """Average precision, test-then-train, beside a forest that is refitted on the last 2,000 rows.

    A fifth of the days with high ozone are labelled as ordinary ones.
    """
    x, truth = load(data, "ozone")
    given = truth * (np.random.default_rng(seed).random(len(truth)) >= 0.2)
    models = StreamClassifier(random_state=seed), PEERS["forest"](seed, 2)
    scores = np.zeros((2, len(truth)))
    for rows in chunks(len(truth), 100):
        for own, model in zip(scores, models, strict=True):
            if given[: rows.start].any():
                own[rows] = model.predict_proba(x[rows])[:, 1]
            model.partial_fit(x[rows], given[rows])
    return [average_precision_score(truth[100:], own[100:]) for own in scores]


def recall(data):
    own, peer = np.transpose([separate(data, seed) for seed in range(6)])
    figures = own.mean(), peer.mean(), (peer - own).max()
    print_rows(["Recall", "Logistic regression's", "Largest gap in six draws"], [[f"{value:.1f}" for value in figures]])
    means = np.mean([on_ozone(data, seed) for seed in range(3)], axis=0)
    print_rows(["PR-AUC on `ozone`", "A forest's"], [[f"{value:.3f}" for value in means]])


@resumable
def repeated(data, times):
    """1,000 rows with a fifth of their labels wrong, each so many times, in random order and without ids."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 8))
    truth = (x[:, 0] + x[:, 1] * x[:, 2] > 0).astype(int)
    wrong = rng.random(1000) < 0.2
    rows = rng.permutation(np.arange(1000 * times) % 1000)
    model, _, flagged = audited(x[rows], (truth[:1000] ^ wrong)[rows])
    shares = flagged[wrong[rows]].mean(), wrong[rows][flagged].mean(), wrong.mean(), model.noise_rate_
    return [100 * share for share in shares]


def copies(data):
    rows = ([str(times), *(f"{value:.0f}" for value in repeated(data, times))] for times in (1, 4))
    print_rows(["Each row comes", "Errors flagged", "Flags that are right", "Wrong labels", "Estimate"], rows)


def estimates(data):
    """On rows that no setting was chosen by. Calibration is judged on these and on the first rows."""
    streams = [(name, 20_000) for name in BUSINESS if name != "grants"]
    streams += [(name, 15_000) for name in ("electricity", "weather", "insects_gradual")]
    noises = ("none", "sym:0.15", "sym:0.3")
    runs = [run(data, *stream, noise, "") for stream, noise in product(streams, noises)]
    rows = []
    for name, key in (("`noise_rate`", "noise"), ("`clean_accuracy`", "clean")):
        true, value, low, high = 100 * np.transpose([own[key] for own in runs])
        errors = abs(value - true)
        (stream, _), noise = list(product(streams, noises))[errors.argmax()]
        held = f"{((low <= true) & (true <= high)).sum()} of {len(runs)}"
        rows.append([name, f"{errors.mean():.1f}", f"{errors.max():.1f} (`{stream}`, {noise})", held])
    print_rows(["Estimate", "Mean error", "Largest", "Interval holds the truth"], rows)
    rows = []
    for stream in [(name, 0) for name in (*BUSINESS, *BATCH_SIZES)] + streams:
        own, mixed = run(data, *stream, "none", "")["log loss"]
        rows.append([title(*stream), f"{own:.3f}", f"{mixed:.3f}", f"{own - mixed:+.3f}"])
    print_rows(["Clean labels", "Log loss", "The mixture's", "Difference"], rows)


if __name__ == "__main__":
    run_parts(__doc__, losses, later, screen, rare, recall, copies, estimates)

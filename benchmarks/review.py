"""What a review is worth: the tables and the plot of docs/results/reviews.md. Clean labels stand in for the reviewer.

python benchmarks/review.py --data DIR [gains] [tables] [intervals] [crowd] [networks]
"""

import copy
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from common import BUSINESS, load_business, print_rows, run_parts, with_noise
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from driftsieve import StreamClassifier
from driftsieve.assessment.reviewed import Reviewed
from driftsieve.bench.plans import make_plans
from driftsieve.bench.scenarios import StreamConfig, load_scenario
from driftsieve.core.arrays import unit_rows
from driftsieve.data.frames import as_table
from driftsieve.review.sheet import draw

SIZES, DRAWS, INTERVAL_DRAWS = (25, 50, 100, 200, 500, 1000), 5, 200
PLOT = Path(__file__).parents[1] / "docs" / "results" / "review-gains.png"


class Case(NamedTuple):
    """A fitted model, what it has learnt, and encoded test rows."""

    model: StreamClassifier
    x: pl.DataFrame
    given: np.ndarray
    truth: np.ndarray
    test: object
    test_truth: np.ndarray

    @classmethod
    def of(cls, x, given, truth, test, test_truth, **options):
        model = StreamClassifier(**options).fit(x, given, ids=range(len(x)))
        learner = model.learner_
        return cls(model, x, given, truth, learner.encode(learner.parse(as_table(test))), test_truth)

    def accuracy(self, model):
        learner = model.learner_
        return 100 * (learner.classes.as_array()[learner.scores(self.test).argmax(1)] == self.test_truth).mean()

    def reviewed(self, seed, sizes=SIZES, order=None):
        """The model after each further round, of drawn rows or of those next in `order`."""
        model = copy.deepcopy(self.model)
        for done, size in zip((0, *sizes), sizes, strict=False):
            if order is None:
                sheet = model.review(size - done, random_state=seed)
                model.correct(sheet.assign(reviewed=self.truth[sheet["id"].astype(int)]))
            else:
                model.correct(self.x[rows := order[done:size]], self.truth[rows], ids=rows)
            yield model


@cache
def human(data, name, method="sieve"):
    if name == "NoisyAG-News":
        train, test = (pl.read_csv(data / "noisy_ag_news" / f"{part}.csv.gz") for part in ("train", "test"))
        labels = (train["noisy_label"].to_numpy(), train["clean_label"].to_numpy())
        return Case.of(train[["text"]], *labels, test[["text"]], test["clean_label"].to_numpy(), method=method)
    plan = make_plans("seq-cifar10", "frozen", ["sieve"], "none", [0], {})[0]
    cifar = load_scenario("seq-cifar10", data, StreamConfig.parse(plan.stream, "The stream"), "cpu")
    x, test = (pl.DataFrame([pl.Series("image", part.items, pl.Object)]) for part in (cifar.train, cifar.test))
    options = {"encoder": plan.stream["encoder"], "image_size": plan.stream["image_size"], "method": method}
    return Case.of(x, cifar.train.human["worse_label"], cifar.train.labels, test, cifar.test.labels, **options)


HUMAN = ("NoisyAG-News", "CIFAR-10N, worst")


def business(data, stream, noise):
    """The first 10,000 rows, or four fifths of a shorter table, and the next 2,000 as the test."""
    x, truth = load_business(data, stream, rows=12_000)
    cut = min(10_000, len(x) * 4 // 5)
    given = with_noise(truth, 0.3 * (noise == "sym:0.3"))
    if noise == "one way:0.3":  # so much of the commonest class is given the next label
        common = np.bincount(truth[:cut]).argmax()
        flipped = (truth == common) & (np.random.default_rng(0).random(len(x)) < 0.3)
        given = np.where(flipped, (common + 1) % (truth.max() + 1), truth)
    return Case.of(x[:cut], given[:cut], truth[:cut], x[cut:], truth[cut:])


def cleanlab_order(case):
    learner = case.model.learner_
    features = unit_rows(learner.encode(learner.parse(as_table(case.x))).x)
    labels = np.unique(case.given, return_inverse=True)[1]
    scores = cross_val_predict(LogisticRegression(max_iter=200), features, labels, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(labels, scores))


def flags(case, model):
    """Among the rows that were not reviewed: the share of errors that are flagged, and of flags that are right."""
    found = model.audit(case.x, case.given, ids=range(len(case.x))).sort("id")
    rest = ~found["was_reviewed"].to_numpy() if "was_reviewed" in found.columns else slice(None)
    flagged, wrong = found["flagged"].to_numpy()[rest], (case.given != case.truth)[rest]
    return 100 * flagged[wrong].mean(), 100 * wrong[flagged].mean()


def gains(data):
    figure, rows, audits = Figure((9, 3.4), layout="constrained"), [], []
    for name, axes in zip(HUMAN, figure.subplots(1, 2), strict=True):
        case, seeds = human(data, name), range(DRAWS)
        orders = {
            "drawn by `review`": [None] * DRAWS,
            "at random": [np.random.default_rng(seed).permutation(len(case.x)) for seed in seeds],
            "in cleanlab's order": [cleanlab_order(case)],
        }
        for way, own in orders.items():
            runs = [[case.accuracy(m) for m in case.reviewed(seed, order=order)] for seed, order in enumerate(own)]
            means = [case.accuracy(case.model), *np.mean(runs, axis=0)]
            rows.append([name, way, *(f"{mean:.1f}" for mean in means)])
            axes.plot((0, *SIZES), means, "o-", markersize=3, label=way.replace("`", ""))
        axes.set(title=name, xlabel="rows reviewed", ylabel="test accuracy (%)")
        axes.spines[["top", "right"]].set_visible(False)
        after = np.mean([[flags(case, m) for m in case.reviewed(seed, (100, 200))] for seed in seeds], axis=0)
        audits.append([name, *("{:.0f}, {:.0f}".format(*pair) for pair in (flags(case, case.model), *after))])
    axes.legend(frameon=False)
    figure.savefig(PLOT, dpi=110)
    print_rows(["Labels", "Rows reviewed", "0", *map(str, SIZES)], rows)
    print_rows(["Errors flagged, and flags that are right", "No review", "100", "200"], audits)


def _changes(case, sizes):
    before = case.accuracy(case.model)
    after = np.mean([[case.accuracy(model) for model in case.reviewed(seed, sizes)] for seed in range(DRAWS)], axis=0)
    return [f"{before:.1f}", *(f"{change:+.1f}" for change in after - before)]


def tables(data):
    sizes, cells = (25, 100, 200, 1000), product(BUSINESS, ("none", "sym:0.3", "one way:0.3"))
    rows = ([f"`{stream}`", noise, *_changes(business(data, stream, noise), sizes)] for stream, noise in cells)
    print_rows(["Table", "Added noise", "Accuracy", *(f"After {size}" for size in sizes)], rows)


def networks(data):
    sizes = (100, 200, 500)
    rows = ([name, f"`{method}`", *_changes(human(data, name, method), sizes)] for name in HUMAN for method in ["er"])
    print_rows(["Labels", "Method", "Accuracy", *(f"After {size}" for size in sizes)], rows)


def intervals(data):
    """The verdicts go straight to the estimates of `status`, which do not depend on what the method then learns."""
    cases = {name: human(data, name) for name in HUMAN}
    cases |= {f"`{name}`, sym:0.3": business(data, name, "sym:0.3") for name in ("hotel_bookings", "rain_australia")}
    rows = []
    for name, case in cases.items():
        learner, found = case.model.learner_, []
        recent, truth = Reviewed(learner.monitor).recent, learner.classes.find(case.truth.tolist())
        true = truth[np.array(learner.ledger.ids, int)][learner.monitor.recent]
        wanted = (recent.given != true).mean(), (recent.guess == true)[recent.guess >= 0].mean()
        for seed in range(INTERVAL_DRAWS):
            ids = np.array(draw(model := learner.copy(), 200, seed)["id"], int)
            model.monitor.reviews.answer(model.monitor.drawn.rows.position, truth[ids])
            reviewed = Reviewed(model.monitor)
            found.append([reviewed.wrong_share(), reviewed.accuracy()])
        for what, aim, (value, low, high) in zip(
            ("noise", "accuracy"), wanted, np.transpose(found, (1, 2, 0)), strict=True
        ):
            shares = aim, abs(value - aim).mean(), (high - low).mean(), (high - low).max()
            rows.append([name, what, *(f"{100 * x:.1f}" for x in (*shares, ((low <= aim) & (aim <= high)).mean()))])
    print_rows(["Labels", "Of", "Truth", "Mean error", "Mean width", "Widest", "Holds the truth"], rows)


def crowd(data):
    """Each draw shuffles the rows, and breaks the majority's ties anew."""
    songs, answers = (pl.read_csv(data / "music_crowd" / f"{name}.csv.gz") for name in ("music_crowd", "answers"))
    inputs, test = songs.drop("id", "split", "label").columns, songs.filter(split="test")
    votes, found = answers.join(songs, "id"), []
    skill = (
        votes.group_by("annotator")
        .agg((pl.col("answer") == pl.col("label")).mean(), pl.len())
        .filter(pl.col("len") >= 20)
    )
    for seed in range(DRAWS):
        votes = votes.sample(fraction=1, shuffle=True, seed=seed)
        model = StreamClassifier(random_state=seed)
        model.fit(votes[inputs], votes["answer"], ids=votes["id"], sources=votes["annotator"])
        learner, labels = model.learner_, dict(songs[["id", "label"]].cast(pl.String).iter_rows())
        combined = learner.classes.as_array()[learner.ledger.entries.label].astype(str)
        most = votes.with_columns(pl.len().over("id", "answer")).sort("len", maintain_order=True)
        most = most.unique("id", keep="last", maintain_order=True).sample(fraction=1, shuffle=True, seed=seed)
        plain = StreamClassifier(random_state=seed).fit(most[inputs], most["answer"])
        rated = {own["source"]: own["accuracy"] for own in model.status()["sources"]}
        estimates = np.array([rated[str(name)] for name in skill["annotator"]])
        found.append([
            100 * (combined == [labels[name] for name in learner.ledger.ids]).mean(),
            100 * (most["answer"] == most["label"]).mean(),
            100 * model.score(test[inputs], test["label"]),
            100 * plain.score(test[inputs], test["label"]),
            spearmanr(estimates, skill["answer"]).statistic,
            100 * abs(estimates - skill["answer"].to_numpy()).mean(),
        ])  # fmt: skip
    header = ["Right labels", "By majority", "Test accuracy", "By majority", "Rank correlation", "Annotators off by"]
    print_rows(header, [[f"{mean:.{2 if mean < 1 else 1}f}" for mean in np.mean(found, axis=0)]])


if __name__ == "__main__":
    run_parts(__doc__, gains, tables, intervals, crowd, networks)

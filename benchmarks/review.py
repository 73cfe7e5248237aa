"""What a review is worth: the tables of docs/results/reviews.md. Clean labels stand in for the reviewer.

python benchmarks/review.py --data DIR [news] [crowd]
"""

import copy

import numpy as np
import polars as pl
from cleanlab.rank import get_label_quality_scores
from common import print_rows, run_parts
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from driftsieve import StreamClassifier
from driftsieve.core.arrays import unit_rows
from driftsieve.data.frames import as_table

SIZES, DRAWS, INTERVAL_DRAWS = (50, 200), 3, 10
TRAIN_ROWS, TEST_ROWS = 4000, 1000


class News:
    """A model of the annotators' labels."""

    def __init__(self, data):
        train, test = (pl.read_csv(data / "noisy_ag_news" / f"{part}.csv.gz") for part in ("train", "test"))
        train = train.sample(TRAIN_ROWS, shuffle=True, seed=0)
        self.x = train[["text"]]
        self.given = train["noisy_label"].to_numpy()
        self.truth = train["clean_label"].to_numpy()
        self.wrong = self.given != self.truth
        self.test = test.sample(TEST_ROWS, seed=0)
        self.model = StreamClassifier().fit(self.x, self.given, ids=range(len(self.x)))

    def accuracy(self, model):
        return 100 * model.score(self.test[["text"]], self.test["clean_label"].to_numpy())

    def drawn(self, size, seed):
        model = copy.deepcopy(self.model)
        sheet = model.review(size, random_state=seed)
        return model.correct(sheet.assign(reviewed=self.truth[sheet["id"].astype(int)]))

    def picked(self, rows):
        return copy.deepcopy(self.model).correct(self.x[rows], self.truth[rows], ids=rows)

    def audited(self, model):
        return model.audit(self.x, self.given, ids=range(len(self.x))).sort("id")

    def flags(self, model):
        """Among the rows that were not reviewed: the share of errors that are flagged, and of flags that are right."""
        found = self.audited(model)
        rest = ~found["was_reviewed"].to_numpy() if "was_reviewed" in found.columns else slice(None)
        flagged = found["flagged"].to_numpy()[rest]
        return 100 * flagged[self.wrong[rest]].mean(), 100 * self.wrong[rest][flagged].mean()

    def cleanlab_quality(self):
        learner = self.model.learner_
        features = unit_rows(learner.encode(learner.parse(as_table(self.x))).x)
        labels = np.unique(self.given, return_inverse=True)[1]
        scores = cross_val_predict(LogisticRegression(max_iter=200), features, labels, cv=5, method="predict_proba")
        return get_label_quality_scores(labels, scores)


def news(data):
    case = News(data)
    quality = case.cleanlab_quality()
    ways = {
        "Drawn by `review`": lambda size: [case.drawn(size, seed) for seed in range(DRAWS)],
        "In cleanlab's order": lambda size: [case.picked(np.argsort(quality)[:size])],
    }
    rows = []
    for way, reviewed in ways.items():
        means = [np.mean([case.accuracy(model) for model in reviewed(size)]) for size in SIZES]
        rows.append([way, *(f"{mean:.1f}" for mean in [case.accuracy(case.model), *means])])
    print_rows(["Rows reviewed", "0", *map(str, SIZES)], rows)

    aurocs = (roc_auc_score(case.wrong, own) for own in (case.audited(case.model)["score"], -quality))
    print("The audit's AUROC is {:.3f}, and cleanlab's {:.3f}.\n".format(*aurocs))
    after = np.mean([case.flags(case.drawn(SIZES[-1], seed)) for seed in range(DRAWS)], axis=0)
    flags = {"No review": case.flags(case.model), f"{SIZES[-1]} rows": after}
    rows = ([name, *(f"{share:.0f}" for share in shares)] for name, shares in flags.items())
    print_rows(["Review", "Errors flagged", "Flags that are right"], rows)
    print_intervals(case)


def print_intervals(case):
    """Of `status`, beside the truth on the rows that it speaks for."""
    learner = case.model.learner_
    recent = learner.assessment.recent
    truth = learner.classes.find(case.truth.tolist())[recent.position]
    wanted = {
        ("noise_rate", "noise_interval"): (recent.given != truth).mean(),
        ("clean_accuracy", "clean_accuracy_interval"): (recent.guess == truth)[recent.guess >= 0].mean(),
    }
    unaided = case.model.status()
    draws = [case.drawn(SIZES[-1], seed).status() for seed in range(INTERVAL_DRAWS)]
    rows = []
    for (name, interval), true in wanted.items():
        value, low, high = np.transpose([[own[name], *own[interval]] for own in draws])
        shares = true, unaided[name], abs(value - true).mean(), (high - low).mean()
        held = f"{((low <= true) & (true <= high)).sum()} of {len(draws)}"
        rows.append([f"`{name}`", *(f"{100 * share:.1f}" for share in shares), held])
    print_rows(["Estimate", "Truth", "Without a review", "Mean error with one", "Width", "Holds the truth"], rows)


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
    run_parts(__doc__, news, crowd)

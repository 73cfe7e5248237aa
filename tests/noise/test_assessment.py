"""One estimate, which every part quotes, and the kinds of mistake that it must see."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from support import blobs, flip

from driftsieve import InputError, StreamClassifier
from driftsieve.data.frames import as_table
from driftsieve.review.audit import Audit


def overlapping(n, seed=0, share=0.5, apart=2.5):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, 6)) + apart / 6**0.5 * y[:, None], y


def lost(y, label, rate, seed=0):
    return np.where((y == label) & (np.random.default_rng(seed + 100).random(len(y)) < rate), 1 - label, y)


def reviewed(model, truth, n=200):
    sheet = model.review(n, random_state=0)
    return model.correct(sheet.assign(reviewed=truth[sheet["id"].astype(int)]))


def audited(model, x, given):
    found = model.audit(x, given).sort_values("id")
    return found["score"].to_numpy(), found["flagged"].to_numpy()


@pytest.mark.parametrize("options", [{}, {"memory": "long"}])
@pytest.mark.parametrize("is_reviewed", [False, True])
def test_predictions_status_audit_check_attributes_and_report_quote_one_estimate(options, is_reviewed, tmp_path):
    x, y = blobs(4000, spread=0.8)
    given = flip(y, 0.25)
    model = StreamClassifier(options=options).fit(x[:3000], given[:3000])
    if is_reviewed:
        reviewed(model, y)
    model.partial_fit(x[3000:], given[3000:]).save(tmp_path / "model")
    model = StreamClassifier.load(tmp_path / "model")
    learner, status = model.learner_, model.status()
    order = np.ix_(*[learner.classes.sorted_order()] * 2)
    undone = learner.driver.method.memory.transition[order]
    assert status["estimates_from_reviews"] == is_reviewed
    assert status["noise_matrix"] == undone.tolist() == model.noise_matrix_.tolist()
    assert status["noise_rate"] == model.noise_rate_ == pytest.approx(1 - undone.diagonal().mean(), abs=0.005)
    assert audited(model, x, given)[0].mean() == pytest.approx(status["noise_rate"], abs=0.03)
    assert model.check(x[1000:])["expected_accuracy"] == pytest.approx(status["clean_accuracy"], abs=0.03)
    model.report(tmp_path / "report.html")
    shown = re.findall(r"\d+\.\d%", (tmp_path / "report.html").read_text("utf-8"))
    assert {f"{status['noise_rate']:.1%}", f"{status['clean_accuracy']:.1%}"} <= set(shown)


@pytest.mark.parametrize(("label", "rate"), [(0, 0.3), (1, 0.4)])
def test_spurious_and_missed_labels_are_undone_without_a_review(label, rate):
    x, y = overlapping(5000, share=0.3)
    model = StreamClassifier().fit(x, lost(y, label, rate))
    assert model.noise_matrix_[label, 1 - label] == pytest.approx(rate, abs=0.07)
    assert model.noise_matrix_[1 - label, label] < 0.07
    test = overlapping(4000, 1, share=0.3)
    assert model.score(*test) > StreamClassifier().fit(x, y).score(*test) - 0.01


def test_an_interval_for_accuracy_never_shrinks_to_a_hundred_percent():
    x, y = overlapping(5000, share=0.06, apart=0.5)
    status = StreamClassifier().fit(x, flip(y, 0.3, 2)).status()
    assert status["clean_accuracy_interval"][0] < 0.94 < status["clean_accuracy"] < 1


@pytest.fixture(scope="module")
def rare():
    x, y = overlapping(8000, share=0.025)
    given = lost(y, 1, 0.3)
    return StreamClassifier().fit(x, given), x, y, given


def test_a_rare_class_is_not_accused_and_its_missed_rows_come_first(rare):
    model, x, y, given = rare
    score, flagged = audited(model, x, given)
    assert not (flagged & (given == 1)).any()
    assert (given != y)[np.argsort(-score)[:20]].mean() > 0.3  # against 0.0075 of all rows
    assert not audited(StreamClassifier().fit(x, y), x, y)[1].any()


def test_labels_that_may_be_missed_are_not_clear_and_the_review_finds_them(rare):
    model, x, y, given = rare
    status = model.status()
    assert not status["noise_is_clear"]
    assert status["reviews_needed"] > 0
    assert any("missed labels" in warning for warning in status["warnings"])
    model = StreamClassifier().fit(x, given)
    reviewed(model, y)
    entries = model.learner_.ledger.entries
    assert (entries.label != entries.given).sum() >= 10  # a plain sample would hold 1.5
    assert model.noise_matrix_[1, 0] == pytest.approx(0.3, abs=0.15)


def test_an_audit_of_one_class_scores_only_what_concerns_it():
    x, y = blobs(1500)
    given = flip(y, 0.2)
    learner = StreamClassifier().fit(x, given).learner_
    audit = Audit(learner, only="2")
    audit.add(as_table(x), given.tolist(), range(1500), None)
    found = pl.DataFrame(audit.columns()).sort("id")
    concerned = (given != y) & ((given == 2) | (y == 2))
    assert (found["flagged"].to_numpy() == concerned).mean() > 0.99
    assert (found["suggested"] != found["given"]).equals(found["flagged"])
    with pytest.raises(InputError, match="no class"):
        Audit(learner, only="7")


def test_a_separate_rare_class_is_predicted_nearly_as_often_as_by_logistic_regression():
    x, y = overlapping(10_000, share=0.005, apart=4)
    positives = overlapping(3000, 1, share=1, apart=4)[0]
    own, peer = (model.fit(x, y).predict(positives).mean() for model in (StreamClassifier(), LogisticRegression()))
    assert own > peer - 0.1


@pytest.mark.parametrize("kind", [{}, {"options": {"memory": "long"}}, {"method": "er"}])
def test_copies_do_not_vouch_for_each_others_labels(kind):
    x, y = blobs(800, spread=0.8, width=40)
    given = flip(y, 0.2)
    rows = np.random.default_rng(0).permutation(np.arange(3200) % 800)
    once = audited(StreamClassifier(**kind).fit(x, given), x, given)[1]
    model = StreamClassifier(**kind).fit(x[rows], given[rows])
    flagged = audited(model, x[rows], given[rows])[1]
    assert flagged[(given != y)[rows]].mean() > 0.85 * once[given != y].mean()
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.06)


def test_a_source_that_is_often_wrong_counts_less_until_it_improves():
    model = StreamClassifier()
    who = np.array(["ann", "bo", "cy"])[np.arange(900) % 3]
    weights = []
    for day in range(10):
        x, y = overlapping(900, day)
        given = np.where((who == "cy") & (day < 5), flip(y, 0.5, 2, day), flip(y, 0.05, 2, day))
        model.partial_fit(x, given, sources=who)
        weights.append(model.learner_.ledger.entries.weight[-3:].tolist())
        if day == 4:
            status = model.status()
    assert weights[4][:2] == [1, 1]
    assert weights[4][2] < 0.2
    assert weights[9] == [1, 1, 1]
    assert status["noise_rate"] == pytest.approx(0.2, abs=0.04)  # of all labels, whatever their weight
    rated = {own["source"]: own["accuracy"] for own in status["sources"]}
    assert rated == pytest.approx({"ann": 0.95, "bo": 0.95, "cy": 0.5}, abs=0.05)


def test_a_source_that_reports_mostly_one_class_keeps_its_weight():
    x, y = overlapping(6000, share=0.3)
    who = np.where(np.random.default_rng(1).random(6000) < np.where(y, 0.8, 0.05), "claims", "sample")
    assert (StreamClassifier().fit(x, y, sources=who).learner_.ledger.entries.weight == 1).all()

"""Sources, restatements and weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import blobs, flip, orders, quick, same

from driftsieve import InputError, StreamClassifier
from driftsieve.core.errors import DriftsieveWarning
from driftsieve.monitor import sources

RATES = {"careful": 0.03, "hasty": 0.45, "bored": 0.55}


def standing(model):
    return model.learner_.classes.as_array()[model.learner_.ledger.entries.label]


@pytest.mark.parametrize("together", [True, False])
def test_votes_count_by_their_sources_noise_whether_they_come_together_or_apart(together):
    x, y = blobs(600, spread=2.0)
    votes = [flip(y, rate, seed=seed) for seed, rate in enumerate(RATES.values())][::-1]
    model, names, ids = StreamClassifier(), list(RATES)[::-1], np.arange(600)
    if together:
        model.fit(np.tile(x, (3, 1)), np.concatenate(votes), ids=np.tile(ids, 3), sources=np.repeat(names, 600))
    for name, own in zip(names, votes, strict=True):
        model.partial_fit(x, own, ids=ids, sources=name)
    status = model.status()
    assert status["rows"] == 600 and (standing(model) == y).mean() > 0.9  # a majority gets 0.8
    assert [(own["source"], own["labels"]) for own in status["sources"]] == [(name, 600) for name in RATES]
    right = [(own == y).mean() for own in votes[::-1]]
    assert [own["accuracy"] for own in status["sources"]] == pytest.approx(right, abs=0.05)


def test_an_event_names_the_source_that_got_worse_and_only_that(tmp_path):
    model, who = StreamClassifier(), np.array(["ann", "<bo>", "cy", "di"])[np.arange(400) % 4]
    for day in range(6):
        x, y = blobs(400, seed=day)
        given = np.where((who == "<bo>") & (day >= 4), flip(y, 0.5, seed=day), flip(y, 0.05, seed=day))
        model.partial_fit(x, given, sources=who)
    (event,) = [event for event in model.drift_events_ if event["kind"] == "source"]
    worst = model.status()["sources"][-1]
    assert event["step"] == 5 and '"<bo>"' in event["message"] and worst["source"] == "<bo>"
    assert worst["accuracy_interval"][0] < 0.5 < worst["accuracy_interval"][1]
    model.report(tmp_path / "report.html")
    assert ">&lt;bo&gt;<" in (tmp_path / "report.html").read_text("utf-8")


def test_sources_are_bounded(monkeypatch):
    monkeypatch.setattr(sources, "MOST_SOURCES", 5)
    with pytest.warns(DriftsieveWarning, match="over 5 sources"):
        model = StreamClassifier().fit(*blobs(100), sources=np.arange(100))
    assert sorted(own["labels"] for own in model.status()["sources"]) == [1, 1, 1, 1, 1, 95]


def test_the_source_and_weight_columns_are_no_features_and_need_not_come_again(cli):
    frame = orders(200)
    votes = pl.concat([frame.with_columns(who=pl.lit(name), w=pl.lit("0,5")) for name in ("ann", "bo")])
    votes.write_csv("votes.csv", separator=";")
    flags = "--target", "label", "--id", "order", "--source", "who", "--weight", "w", "--json"
    outcome, status = cli("learn", "model", "votes.csv", *flags).json, cli("status", "model", "--json").json
    assert (outcome["learnt"], outcome["further_votes"]) == (200, 200) and not {"who", "w"} & set(status["columns"])
    assert "ann" in cli("status", "model", "--all").out
    orders(50, 1).write_csv("next.csv")
    assert len(cli("predict", "model", "next.csv").rows) == 50
    assert 'lacks the source column "who"' in cli("learn", "model", "next.csv").err
    assert (
        'no source column "by"' in cli("learn", "new", "next.csv", "--target", "label", "--source", "by", expect=2).err
    )
    Path("bad.csv").write_text("a,w,label\n1,1,x\n2,-1,y\n")
    assert 'line 3: the weight is "-1"' in cli("learn", "new", "bad.csv", *flags[:2], "--weight", "w", expect=2).err


def test_another_label_for_a_known_id_replaces_the_old_one_but_not_a_reviewed_one():
    (x, y), ids = blobs(300), np.arange(300)
    model = StreamClassifier().fit(x, np.where(y == 0, 1, y), ids=ids).correct(x[:1], [2], ids=[0])
    with pytest.warns(DriftsieveWarning, match=f"Restated {(y == 0).sum()} labels"):
        model.partial_fit(x, y, ids=ids)
    assert standing(model).tolist() == [2, *y[1:]] and model.status()["rows"] == 300
    assert model.score(*blobs(300, seed=1)) > 0.95 and model.status()["reviewed_rows"] == 1
    before = model.learner_.state()
    assert same(model.partial_fit(x, y, ids=ids).learner_.state(), before)
    with pytest.warns(DriftsieveWarning, match='the inputs under the id "7" differ'):
        model.partial_fit(x[7:8] + 1, y[7:8], ids=[7])


@pytest.mark.parametrize("method", ["sieve", "er"])
def test_a_weight_counts_as_so_many_rows(method):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 2, (1000, 2)).astype(float), rng.integers(0, 2, 1000)
    weights = np.where(y == x[:, 0], 4, 1)
    model = StreamClassifier(method, options={"correct_noise": False} if method == "sieve" else {})
    chances = model.fit(x, y, sample_weight=weights).predict_proba([[0, 0], [1, 1]])[:, 1]
    assert chances == pytest.approx([0.2, 0.8], abs=0.08)


@pytest.mark.parametrize("method", ["sieve", "er"])
def test_a_weight_of_zero_is_no_row_and_the_unit_does_not_matter(method):
    (x, y), kept = blobs(200), np.arange(200) % 3 > 0
    model = StreamClassifier(method, options=quick(method))
    weighted = model.fit(np.where(kept[:, None], x, 1e6), y, sample_weight=1000.0 * kept).predict_proba(x)
    assert np.array_equal(weighted, model.fit(x[kept], y[kept]).predict_proba(x))
    with pytest.raises(InputError, match=r"the weight is"):
        model.fit(x, y, sample_weight=np.where(kept, 1, np.nan))


def test_an_audit_keeps_a_frames_index():
    x, y = blobs(100)
    frame, given = pd.DataFrame(x, index=1000 + np.arange(100)), pd.Series(y, dtype=object)
    given[49], given[3] = (y[49] + 1) % 3, None
    found = StreamClassifier().fit(frame, given).audit(frame, given)
    assert (found.index[0], found["id"].iloc[0]) == (1049, 49) and 1003 not in found.index

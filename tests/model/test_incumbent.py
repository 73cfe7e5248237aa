"""Starting from the system that the user has."""

import numpy as np
import onnxruntime
import polars as pl
import pytest

from driftsieve import InputError, StreamClassifier

FORMS = {"chance": {"late": "chance"}, "guess": "guess"}


def day(seed, drift=0.0, rows=500):
    """The incumbent knows a cause that the table lacks, and misses the one that drift adds."""
    rng = np.random.default_rng(seed)
    seen, hidden, new = rng.normal(size=(3, rows))
    known = 1.5 * seen + 2 * hidden
    columns = {
        "seen": seen,
        "new": new,
        "chance": 1 / (1 + np.exp(-known)),
        "guess": np.where(known > 0, "Late", "fine"),
    }
    return pl.DataFrame(columns), np.where(known + drift * new + rng.logistic(size=rows) > 0, "late", "fine")


def fitted(form, drift, days):
    model = StreamClassifier(incumbent=FORMS.get(form))
    for seed in range(days):
        x, y = day(seed, drift)
        model.partial_fit(x.select("seen", "new", *[form] * (form in FORMS)), y)
    return model


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("drift", "days", "lead"), [(0, 1, -0.005), (2.5, 6, 0.03)])
def test_it_is_level_with_the_better_at_once_and_ahead_of_both_after_drift(form, drift, days, lead):
    x, y = day(99, drift, 5000)
    rivals = fitted(None, drift, days).score(x, y), (x["guess"].str.to_lowercase() == y).mean()
    assert fitted(form, drift, days).score(x, y) > max(rivals) + lead


@pytest.mark.parametrize("form", FORMS)
def test_an_empty_cell_is_no_opinion_and_the_export_agrees(form, tmp_path):
    model = fitted(form, 1, 3)
    x, y = day(99, 1, 1000)
    x = x.select("seen", "new", pl.when(pl.int_range(1000) % 2 == 0).then(form))
    assert model.score(x[1::2], y[1::2]) > fitted(None, 1, 3).score(x[1::2], y[1::2]) - 0.03
    model.export(tmp_path / "model.onnx", with_rows=True)
    inputs = {name: x[name].fill_null("" if name == "guess" else np.nan).to_numpy() for name in x.columns}
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], inputs)[0]
    assert exported == pytest.approx(model.predict_proba(x), abs=1e-4)


def test_a_timid_incumbent_is_followed_from_the_second_batch_on_despite_wrong_labels():
    def timid(x):
        return x.select("seen", "new", chance=0.5 + (pl.col("chance") - 0.5) / 5)

    x, y = day(0, rows=1000)
    given = np.where(np.random.default_rng(1).random(1000) < 0.3, np.where(y == "late", "fine", "late"), y)
    model = StreamClassifier(incumbent=FORMS["chance"]).fit(timid(x), given)
    x, y = day(99, rows=5000)
    assert model.score(timid(x), y) > (x["guess"].str.to_lowercase() == y).mean() - 0.01


def test_a_score_that_is_no_probability_is_refused():
    x, y = day(0)
    with pytest.raises(InputError, match="no probability"):
        StreamClassifier(incumbent={"late": "chance"}).fit(x.with_columns(pl.col("chance") * 100), y)


def test_a_running_model_takes_up_an_incumbent_compares_itself_and_drops_it(cli):
    for seed in range(4):
        x, y = day(seed, 2.5, 1500)
        x.drop("guess", *["chance"] * (seed in (0, 3))).with_columns(label=y).write_csv(f"{seed}.csv")
    cli("learn", "model", "0.csv", "--target", "label")
    cli("learn", "model", "1.csv", "2.csv", "--incumbent", "late=chance")
    shadow = cli("status", "model", "--json").json["incumbent"]
    assert shadow["rows"] == 3000 and shadow["difference"]["accuracy"]["low"] > 0
    assert shadow["rival"]["accuracy"] == pytest.approx(
        np.mean([(x["chance"].to_numpy() > 0.5) == (y == "late") for x, y in (day(seed, 2.5, 1500) for seed in (1, 2))])
    )
    assert "ahead" in cli("status", "model").out
    cli("forget", "model", "--file", "1.csv")
    cli("learn", "model", "3.csv", "--ignore", "chance")
    assert cli("status", "model", "--json").json["incumbent"] is None

import numpy as np
import polars as pl
import pytest
from support import orders, quick, sentences

from driftsieve import InputError, StreamClassifier
from driftsieve.model.explaining import importance
from driftsieve.model.thresholds import decide


def test_a_class_with_a_threshold_is_predicted_only_from_it_on():
    scores = np.array([[0.7, 0.2, 0.1], [0.1, 0.1, 0.8], [0.0, 0.05, 0.95], [0.0, 0.1, 0.9]])
    assert decide(scores, np.array([np.nan, 0.2, 0.9]))[0].tolist() == [1, 0, 2, 2]
    assert decide(scores, np.array([0.9, 0.9, 0.9]))[1].tolist() == [False, False, True, True]


@pytest.fixture
def predict(cli):
    rows = orders(400).with_columns(label=np.random.default_rng(0).permutation(orders(400)["label"].to_numpy()))
    pl.concat([orders(400, seed=1), rows]).write_csv("rows.csv")
    cli("learn", "model", "rows.csv", "--target", "label", "--id", "order")
    return lambda *flags, expect=0: cli("predict", "model", "rows.csv", *flags, expect=expect)


def test_thresholds_and_a_least_confidence_follow_the_probabilities(predict):
    rows = predict("--proba", "--threshold", "late=0.3").rows
    assert all((row["prediction"] == "late") == (float(row["p_late"]) >= 0.3) for row in rows)
    assert any(row["prediction"] == "late" and float(row["confidence"]) < 0.5 for row in rows)
    unsure = predict("--min-confidence", 0.7)
    assert all((row["prediction"] == "") == (float(row["confidence"]) < 0.7) for row in unsure.rows)
    assert f"Left {sum(not row['prediction'] for row in unsure.rows)} predictions empty" in unsure.err
    assert 'Did you mean "late"' in predict("--threshold", "lat=0.3", expect=2).err
    assert "threshold cannot be" in predict("--threshold", "late=30", expect=2).err


def test_class_weights_by_name_multiply_the_odds(predict, cli):
    def late(*flags):
        return np.array([float(row["p_late"]) for row in predict("--proba", *flags).rows])

    plain = late()
    assert late("--class-weight", "late=6,fine=2") == pytest.approx(3 * plain / (1 + 2 * plain), abs=1e-5)
    cli("learn", "model", "rows.csv", "--class-weight", "late=8", "--class-weight", "fine=2")
    assert late() == pytest.approx(4 * plain / (1 + 3 * plain), abs=1e-5)
    assert "NAME=VALUE" in predict("--class-weight", "late", expect=2).err


def test_kept_columns_pass_through_as_they_were_typed(predict):
    given, rows = pl.read_csv("rows.csv", infer_schema=False), predict("--keep", "amount", "--keep", "label").rows
    assert [(row["amount"], row["label"]) for row in rows] == given.select("amount", "label").rows()
    assert 'no column "nothing"' in predict("--keep", "nothing", expect=2).err


def planted(n, seed, width=4):
    """A row is a fraud if `x2` is large, or else if its shop is "c"."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.normal(size=(n, width)), [f"x{at}" for at in range(width)])
    frame = frame.with_columns(shop=rng.choice(list("abcdefgh"), n))
    large, shop = (frame["x2"] > 1).to_numpy(), (frame["shop"] == "c").to_numpy()
    return frame, np.where(large | shop, "fraud", "fine"), {"x2": large & ~shop, "shop": shop & ~large}


@pytest.mark.parametrize(("method", "width"), [("sieve", 4), ("sieve", 30), ("er", 4)])
def test_a_planted_cause_comes_first_with_its_value_and_direction(method, width):
    options = quick("er", epochs=10, lr=0.01) if method == "er" else {}
    model = StreamClassifier(method, options=options).fit(*planted(2000, 0, width)[:2])
    frame, _, causes = planted(300, 1, width)
    found = model.explain(frame)
    for name, decided in causes.items():
        rows = decided & (found["prediction"] == "fraud").to_numpy()
        own = found.with_columns(cell=frame[name]).filter(rows).filter(column_1=name)
        assert len(own) >= 0.9 * rows.sum() > 15 and (own["effect_1"] > 0).all()
        assert own["value_1"].cast(frame[name].dtype).equals(own["cell"])
    assert set(list(importance(model.learner_))[:2]) == set(causes)
    alone = model.explain(frame[7:8])
    assert alone["column_1"][0] == found["column_1"][7]
    assert alone["effect_1"][0] == pytest.approx(found["effect_1"][7], abs=2e-4)


def test_the_command_explains_and_a_model_of_texts_alone_says_why_it_cannot(predict, text_encoder):
    row = predict("--explain").rows[0]
    assert row["value_1"] == pl.read_csv("rows.csv", infer_schema=False)[row["column_1"]][0]
    assert abs(float(row["effect_1"])) >= abs(float(row["effect_2"])) >= abs(float(row["effect_3"]))
    with pytest.raises(InputError, match="columns of a table"):
        StreamClassifier(encoder=text_encoder).fit(*sentences(30)).explain(sentences(3)[0])


def test_decisions_in_python_keep_the_labels_types():
    frame, labels, _ = planted(300, 0)
    model = StreamClassifier().fit(frame, (labels == "fraud").astype(int))
    found = model.decide(frame, threshold={1: 0.2}, min_confidence=0.6, proba=True, keep="shop")
    assert found.columns == ["id", "prediction", "confidence", "p_0", "p_1", "shop"]
    assert found["prediction"].dtype == pl.Int64 and found["prediction"].is_null().equals(found["confidence"] < 0.6)
    assert found["p_1"].to_numpy() == pytest.approx(model.predict_proba(frame)[:, 1], abs=1e-6)

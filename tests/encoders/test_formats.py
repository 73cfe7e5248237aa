"""A column's decimal mark and order of day and month are fixed when it is learnt. Only the user overrides them."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import same

from driftsieve import InputError, StreamClassifier
from driftsieve.data import cells

KILOS = np.random.default_rng(0).lognormal(3, 3, 300)
DAYS = pl.Series(np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(360))


def learn_kilos(cli, mark):
    lines = [f"{kilos:.2f}\t{'heavy' if kilos > 50 else 'light'}\n".replace(".", mark) for kilos in KILOS]
    Path("kilos.tsv").write_text("kg\tlabel\n" + "".join(lines))
    cli("learn", "model", "kilos.tsv", "--target", "label")


def predict(cli, values, *flags, expect=0):
    Path("new.tsv").write_text("kg\tother\n" + "".join(f"{value}\t1\n" for value in values))
    return cli("predict", "model", "new.tsv", *flags, expect=expect)


@pytest.mark.parametrize(("mark", "other", "meant"), [(".", ",", "heavy"), (",", ".", "light")])
def test_the_learnt_mark_settles_an_ambiguous_number_until_the_user_says_otherwise(cli, mark, other, meant):
    learn_kilos(cli, mark)
    assert predict(cli, ["1,250"]).rows[0]["prediction"] == meant
    assert predict(cli, ["1,250"], "--decimal", other).rows[0]["prediction"] != meant
    assert "--decimal" in predict(cli, ["1,250", f"2{other}5"], expect=2).err
    stated = predict(cli, ["1,250", f"2{other}5"], "--decimal", mark)
    assert [row["prediction"] for row in stated.rows] == [meant, "light"] and "other numbers have" in stated.err
    assert predict(cli, ["1,250"]).rows[0]["prediction"] == meant


def test_a_json_number_has_a_decimal_point_whatever_the_learnt_mark(cli):
    learn_kilos(cli, ",")
    Path("new.json").write_text('{"kg": 1.125}\n{"kg": "1,125"}\n{"kg": 1125}\n')
    assert [row["prediction"] for row in cli("predict", "model", "new.json").rows] == ["light", "light", "heavy"]


def test_a_mark_given_to_learn_is_remembered_although_no_row_is_learnt(cli):
    learn_kilos(cli, ".")
    cli("learn", "model", "kilos.tsv", "--decimal", ",")
    assert predict(cli, ["1,250"]).rows[0]["prediction"] == "light"


@pytest.mark.parametrize(("other", "meant"), [("2.5", "light"), ("2,5", "heavy")])
def test_a_model_that_learnt_typed_numbers_reads_a_text_file_by_that_files_mark(cli, other, meant):
    pl.DataFrame({"kg": KILOS, "label": np.where(KILOS > 50, "heavy", "light")}).write_parquet("kilos.parquet")
    cli("learn", "model", "kilos.parquet", "--target", "label")
    assert [row["prediction"] for row in predict(cli, ["1.351", other]).rows] == [meant, "light"]
    Path("new.csv").write_text("kg;other\n1.351;1\n")
    assert "--decimal" in cli("predict", "model", "new.csv", expect=2).err


def test_the_estimator_takes_a_mark():
    frame = pl.DataFrame({"kg": [f"{kilos:.0f}" for kilos in KILOS]})
    models = (StreamClassifier(decimal=mark).fit(frame, KILOS > 50) for mark in (None, ","))
    assert [model.predict({"kg": ["1,250"]})[0] for model in models] == [True, False]


@given(
    st.lists(st.text("0125.,% ", max_size=8), min_size=2, max_size=5), st.sampled_from([".", ",", None]), st.booleans()
)
def test_a_number_is_read_the_same_alone_as_among_others(texts, mark, typed):
    together = cells.numbers(pl.Series(texts), mark, typed)
    alone = zip(*(cells.numbers(pl.Series([text]), mark, typed) for text in texts), strict=True)
    assert same(together, [np.concatenate(parts) for parts in alone])


def by_day(pattern, **parameters):
    return StreamClassifier(**parameters).fit({"day": DAYS.dt.strftime(pattern)}, DAYS.dt.month() > 6)


@pytest.mark.parametrize("others", [[], ["13/11/2024"], ["11/13/2024"]])
def test_other_rows_never_settle_a_date_and_predicting_changes_nothing(others):
    model = by_day("%Y-%m-%d")
    before = model.learner_.state()
    assert model.predict({"day": ["2024-11-01", *others]}).all()
    with pytest.raises(InputError, match="day-first or month-first"):
        model.predict({"day": ["01/11/2024", *others]})
    assert same(model.learner_.state(), before)


@pytest.mark.parametrize(("pattern", "is_late"), [("%d/%m/%Y", True), ("%m/%d/%Y", False)])
def test_the_order_that_learnt_dates_showed_is_remembered(pattern, is_late):
    assert by_day(pattern).predict({"day": ["02/11/2024"]})[0] == is_late


def test_predict_takes_an_order_for_one_call(cli):
    by_day("%Y-%m-%d").save("model")
    Path("new.csv").write_text("day,other\n02/11/2024,1\n")
    answers = [cli("predict", "model", "new.csv", "--type", f"day=date-{order}") for order in ("dmy", "mdy")]
    assert [answer.rows[0]["prediction"] for answer in answers] == ["True", "False"]
    cli("predict", "model", "new.csv", expect=2)

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support import METHODS, orders, snapshot

from driftsieve import StreamClassifier
from driftsieve.monitor import ledger


@pytest.fixture
def model(cli):
    orders(600).write_csv("day1.csv")
    orders(200, seed=1).write_csv("day2.csv")
    return cli("learn", "model", "day1.csv", "--target", "label", "--id", "order", "--batch-size", 200)


def test_the_daily_job(cli, model):
    assert "day     date" in model.err and "member  boolean" in model.err
    assert cli("learn", "model", "day2.csv").err == ""
    today = orders(200, seed=2)
    today.drop("label").write_csv("today.csv")
    cli("predict", "model", "today.csv", "--proba", "-o", "out.csv")
    out = pl.read_csv("out.csv")
    assert out.columns == ["id", "prediction", "confidence", "p_fine", "p_late"]
    assert out["id"].to_list() == today["order"].to_list() and (out["prediction"] == today["label"]).mean() > 0.93
    status = cli("status", "model", "--json").json
    assert [status[key] for key in ("method", "steps", "rows", "classes")] == ["sieve", 4, 800, ["fine", "late"]]
    assert status["noise_rate"] < 0.04 and len(status["noise_matrix"]) == 2
    assert "clean accuracy" in cli("status", "model").out


def test_python_and_the_command_line_share_a_model(cli, model):
    today = orders(50, seed=2)
    today.write_csv("today.csv")
    loaded = StreamClassifier.load("model")
    assert loaded.predict(today).tolist() == [row["prediction"] for row in cli("predict", "model", "today.csv").rows]
    StreamClassifier().fit(today.drop("label", "order"), today["label"]).save("other")
    assert "250 rows" in cli("learn", "other", "day2.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn model absent.csv", "absent.csv does not exist"),
        ("learn model day2.csv --target lable", 'no target column "lable"'),
        ("learn model day2.csv narrow.csv", 'lacks the column "city"'),
        ("learn model day2.csv odd.csv", 'odd.csv, line 191: column "amount" holds "12 EUR"'),
        ("learn model day2.csv --method er", "created with method"),
        ("learn model day2.csv --set memory=forever", "memory cannot be"),
        ("learn model day2.csv --buffer-size 9", "created with buffer_size"),
        ("predict model day2.csv --type amount=category", "Give the new type to learn"),
        ("learn model day2.csv --device tpu", "cuda"),
        ("learn new day2.csv", "--target"),
        ("learn new day2.csv --target label --method seive", 'Did you mean "sieve"'),
        ("learn new day2.csv --target label --set nope=1", 'no option "nope"'),
        ("learn new day2.csv --target label --ignore nope", 'no column "nope"'),
        ("learn new day2.csv --target label --batch-size 0", "batch_size"),
        ("predict new day2.csv", "no model"),
        ("predict model narrow.csv -o out.csv", "lacks the column"),
        ("predict model odd.csv", "line 191"),
        ("predict model day2.csv -o day2.csv", "is the input"),
        ("predict model day2.csv -o nowhere/out.csv", "Cannot write"),
        ("evaluate day2.csv --target label --noise sym:2", "rate from 0 to 1"),
        ("evaluate day2.csv --target label --batch-size 500", "too few"),
        ("bench pacs --data .", "holds no pacs"),
        ("bench paks --data .", 'Did you mean "pacs"'),
    ],
)
def test_a_mistake_is_one_message_and_changes_nothing(cli, model, arguments, message):
    frame = orders(200, seed=3)
    frame.drop("city").write_csv("narrow.csv")
    frame = frame.cast({"amount": pl.String})
    frame[189, "amount"] = "12 EUR"
    frame.write_csv("odd.csv")
    before = snapshot(".")
    outcome = cli(*arguments.split(), expect=2)
    assert outcome.out == "" and len(outcome.err.splitlines()) == 1 and message in outcome.err
    assert snapshot(".") == before and not Path("new").exists()


def test_known_files_and_ids_are_skipped_unless_forced(cli, model):
    assert "already learnt" in cli("learn", "model", "day1.csv").err
    reused = orders(5, seed=4).with_columns(order=orders(5)["order"])
    pl.concat([orders(600).head(20), reused]).write_csv("overlap.csv")
    outcome = cli("learn", "model", "overlap.csv")
    assert "Skipped 20 rows" in outcome.err and "Learnt 5 rows" in outcome.out
    assert "Learnt 600 rows" in cli("learn", "model", "day1.csv", "--force").out


def test_equal_rows_without_ids_are_data_and_empty_labels_are_no_class(cli):
    Path("day.csv").write_text("a,label\n1,NA\n1,NA\n2,None\n3,\n")
    assert "1 row without a label" in cli("learn", "model", "day.csv", "--target", "label", "--class", "NA").err
    status = cli("status", "model", "--json").json
    assert (status["rows"], status["classes"]) == (3, ["NA", "None"])
    assert [row["id"] for row in cli("predict", "model", "day.csv").rows] == ["0", "1", "2", "3"]


def test_the_ledger_is_bounded(cli, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_ROWS", 30)
    orders(100).write_csv("day.csv")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "order", "--batch-size", 20)
    assert StreamClassifier.load("model").learner_.ledger.ids == [f"o0-{row}" for row in range(70, 100)]


def test_users_text_stays_text(cli):
    Path("day.csv").write_text("id,a,label\n=1+1,1,[red]x\x1b[2J\n-5,2,@cmd\n")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "id")
    assert [row["id"] for row in cli("predict", "model", "day.csv").rows] == ["'=1+1", "-5"]
    assert "[red]x\\x1b[2J" in cli("status", "model", "--all").out


def test_evaluate_scores_against_the_truth_beside_a_majority_baseline(cli):
    frame = orders(600).drop("order")
    wrong = pl.when(pl.col("label") == "late").then(pl.lit("fine")).otherwise(pl.lit("late"))
    frame.with_columns(given=wrong).write_csv("day.csv")
    frame.write_csv("plain.csv")
    sieve, majority = cli("evaluate", "plain.csv", "--target", "label", "--noise", "sym:0.1", "--json").lines
    assert (sieve["method"], sieve["rows"], majority["method"]) == ("sieve", 540, "majority")
    assert sieve["accuracy"] > 0.8 > 0.6 > majority["accuracy"] and 0.05 < sieve["noise_rate"] < 0.15
    assert cli("evaluate", "day.csv", "--target", "given", "--truth", "label", "--json").lines[0]["accuracy"] < 0.2


def test_evaluate_ignores_all_keys_of_an_object_as_learn_does(cli):
    frame = orders(300).drop("order")
    frame.write_ndjson("plain.jsonl")
    frame.with_columns(meta=pl.struct(outcome="label")).write_ndjson("leaky.jsonl")
    plain = cli("evaluate", "plain.jsonl", "--target", "label", "--json").lines[0]
    ignoring = cli("evaluate", "leaky.jsonl", "--target", "label", "--ignore", "meta", "--json").lines[0]
    assert ignoring["accuracy"] == plain["accuracy"]
    assert 'no column "mta"' in cli("evaluate", "leaky.jsonl", "--target", "label", "--ignore", "mta", expect=2).err


@pytest.mark.slow
def test_the_demo_puts_sieve_first(cli):
    reached = {line.split()[0]: float(line.split()[1][:-1]) for line in cli("demo").out.splitlines()[1:]}
    assert reached["sieve"] > reached["cnldd"] > max(reached["er"], reached["finetune"]) > reached["majority"]


def test_methods_are_listed_with_their_options(cli):
    assert [entry["name"] for entry in cli("methods", "--json").json] == METHODS
    assert "new_data_weight" in cli("methods", "cnldd").out


@pytest.mark.slow
def test_standard_input_is_read_and_the_default_method_never_imports_pytorch(cli):
    def imports(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "driftsieve", *arguments]
        done = subprocess.run(command, input=orders(60).write_csv().encode(), capture_output=True, check=True)
        return {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}

    assert not {"numpy", "polars"} & imports("--help")
    for loaded in (imports("learn", "model", "-", "--target", "label"), imports("predict", "model", "-")):
        assert "polars" in loaded and "torch" not in loaded
    assert not {"numba", "sklearn", "torch"} & imports("status", "model")

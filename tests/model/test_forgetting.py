"""After `forget`, the model is the one that was given the same calls without those rows."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from support import METHODS, blobs, orders, pictures, quick, sentences, snapshot

from driftsieve import DriftsieveWarning, InputError, StreamClassifier
from driftsieve.history import history as histories
from driftsieve.model import intake, learning, update

SWAP = {"late": "fine", "fine": "late"}
PROBE = orders(60, 99).drop("order", "label")


def alike(first, second, x=PROBE):
    """The issue is exactness: no tolerance beyond the last digits."""
    return first.classes_.tolist() == second.classes_.tolist() and np.allclose(
        first.predict_proba(x), second.predict_proba(x), rtol=0, atol=1e-9
    )


def taught(days, method="sieve", rows=60, **parameters):
    """A model of these days, with a correction, a merger, an added class and a setting among them."""
    model = StreamClassifier(method, options=quick(method), batch_size=40, **parameters)
    for day, frame in days.items():
        frame = frame.with_columns(label=pl.when(pl.col("amount") < 150).then(pl.lit("tiny")).otherwise("label"))
        if len(frame):
            model.partial_fit(frame.drop("order", "label"), frame["label"], ids=frame["order"])
        if day == 2:
            fixes = pl.concat(own[:4] for own in list(days.values())[:3])
            fixes = fixes.filter(pl.col("order").str.contains("-[0-3]$"))
            model.correct(fixes.drop("order", "label"), fixes["label"].replace(SWAP), ids=fixes["order"])
            model.rename_class("tiny", "fine").add_class("lost").set_params(class_weight={"late": 2})
    return model


def days(rows=60):
    return {day: orders(rows, day) for day in range(4)}


@pytest.mark.parametrize(
    "method", [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("sieve", "er"))) for name in METHODS]
)
def test_every_method_forgets_exactly_and_later_changes_stay(method):
    gone = ["o0-7", "o2-1", "o2-30"]
    kept = {day: frame.filter(~pl.col("order").is_in(gone))[: 60 * (day != 1)] for day, frame in days().items()}
    model = taught(days(), method)
    twin = taught(kept, method)
    assert not alike(model, twin)
    assert alike(model.forget(ids=gone, inputs=2), twin)
    assert model.status()["reviewed_rows"] == twin.status()["reviewed_rows"] == 7


@pytest.mark.parametrize(
    ("selection", "is_gone"),
    [
        ({"where": {"city": "OSLO"}}, pl.col("city") == "Oslo"),
        (
            {"where": {"city": ["Oslo", "Lyon"], "member": True}},
            (pl.col("city") != "Zürich") & (pl.col("member") == "true"),
        ),
        ({"steps": [3, 4]}, pl.col("order").str.starts_with("o1-")),
        ({"steps": 8}, pl.col("order").str.contains("^o3-[45].$")),
        ({"files": "batch 1"}, pl.col("order").str.starts_with("o0-")),
    ],
)
def test_each_way_of_naming_rows_forgets_just_those(selection, is_gone, monkeypatch):
    monkeypatch.setattr(histories, "CHECKPOINT_ROWS", 100)
    model = pickle.loads(pickle.dumps(taught(days())))
    assert len(model.learner_.history.checkpoints) > 1
    assert alike(model.forget(**selection), taught({day: frame.filter(~is_gone) for day, frame in days().items()}))


def test_a_rename_stays_in_force_when_the_rows_before_it_are_forgotten():
    first, second = (orders(60, day).drop("order") for day in (0, 1))
    model = StreamClassifier().fit(first.drop("label"), first["label"]).rename_class("late", "delayed")
    model.partial_fit(second.drop("label"), second["label"]).forget(inputs=1)
    assert model.classes_.tolist() == ["delayed", "fine"] and model.status()["rows"] == 60


def test_a_row_that_a_later_file_repeated_is_learnt_from_that_one():
    frame = orders(100)
    x, y, ids = frame.drop("order", "label"), frame["label"], frame["order"]
    model = StreamClassifier().fit(x[:60], y[:60], ids=ids[:60]).partial_fit(x[40:], y[40:], ids=ids[40:])
    assert alike(model.forget(inputs=1), StreamClassifier().fit(x[40:], y[40:], ids=ids[40:]))


def test_votes_weights_and_late_labels_are_replayed():
    def run(with_bad_day):
        model = StreamClassifier()
        for day in (0, 1, 2) if with_bad_day else (0, 2):
            frame = orders(80, day)
            rows = pl.concat([frame, frame[:30]])
            sources = ["first"] * 80 + ["second"] * 30
            weights = np.arange(110) % 3
            model.partial_fit(
                rows.drop("order", "label"), rows["label"], ids=rows["order"], sources=sources, sample_weight=weights
            )
        late = orders(50, 3)
        model.decide(late.drop("order", "label"), ids=late["order"], track=True)
        return model.partial_fit(None, late["label"], ids=late["order"])

    assert alike(run(True).forget(inputs=2), run(False))


@pytest.mark.parametrize("kind", ["sparse", "vectors", "pixels", "texts", "types"])
def test_every_kind_of_input_is_replayed(kind, image_encoder, text_encoder):
    def day(seed):
        x, y = blobs(40, seed=seed)
        moments = pl.Series(np.datetime64("2024-01-01") + (x[:, 1] * 1e7).astype("timedelta64[ms]"))
        return {
            "sparse": lambda: (sparse.hstack([sparse.random(40, 2000, 0.01, random_state=seed), x]).tocsr(), y),
            "vectors": lambda: (pl.DataFrame({"vector": x.tolist()}), [(label, "b") for label in y.tolist()]),
            "pixels": lambda: pictures(20, seed),
            "texts": lambda: sentences(20, seed),
            "types": lambda: (
                pl.DataFrame({"code": pl.Series(y.astype(str)).cast(pl.Categorical), "flag": x[:, 0] > 1}).with_columns(
                    at=moments.dt.replace_time_zone("Asia/Tokyo"), took=moments - moments.min()
                ),
                y == 1,
            ),
        }[kind]()

    def run(seeds):
        model = StreamClassifier(encoder={"pixels": image_encoder, "texts": text_encoder}.get(kind), gate=False)
        for seed in seeds:
            model.partial_fit(*day(seed))
        return model

    assert alike(run([0, 1, 2]).forget(inputs=2), run([0, 2]), day(9)[0])


def test_rows_from_the_middle_of_a_long_file_leave_its_blocks_as_if_they_were_never_there(cli, monkeypatch):
    for module in (intake, learning, update):
        monkeypatch.setattr(module, "BACKLOG_BATCH_SIZE", 2000)
    x, y = blobs(6200)
    frame = pl.DataFrame(x.astype(float).round(3)).with_columns(label=y, shop=np.arange(6200) // 300)
    frame.write_csv("all.csv")
    frame.filter(pl.col("shop") != 9).write_csv("rest.csv")
    for name in ("all", "rest"):
        cli("learn", name, f"{name}.csv", "--target", "label", "--ignore", "shop", "--set", "random_features=8")
    assert "Forgot 300 rows" in cli("forget", "all", "--where", "shop=9").out
    assert alike(StreamClassifier.load("all"), StreamClassifier.load("rest"), frame[:50])


@pytest.fixture
def week(cli):
    for day in range(4):
        orders(100, day).with_columns(customer=pl.format("client{}x", pl.int_range(100) % 10 + 5 * day)).write_csv(
            f"day{day}.csv"
        )
        cli("learn", "model", f"day{day}.csv", "--target", "label", "--id", "order")


def test_forgetting_a_file_is_a_commit_that_keeps_an_open_sheet_valid(cli, week):
    cli("review", "model", "-n", 80, "-o", "sheet.csv")
    cli("forget", "model", "--file", Path("day1.csv").absolute())
    cli("learn", "twin", "day0.csv", "day2.csv", "day3.csv", "--target", "label", "--id", "order")
    probe = pl.read_csv("day3.csv")
    assert alike(StreamClassifier.load("model"), StreamClassifier.load("twin"), probe)
    listed = cli("history", "model", "--json").json
    assert [(own["name"], own["rows"], own["state"]) for own in listed[:2]] == [
        ("day0.csv", 100, "learnt"),
        ("day1.csv", 100, "forgotten"),
    ]
    assert {row["name"] for row in cli("history", "model", "-o", "-").rows} == {"day0.csv", "day2.csv", "day3.csv"}

    sheet = pl.read_csv("sheet.csv").with_columns(reviewed="given")
    sheet.write_csv("sheet.csv")
    gone = sheet["id"].str.starts_with("o1-").sum()
    outcome = cli("correct", "model", "sheet.csv")
    assert f"confirmed {80 - gone}" in outcome.out and f"{gone} rows could not" in outcome.err
    cli("rollback", "model", "--to", 5)
    assert cli("status", "model", "--json").json["rows"] == 400


def test_a_forgotten_file_returns_if_it_is_named_but_not_from_its_folder(cli):
    Path("days").mkdir()
    for day in range(3):
        orders(50, day).write_csv(f"days/{day}.csv")
    cli("learn", "model", "days", "--target", "label", "--id", "order")
    cli("forget", "model", "--file", "1.csv")
    assert "1.csv was forgotten, and is skipped" in cli("learn", "model", "days").err
    assert cli("learn", "model", "days/1.csv", "--json").json["rows"] == 150


@pytest.mark.parametrize("content", ["o1-3\no2-4\n", "order\r\no1-3\r\no2-4\r\n", "why;id\na;o1-3\nb;o2-4\n"])
def test_ids_come_from_a_list_or_a_table(cli, week, content):
    Path("ids.txt").write_text(content, newline="")
    assert "Forgot 2 rows" in cli("forget", "model", "--ids", "ids.txt").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Name what to forget"),
        ("--file day9.csv", 'no input "day9.csv". Did you mean'),
        ("--id nobody", "No row in the history"),
        ("--where custmer=client1x", "No row in the history"),
        ("--where customer=", "empty"),
        ("--where customer", "COL=VALUE"),
        ("--input 1 --input 2 --input 3 --input 4", "without a single row"),
        ("--id nobody --erase", "No row in the history"),
    ],
)
def test_a_selection_that_cannot_be_meant_changes_nothing(cli, week, flags, message):
    before = snapshot("model")
    assert message in cli("forget", "model", *flags.split(), expect=2).err
    assert snapshot("model") == before


def test_a_name_that_was_used_for_several_files_must_be_narrowed(cli):
    for day in range(2):
        orders(50, day).write_csv("today.csv")
        cli("learn", "model", "today.csv", "--target", "label", "--id", "order")
    assert "--input" in cli("forget", "model", "--file", "today.csv", expect=2).err


def test_rows_older_than_the_history_are_refused_until_a_rebuild_has_dropped_them(cli, week):
    orders(100, 4).with_columns(customer=pl.lit("client99x")).write_csv("day4.csv")
    cli("learn", "model", "day4.csv", "--history", 500, "--force")
    cli("learn", "model", "day4.csv", "--history", 100)
    before = snapshot("model")
    for flags in (
        "--file day0.csv",
        "--id o0-1",
        "--id o0-1 --id o4-1",
        "--where customer=client1x --erase",
        "--step 1",
    ):
        assert "rebuild" in cli("forget", "model", *flags.split(), expect=2).err, flags
    assert snapshot("model") == before


def test_the_history_keeps_the_latest_inputs_that_fit_and_they_can_be_forgotten():
    def run(seeds):
        model = StreamClassifier(history=300)
        for seed in seeds:
            x, y = blobs(100, seed=seed)
            model.partial_fit({"shop": [f"s{seed}"] * 100, "x": x.tolist()}, y)
        return model

    model = run(range(6))
    assert list(model.history()["input"]) == [4, 5, 6]
    with pytest.raises(InputError, match="older than the history"):
        model.forget(where={"shop": ["s1", "s4"]})
    probe = {"shop": ["s5"] * 9, "x": blobs(9)[0].tolist()}
    assert alike(model.forget(where={"shop": "s3"}), run([0, 1, 2, 4, 5]), probe)
    with pytest.warns(DriftsieveWarning, match="300 rows that the model had learnt are older"):
        assert model.rebuild().status()["rows"] == 200


def test_an_image_that_has_gone_stops_a_replay_unless_it_is_forgotten_too(cli, image_encoder):
    from PIL import Image

    for day in range(2):
        for number, (pixels, label) in enumerate(zip(*pictures(8, day), strict=True)):
            Path(f"day{day}/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(f"day{day}/{label}/{day}-{number}.png")
        cli("learn", "model", f"day{day}", "--encoder", image_encoder)
    Path("day0/red/0-0.png").unlink()
    assert "deleted or changed" in cli("forget", "model", "--file", "day1", expect=2).err
    assert "seen 7 rows" in cli("forget", "model", "--file", "day1", "--id", "red/0-0.png").out

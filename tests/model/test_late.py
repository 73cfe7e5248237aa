import datetime
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import orders, pictures, same, sentences

from driftsieve import DriftsieveWarning, InputError, StreamClassifier


def started(cli, *flags):
    orders(300).write_csv("first.csv")
    cli("learn", "model", "first.csv", "--target", "label", "--id", "order", *flags)


def test_labels_alone_give_the_model_that_whole_rows_give(cli):
    started(cli, "--time", "day")
    (rows := orders(200, seed=1)).drop("label").write_csv("today.csv")
    rows.write_csv("whole.csv")
    rows.select(id="order", label="label").write_csv("labels.csv")
    refusal = cli("learn", "model", "labels.csv", expect=2).err
    assert "predict --track" in refusal and "may be empty" not in refusal
    assert cli("predict", "model", "today.csv", "--track").out == cli("predict", "model", "today.csv").out
    assert cli("status", "model", "--json").json["tracked_rows"] == 200
    results = []
    for name in ("labels.csv", "whole.csv"):
        assert cli("learn", "model", name, "--json").json["learnt"] == 200
        results.append(cli("predict", "model", "first.csv").out)
        cli("rollback", "model")
    assert results[0] == results[1]


def test_unknown_expired_and_repeated_ids_are_counted(cli):
    started(cli, "--track-rows", 60)
    (rows := orders(100, seed=1)).drop("label").write_csv("today.csv")
    assert "Only the last 60" in cli("predict", "model", "today.csv", "--track").err
    unlabelled = rows.tail(1).with_columns(label=None)
    pl.concat([rows.head(99), unlabelled, orders(7, seed=2)]).select("order", "label").write_csv("labels.csv")
    keys = "learnt", "repeated", "unlabelled", "expired_ids", "unknown_ids"
    for expected in ([59, 0, 1, 40, 7], [0, 59, 1, 40, 7]):
        outcome = cli("learn", "model", "labels.csv", "--json")
        assert [outcome.json[key] for key in keys] == expected and "7 labels whose id is unknown" in outcome.err


def test_tracking_needs_ids_and_a_failed_call_tracks_nothing(cli):
    started(cli)
    orders(50, seed=1).drop("order").write_csv("nameless.csv")
    assert "--id COLUMN" in cli("predict", "model", "nameless.csv", "--track", expect=2).err
    cli("predict", "model", "first.csv", "--track", "-o", "no/such/folder.csv", expect=2)
    assert cli("status", "model", "--json").json["tracked_rows"] == 0


def test_rows_with_no_inputs_but_their_time_are_never_learnt(cli):
    started(cli, "--time", "day")
    blank = orders(40, seed=1).with_columns(amount=None, city=None, member=None)
    pl.concat([orders(10, seed=2), blank]).write_csv("rows.csv")
    outcome = cli("learn", "model", "rows.csv", "--json").json
    assert (outcome["learnt"], outcome["blank"], outcome["rows"]) == (10, 40, 310)
    assert cli("status", "model", "--json").json["gaps"] == dict.fromkeys(["amount", "city", "member"], 40)


def test_a_late_label_scores_the_prediction_of_its_day():
    old, *days = np.random.default_rng(1).normal(size=(5, 500, 2))
    model, ids = StreamClassifier().fit(days[0], days[0][:, 0] > 0), np.arange(500)
    decided = model.decide(old, ids=ids, track=True)
    for x in days[1:]:
        model.partial_fit(x, x[:, 0] < 0)
    assert model.score(old, old[:, 0] < 0) > 0.9
    then = np.mean(decided["prediction"] == (old[:, 0] < 0))
    for rows, expected in ((None, then), (old, then), (old * 2, model.score(old * 2, old[:, 0] < 0))):
        twin = pickle.loads(pickle.dumps(model)).partial_fit(rows, old[:, 0] < 0, ids=ids)
        assert then < 0.05 and twin.status()["history"][-1]["agreement"] == expected


def every_type(n, seed):
    rng = np.random.default_rng(seed)
    moments = pl.Series(np.datetime64("2024-03-30", "ms") + rng.integers(0, 2e8, n))
    frame = pl.DataFrame(
        {
            "number": rng.normal(size=n) * 10.0 ** rng.integers(-7, 18, n),
            "coded": rng.choice(["1.234", "17.5", "2", "3", "9", "12", "40.25", "pending"], n),
            "price": [f"{value} EUR" for value in rng.integers(1, 99, n)],
            "zoned": moments.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Oslo"),
            "clock": moments.dt.truncate("1s").dt.time(),
            "wait": [datetime.timedelta(seconds=int(value)) for value in rng.integers(0, 999, n)],
            "city": rng.choice([" Oslo", "007", "1.0", "NA"], n),
            "member": rng.random(n) < 0.5,
            "vector": rng.normal(size=(n, 3)),
        }
    )
    holed = frame.with_columns(pl.when(pl.Series(rng.random(n) < 0.9)).then(name) for name in frame.columns)
    return holed.with_columns(later=pl.Series(rng.integers(0, 9, n)) if seed else pl.lit(None))


@pytest.mark.filterwarnings("ignore::driftsieve.DriftsieveWarning")
@pytest.mark.parametrize("kind", ["table", "texts"])
def test_a_tracked_row_comes_back_as_it_was(kind, request):
    if kind == "table":
        options, (first, later) = {"column_types": {"coded": "number-codes"}}, (every_type(120, n) for n in (0, 1))
    else:
        options, (first, later) = (
            {"encoder": request.getfixturevalue("text_encoder")},
            (sentences(120, n)[0] for n in (0, 1)),
        )
    y, ids = np.arange(120) % 2, [f"={number}" for number in range(120)]
    late, whole = (StreamClassifier(**options).fit(first, y) for _ in range(2))
    late.decide(later, ids=ids, track=True)
    late.partial_fit(None, y, ids=ids)
    whole.partial_fit(later, y, ids=ids)
    assert same(late.learner_.ledger.entries.key, whole.learner_.ledger.entries.key)
    assert same(late.predict_proba(later), whole.predict_proba(later))


def test_images_are_tracked_by_their_paths_and_pixels_are_refused(image_encoder, tmp_path):
    from PIL import Image

    pixels, labels = pictures(20)
    paths = [str(tmp_path / f"{number}.png") for number in range(20)]
    for path, picture in zip(paths, pixels, strict=True):
        Image.fromarray(picture).save(path)
    model = StreamClassifier(encoder=image_encoder).fit(paths[:10], labels[:10])
    model.decide(paths[10:], ids=range(10), track=True)
    assert model.partial_fit(None, labels[10:], ids=range(10)).status()["rows"] == 20
    with pytest.raises(InputError, match="cannot be tracked"):
        model.decide(pixels, ids=range(20), track=True)


def test_tracked_rows_pass_between_python_and_the_command_line_and_fit_forgets_them(cli):
    started(cli)
    (first := orders(30, seed=1)).write_csv("today.csv")
    cli("predict", "model", "today.csv", "--track")
    model, second = StreamClassifier.load("model"), orders(20, seed=2)
    model.decide(second, track=True)
    model.partial_fit(None, first["label"], ids=first["order"]).save("model")
    Path("labels.csv").write_text(second.select("order", "label").write_csv())
    assert cli("learn", "model", "labels.csv", "--json").json["rows"] == 350
    with pytest.warns(DriftsieveWarning, match="1 label whose id is unknown"):
        model.partial_fit(None, ["late"], ids=["stranger"])
    with pytest.raises(InputError, match="predict --track"):
        model.fit(first.drop("order", "label"), first["label"]).partial_fit(None, second["label"], ids=second["order"])

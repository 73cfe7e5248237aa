from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import same

from driftsieve import StreamClassifier
from driftsieve.data import reading


def hours(n=900):
    """A row an hour. From row 600 on, `x` is a hundred times as large."""
    rng = np.random.default_rng(0)
    x, at = rng.normal(5, 1, n), np.datetime64("2024-03-01T00:00:00") + 3600 * np.arange(n)
    labels = (x > 5) ^ (rng.random(n) < 0.05)
    return pl.DataFrame({"at": at.astype(str), "x": np.where(np.arange(n) < 600, x, 100 * x), "label": labels})


@pytest.mark.parametrize("ignored", [(), ("--ignore", "at")])
def test_a_shuffled_file_is_learnt_as_the_ordered_one_and_its_events_are_dated(cli, monkeypatch, ignored):
    monkeypatch.setattr(reading, "CHUNK_CELLS", 600)
    hours().write_csv("ordered.csv")
    (shuffled := hours().sample(fraction=1, shuffle=True, seed=0)).write_csv("shuffled.csv")
    for name in ("ordered", "shuffled"):
        told = cli("learn", name, f"{name}.csv", "--target", "label", "--time", "at", "--batch-size", 100, *ignored)
    assert cli("predict", "ordered", "ordered.csv").out == cli("predict", "shuffled", "ordered.csv").out
    assert "Step 7 (2024-03-26): the inputs moved (x)" in told.err
    history = cli("status", "shuffled", "--json").json["history"]
    assert (history[0]["from_time"], history[-1]["to_time"]) == ("2024-03-01", "2024-04-07T11:00:00")
    suspects = StreamClassifier.load("shuffled").suspects()
    assert suspects and all(f"x={shuffled['x'][suspect['id']]}" in suspect["preview"] for suspect in suspects)


def test_the_estimator_orders_by_instants_in_any_zone_and_by_numbers():
    frame, order = hours(300), np.random.default_rng(0).permutation(300)
    instants, is_east = frame["at"].str.to_datetime(), pl.Series(np.arange(300) % 2 == 0)
    zoned = instants.dt.offset_by("5h").dt.strftime("%FT%T+05:00").zip_with(is_east, instants.dt.strftime("%FT%TZ"))
    for times in (zoned, pl.Series(np.arange(300) * 7)):
        x, y = frame.select("x", at=times), frame["label"]
        first, second = (StreamClassifier(time="at", batch_size=100).fit(x[r], y[r]) for r in (slice(None), order))
        assert same(first.learner_.ledger.entries.given, second.learner_.ledger.entries.given)
        assert first.learner_.ledger.entries.given.tolist() == (y != y[0]).cast(int).to_list()


def test_the_files_of_a_folder_go_by_their_times(cli):
    Path("days").mkdir()
    for name, part in zip("cab", hours(300).iter_slices(100), strict=True):
        part.write_csv(f"days/{name}.csv")
    cli("learn", "model", "days", "--target", "label", "--time", "at")
    assert (np.diff(StreamClassifier.load("model").learner_.monitor.timeline.spans[:, 1]) == 360_000).all()


def test_a_time_column_that_is_absent_or_holds_words_is_refused(cli):
    hours(100).with_columns(word=pl.lit("soon")).write_csv("rows.csv")
    for name, problem in (("when", 'no time column "when"'), ("word", "neither dates nor numbers")):
        assert problem in cli("learn", "model", "rows.csv", "--target", "label", "--time", name, expect=2).err


def test_commits_show_their_time_and_files_and_how_many_are_kept_is_a_setting(cli):
    for number, part in enumerate(hours(340).iter_slices(20)):
        part.write_csv(f"{number}.csv")
    for number in range(15):
        cli("learn", "model", f"{number}.csv", "--target", "label", "--set", "random_features=8")
    assert cli("status", "model", "--json").json["commits"] == list(range(1, 16))
    cli("learn", "model", "15.csv", "16.csv", "--keep-commits", 3)
    log = cli("status", "model", "--json").json["commit_log"]
    assert [commit["files"] for commit in log] == [["13.csv"], ["14.csv"], ["15.csv", "16.csv"]]
    assert log[0]["time"] < log[1]["time"] and "15.csv, 16.csv" in cli("status", "model", "--all").out


def test_evaluate_with_a_delay_learns_a_change_so_many_batches_later(cli):
    x = np.random.default_rng(0).normal(size=1000)
    frame = pl.DataFrame({"x": x, "label": np.where(np.arange(1000) < 500, x > 0, x < 0), "at": np.arange(1000)})
    frame.reverse().write_csv("rows.csv")
    flags = "evaluate", "rows.csv", "--target", "label", "--time", "at", "--ignore", "at", "--json", "--delay"
    (prompt, _), (late, majority) = (cli(*flags, delay).lines for delay in (0, 3))
    assert (prompt["rows"], late["rows"], majority["rows"]) == (900, 600, 600)
    assert late["accuracy"] < 2.1 / 6 and prompt["accuracy"] > 0.6  # the four batches from the change on are wrong
    assert "a delay of 9" in cli(*flags, 9, expect=2).err

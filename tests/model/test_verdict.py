"""`status` says whether the model is fine, and the command that it names mends what is not."""

import shlex

import numpy as np
import polars as pl
import pytest
from support import blobs, flip


def learn(cli, seed, labels=lambda y: y, *flags):
    x, y = blobs(400, seed=seed)
    pl.DataFrame(x).with_columns(label=labels(y)).write_csv(f"day{seed}.csv")
    cli("learn", "my model", f"day{seed}.csv", "--target", "label", *flags)
    return cli("status", "my model", "--json").json["verdict"]


def follow(cli, verdict):
    return cli(*shlex.split(verdict["next"])[1:])


def test_a_model_is_untested_and_then_fine(cli):
    assert [(own["level"], own["next"]) for own in (learn(cli, 0), learn(cli, 1))] == [("watch", None), ("ok", None)]
    assert cli("status", "my model").out.startswith("OK: The model is fine")


def test_a_held_file_is_named_until_the_feed_is_mended(cli):
    for seed in range(3):
        learn(cli, seed)
    verdict = learn(cli, 3, lambda y: (y + 1) % 3)
    assert verdict["level"] == "act" and "day3.csv" in verdict["message"] and "held" in follow(cli, verdict).out
    assert learn(cli, 4)["level"] == "ok"


@pytest.mark.parametrize("later_days", [0, 1])
def test_a_bad_day_that_was_learnt_is_named_and_its_command_forgets_it(cli, later_days):
    for seed in range(3):
        learn(cli, seed)
    verdict = learn(cli, 3, np.random.default_rng(0).permutation, "--force")
    for seed in range(later_days):
        verdict = learn(cli, 4 + seed)
    assert verdict["level"] == "act" and "day3.csv" in verdict["message"]
    assert "day3.csv" in follow(cli, verdict).out
    assert cli("status", "my model", "--json").json["verdict"]["level"] == "ok"


def test_noisy_labels_ask_for_a_review(cli):
    verdict = [learn(cli, seed, lambda y, seed=seed: flip(y, 0.25, seed=seed)) for seed in range(3)][-1]
    assert verdict["level"] == "watch" and "Drew" in follow(cli, verdict).err


def test_a_passing_spell_of_bad_labels_within_a_file_is_forgotten_by_its_step(cli):
    x, y = blobs(3600)
    y[3000:3300] = flip(y[3000:3300], 0.3)
    pl.DataFrame(x).with_columns(label=y).write_csv("all.csv")
    cli("learn", "model", "all.csv", "--target", "label", "--batch-size", 300, "--set", "random_features=16")
    verdict = cli("status", "model", "--json").json["verdict"]
    assert verdict["next"] == "driftsieve forget model --step 11" and "Forgot 300 rows" in follow(cli, verdict).out
    assert cli("status", "model", "--json").json["drift_events"] == []

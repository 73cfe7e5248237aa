"""The baseline `lightgbm`."""

import sys

import numpy as np
import polars as pl
import pytest
from support import orders

from driftsieve.bench.boosted import as_matrix
from driftsieve.data.frames import as_table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.table import TableEncoder

FLAGS = "evaluate", "rows.csv", "--target", "label", "--method", "lightgbm", "--json"


def test_a_date_gives_its_hour_month_and_weekday_and_a_category_its_number():
    when, encoder = ["1970-01-01 05:00", "1970-03-03 23:30", None], TableEncoder()
    table = as_table({"size": [1.5, None, 3.0], "when": when, "city": ["Oslo", "Lyon", "oslo"]})
    encoder.infer(table, {}, MediaChoices())
    x, categories = as_matrix(encoder, encoder.parse(table))
    expected = [[1.5, 5 * 3600, 5, 0, 0, 1], [np.nan, 61 * 86400 + 84600, 23, 2, 61 % 7, 0], [3, *[np.nan] * 4, 1]]
    assert np.array_equal(x, expected, equal_nan=True) and categories == [5]


def test_it_learns_a_rule_of_mixed_columns_beside_the_other_methods(cli):
    orders(1500).drop("order").write_csv("rows.csv")
    runs = cli(*FLAGS, "--method", "sieve,lightgbm", "--batch-size", 500, "--noise", "sym:0.1").lines
    assert [(run["method"], run["rows"]) for run in runs] == [("sieve", 1000), ("lightgbm", 1000), ("majority", 1000)]
    assert runs[1]["accuracy"] > 0.9 > 0.6 > runs[2]["accuracy"]


@pytest.mark.parametrize(("delay", "rows"), [(0, 600), (1, 300)])
def test_it_never_sees_the_labels_of_the_batch_that_it_predicts(cli, delay, rows):
    batch = np.arange(900) // 300
    pl.DataFrame({"at": batch + 0.5, "label": batch}).write_csv("rows.csv")
    run = cli(*FLAGS, "--batch-size", 300, "--delay", delay).lines[0]
    assert (run["rows"], run["accuracy"]) == (rows, 0)


def test_it_takes_a_tiny_file_with_empty_labels_and_a_single_class(cli):
    pl.DataFrame({"size": np.arange(20.0), "label": ["a", None] * 10}).write_csv("rows.csv")
    assert cli(*FLAGS).lines[0]["accuracy"] == 1


def test_without_lightgbm_the_extra_is_named(cli, monkeypatch):
    orders(100).drop("order").write_csv("rows.csv")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "peers" in cli(*FLAGS, expect=2).err

import numpy as np
import polars as pl
import pytest

from driftsieve import DriftsieveWarning, StreamClassifier
from driftsieve.model import intake, learning, update
from driftsieve.model.grouping import mixing_times


def in_a_row(n_classes=5, each=600):
    """Neighbouring classes overlap a little, so a model that has lost one gives its place to the next."""
    y = np.repeat(np.arange(n_classes), each)
    return (y[:, None] + np.random.default_rng(0).normal(0, 0.3, (len(y), 2))).round(3), y


def test_classes_are_spread_evenly_and_keep_their_own_order():
    with pytest.warns(DriftsieveWarning, match="rows.csv is sorted by class"):
        times = mixing_times(["a", "a", None, "a", "a", "b", "b"], "rows.csv")
    assert np.array_equal(times, [1 / 8, 3 / 8, np.nan, 5 / 8, 7 / 8, 1 / 4, 3 / 4], equal_nan=True)


@pytest.mark.parametrize("labels", ["aabba", "aaaa", "abc", ""], ids=["returns", "one class", "one row each", "empty"])
def test_other_orders_are_left_alone(labels):
    assert mixing_times(list(labels), "rows.csv") is None


def test_sorted_rows_do_as_well_as_shuffled_ones_and_raise_no_event():
    (x, y), shuffled = in_a_row(), np.random.default_rng(0).permutation(3000)
    with pytest.warns(DriftsieveWarning, match="sorted by class"):
        model = StreamClassifier(batch_size=300).fit(x, y)
    assert model.score(x, y) > StreamClassifier(batch_size=300).fit(x[shuffled], y[shuffled]).score(x, y) - 0.01
    assert not model.drift_events_


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_a_file_of_several_blocks_is_mixed_across_them_as_it_is_in_python(cli, monkeypatch, form):
    for module in (intake, learning, update):
        monkeypatch.setattr(module, "BACKLOG_BATCH_SIZE", 2000)
    x, y = in_a_row(3, 1500)
    frame = pl.DataFrame(x)
    getattr(frame.with_columns(label=pl.Series(y).scatter([7, 3000], None), id=np.arange(4500)), f"write_{form}")(
        "rows"
    )
    learnt = cli("learn", "model", "rows", "--target", "label", "--id", "id", "--json")
    assert learnt.err.count("sorted by class") == 1 and (learnt.json["learnt"], learnt.json["unlabelled"]) == (4498, 2)
    ledger = StreamClassifier.load("model").learner_.ledger
    assert np.bincount(ledger.entries.given[:900]) == pytest.approx([300] * 3, abs=2)
    audit = cli("audit", "model", "rows").rows
    assert "memorised" not in audit[0] and all(int(row["given"]) == int(row["id"]) // 1500 for row in audit)


def test_a_time_column_keeps_the_order(cli):
    x, y = in_a_row(2, 300)
    pl.DataFrame(x).with_columns(label=y, at=np.arange(600)).write_csv("rows.csv")
    assert (
        "sorted" not in cli("learn", "model", "rows.csv", "--target", "label", "--time", "at", "--batch-size", 100).err
    )
    assert StreamClassifier.load("model").learner_.ledger.entries.given.tolist() == y.tolist()

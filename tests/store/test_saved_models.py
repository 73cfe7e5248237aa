import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from store.continued import OPTIONS, going_on
from store.saved_models import rows_for, unpacked
from store.worked import filled, orders
from support import METHODS

from driftsieve import StreamClassifier
from driftsieve.store.migrations import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_models_of_every_format_open_predict_the_same_and_go_on_learning(version, tmp_path):
    unpacked(version, tmp_path)
    names = [path.stem for path in tmp_path.glob("*.npy")]
    assert len(names) >= 24 and (version < FORMAT or set(METHODS) <= set(names))
    for name in names:
        model, (x, y) = StreamClassifier.load(tmp_path / name), rows_for(name, 2)
        assert model.predict_proba(x) == pytest.approx(np.load(tmp_path / f"{name}.npy"), abs=1e-4), name
        assert (model.audit(*rows_for(name, 1))["score"] == 0).sum() >= 3, name  # the reviewed rows
        model.partial_fit(x, y).save(tmp_path / name)
        assert StreamClassifier.load(tmp_path / name).status()["rows"] == 3 * len(y), name


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("method", OPTIONS)
def test_a_released_model_goes_on_learning_as_well_as_it_did(method, version, tmp_path):
    unpacked(version, tmp_path, "continued")
    before = np.array(json.loads((tmp_path / f"{method}.json").read_text()))
    after = np.array(going_on(StreamClassifier.load(tmp_path / method)))
    assert after[0] >= before[0] - 0.03 and after.mean() >= before.mean() - 0.02
    assert going_on(StreamClassifier(method, options=OPTIONS[method]))[0] < before[0] - 0.1  # the past does count


def test_a_folder_of_format_2_keeps_its_sheets_tracked_rows_and_known_files(cli, tmp_path):
    unpacked(2, tmp_path, "worked")
    before, after = json.loads(Path("status.json").read_text()), cli("status", "model", "--json").json
    same = ("rows", "classes", "class_counts", "reviewed_rows", "tracked_rows", "agreement", "pr_auc", "columns")
    assert {key: after[key] for key in same} == {key: before[key] for key in same}
    assert [own["labels"] for own in after["sources"]] == [own["labels"] for own in before["sources"]]
    predicted = pl.read_csv(io.StringIO(cli("predict", "model", "day3.csv", "--proba").out))
    assert predicted[:, 2:].to_numpy() == pytest.approx(pl.read_csv("predicted.csv")[:, 2:].to_numpy(), abs=1e-5)
    assert {row["id"] for row in cli("audit", "model").rows} == set(pl.read_csv("suspects.csv")["id"])
    assert cli("history", "model", "--json").json == []
    assert "no rows to rebuild" in cli("rebuild", "model", expect=2).err
    assert "already learnt" in cli("learn", "model", "day2.csv").err

    assert "60 had been corrected before" in cli("correct", "model", "first.csv").out
    sheet = filled("second.csv")
    sheet.write_csv("second.csv")
    wrong = (sheet["given"].replace("middle", "mid") != sheet["reviewed"]).sum()
    assert wrong > 1 and f"Replaced {wrong} labels, confirmed {40 - wrong}" in cli("correct", "model", "second.csv").out
    drawn = cli("review", "model", "-n", 800).rows
    assert len({row["id"] for row in drawn} | set(sheet["id"])) == 840 and all(row["city"] for row in drawn)

    expected = cli("predict", "model", "day3.csv", "--proba").out
    orders(3).select("order", "day", "clerk", "label").write_csv("late.csv")
    assert cli("learn", "model", "late.csv", "--json").json["rows"] == 1200
    assert "900 rows that it had learnt were too old" in cli("rebuild", "model", "-o", "new").out
    assert "rebuild" in cli("forget", "model", "--id", "o17", expect=2).err
    cli("forget", "model", "--file", "late.csv")
    assert cli("predict", "model", "day3.csv", "--proba").out == expected

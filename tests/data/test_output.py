import json
import os
import shutil
from pathlib import Path

import onnx
import polars as pl
import pytest
from support import orders

from driftsieve import InputError, StreamClassifier
from driftsieve.data.output import PREDICTIONS, ROWS, Output

COMMANDS = {
    "predictions": ("predict", "model", "day.csv"),
    "audit": ("audit", "model", "day.csv"),
    "sheet": ("review", "model", "-n", "3"),
    "report": ("report", "model"),
    "export": ("export", "model", "--with-rows"),
}
READERS = {
    ".csv": pl.read_csv,
    ".tsv": lambda path: pl.read_csv(path, separator="\t"),
    ".parquet": pl.read_parquet,
    ".json": pl.read_json,
    ".jsonl": pl.read_ndjson,
}


@pytest.fixture
def run(cli):
    orders(120).write_csv("day.csv")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "order")
    return lambda name, *more, expect=0: cli(*COMMANDS[name], *more, expect=expect)


@pytest.mark.slow
def test_an_output_replaces_only_an_earlier_one_of_its_kind(run):
    for name in COMMANDS:
        run(name, "-o", name)
    shutil.copy("day.csv", "data")
    for name in COMMANDS:
        for existing in [*COMMANDS, "data"]:
            before = Path(existing).read_bytes()
            if name == existing != "sheet":
                run(name, "-o", existing)
            else:
                assert "--overwrite" in run(name, "-o", existing, expect=2).err
                assert Path(existing).read_bytes() == before
        shutil.copy("day.csv", "spare")
        run(name, "-o", "spare", "--overwrite")
        assert Path("spare").read_bytes() != Path("day.csv").read_bytes()


@pytest.mark.parametrize(
    "edit",
    [
        {"reviewed": pl.lit("late")},
        {"note": pl.lit("ask Ann")},
        {"given": pl.col("given").replace({"late": "fine", "fine": "late"})},
    ],
)
def test_an_edited_audit_is_not_replaced(run, edit):
    run("audit", "-o", "audit.csv")
    pl.read_csv("audit.csv").with_columns(**edit).write_csv("audit.csv", separator=";")
    assert "not an unedited audit" in run("audit", "-o", "audit.csv", expect=2).err


def test_an_input_is_not_replaced_even_if_it_is_of_the_same_kind(tmp_path):
    (tmp_path / "days").mkdir()
    path = tmp_path / "days" / "a.csv"
    path.write_text("id,prediction,confidence\n1,a,0.5\n")
    (tmp_path / "link").symlink_to(path)
    for source in (path, path.parent, tmp_path / "link"):
        with pytest.raises(InputError, match="is the input"):
            Output.checked(path, PREDICTIONS, [source])
    assert Output.checked(path, PREDICTIONS, [path], overwrite=True).path == path


@pytest.mark.parametrize("place", ["model/out", "model/commit-000001/state.json", "link/out"])
def test_nothing_is_written_in_a_models_folder(run, place):
    Path("link").symlink_to("model")
    for name in COMMANDS:
        assert "inside the model's folder" in run(name, "-o", place, "--overwrite", expect=2).err


@pytest.mark.parametrize("name", ["predictions", "audit"])
def test_a_table_has_the_format_of_its_suffix(run, name):
    for suffix, read in READERS.items():
        run(name, "-o", "out" + suffix)
        run(name, "-o", "out" + suffix)
        assert read("out" + suffix).equals(pl.read_csv("out.csv"))


@pytest.mark.parametrize(
    ("name", "path"),
    [("predictions", "x.xlsx"), ("audit", "x.csv.gz"), ("sheet", "x.html"), ("report", "x.pdf"), ("export", "x.json")],
)
def test_a_format_that_cannot_be_written_is_refused(run, name, path):
    assert "End its name in" in run(name, "-o", path, expect=2).err
    assert not Path(path).exists()


def test_a_new_file_that_shows_the_models_rows_is_as_private_as_the_model(run, cli):
    def modes(suffix):
        cli("history", "model", "-o", f"rows{suffix}")
        for name in ("sheet", "report", "export"):
            run(name, "-o", name + suffix)
        return {Path(name + suffix).stat().st_mode & 0o777 for name in ("rows", "sheet", "report", "export")}

    Path("ordinary").touch()
    usual = Path("ordinary").stat().st_mode & 0o777
    assert modes("1") == {0o600}
    Path("report1").chmod(0o644)
    run("report", "-o", "report1")
    assert Path("report1").stat().st_mode & 0o777 == 0o644
    Path("model").chmod(0o750)
    assert modes("2") == {0o640 & usual}


def test_a_file_from_python_that_shows_the_models_rows_is_for_its_owner_alone(run):
    model = StreamClassifier.load("model")
    umask = os.umask(0o022)
    try:
        model.report("page.html")
        model.export("rows.onnx", with_rows=True)
    finally:
        os.umask(umask)
    modes = [Path(name).stat().st_mode & 0o777 for name in ("page.html", "rows.onnx")]
    assert modes == [0o600, 0o600]


def test_a_dash_is_standard_output(run):
    assert run("predictions", "-o", "-").out == run("predictions").out
    assert run("report", "-o", "-").out.strip().endswith("</html>")
    assert not Path("-").exists()


def test_python_follows_the_same_rule(tmp_path, capsysbinary):
    model = StreamClassifier().fit([{"kg": 4}, {"kg": 30}], ["cat", "dog"])
    notes = tmp_path / "notes"
    notes.write_text("mine")
    for write in (model.report, model.export):
        with pytest.raises(InputError, match="overwrite=True"):
            write(notes)
    model.export(notes, with_rows=True, overwrite=True)
    model.export("-", with_rows=True)
    assert onnx.load_from_string(capsysbinary.readouterr().out) == onnx.load(notes, "protobuf")


def test_mixed_and_missing_cells_are_written_in_typed_formats(tmp_path):
    rows = [(1, None, float("nan")), ("a", None, 0.5)]
    for name in ("a.json", "a.parquet"):
        Output.checked(tmp_path / name, ROWS).write_table(["id", "label", "p"], rows)
    assert json.loads((tmp_path / "a.json").read_text())[0] == {"id": 1, "label": None, "p": None}
    assert pl.read_parquet(tmp_path / "a.parquet")["id"].to_list() == ["1", "a"]

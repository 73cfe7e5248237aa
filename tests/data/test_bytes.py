"""Encodings on the way in, and what is safe on the way out."""

import csv
import gzip
import os
import stat
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import pytest

from driftsieve import InputError
from driftsieve.bench.sweep import tables
from driftsieve.data.files import Source


def write(labels, encoding="utf-8", plain_rows=0):
    rows = "".join(f"{n % 2},{labels[n % 2]}\n" for n in range(20))
    Path("day.csv").write_bytes(("a,label\n" + "2,x\n" * plain_rows + rows).encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_unicode_is_read_quietly_and_windows_1252_aloud(tmp_path, monkeypatch, recwarn, encoding, plain_rows):
    monkeypatch.chdir(tmp_path)
    write(["café", "5 €"], encoding, plain_rows)
    assert Source(Path("day.csv"), "day").whole().labels("label")[-2:] == ["café", "5 €"]
    assert ["Windows-1252" in str(warning.message) for warning in recwarn] == [True] * (encoding == "cp1252")


@pytest.mark.parametrize(("encoding", "labels"), [("cp1250", ["błąd", "żaden"]), ("shift_jis", ["はい", "いいえ"])])
def test_another_encoding_is_never_misread_silently_and_the_flag_reads_it(cli, encoding, labels):
    write(labels, encoding)
    assert "warning: day.csv" not in cli("learn", "model", "day.csv", "--target", "label", "--encoding", encoding).err
    assert [row["prediction"] for row in cli("predict", "model", "day.csv", "--encoding", encoding).rows[:2]] == labels
    assert "not in utf-8" in cli("predict", "model", "day.csv", "--encoding", "utf-8", expect=2).err
    assert "no encoding" in cli("predict", "model", "day.csv", "--encoding", "klingon", expect=2).err
    with pytest.raises((InputError, Warning), match="--encoding"), warnings.catch_warnings(action="error"):
        Source(Path("day.csv"), "day").whole()


@pytest.mark.slow
def test_output_is_utf_8_in_any_locale(cli):
    write(["café", "błąd"])
    cli("learn", "model", "day.csv", "--target", "label")
    command = [sys.executable, "-m", "driftsieve", "predict", "model", "day.csv"]
    assert "1,błąd,".encode() in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


def test_a_carriage_return_splits_no_row_and_an_escape_reaches_only_a_file(cli):
    Path("day.csv").write_text("id,a,label\n1,1,\x1b[31mred\n2,2,\x9bblue\n", "utf-8")
    cli("learn", "model", "day.csv", "--target", "label", "--id", "id")
    Path("ask.csv").write_bytes(b'id,a\n"k\r=2+2",1\n')
    cli("predict", "model", "ask.csv", "-o", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert [row[:2] for row in csv.reader(file)][1:] == [["k\r=2+2", "\x1b[31mred"]]
    for command in ("predict model day.csv --proba", "audit model day.csv", "status model", "status model --json"):
        assert not {"\x1b", "\x9b"} & set("".join(cli(*command.split())))


@pytest.mark.parametrize("command", ["predict model day.csv", "report model", "export model --with-rows"])
def test_an_output_file_keeps_its_permissions_and_its_links(cli, command):
    write(["a", "b"])
    cli("learn", "model", "day.csv", "--target", "label")
    Path("real").touch(), Path("real").chmod(0o640), Path("link").symlink_to("real")
    cli(*command.split(), "-o", "link")
    assert stat.S_IMODE(os.stat("real").st_mode) == 0o640 and os.stat("real").st_size and Path("link").is_symlink()


def test_tables_escape_their_markup():
    table = tables.Table("# 5% <b>", ["a|b", "top_1"], [["[x]`y`", "*1*\n2 [a](b)"]])
    assert tables.markdown(table).splitlines() == [
        r"\# 5% \<b\>",
        "",
        r"| a\|b | top_1 |",
        "| --- | --- |",
        r"| `` [x]`y` `` | \*1\* 2 [a\](b) |",
    ]
    for escaped in (r"\# 5\% \textless{}b\textgreater{}", r"a\textbar{}b & top\_1", "{}[x]`y` & {}*1* 2"):
        assert escaped in tables.latex(table)


@pytest.mark.parametrize(("start", "filling"), [(b"a,label\n", b"x"), (b"a,label\n", b"1,"), (b'a,label\n"', b"x\n")])
@pytest.mark.slow
def test_a_huge_line_in_a_small_gzip_is_refused_before_it_is_held(tmp_path, start, filling):
    (tmp_path / "bomb").write_bytes(gzip.compress(start) + gzip.compress(filling * 2**22) * 25)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="longer than"):
            Source(tmp_path / "bomb", "bomb").whole()
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("scenario", "name"), [("pacs", "pacs.zip"), ("seq-cifar10", "images.tar.gz")])
def test_a_web_page_saved_in_place_of_a_data_set_is_one_message(cli, scenario, name):
    Path("sets").mkdir()
    Path("sets", name).write_text("<html>Sign in to download</html>")
    for part in ("train", "test"):
        Path("sets", f"{part}.csv.gz").write_bytes(gzip.compress(b"path,clean_label\na.png,cat\n"))
    message = cli("bench", scenario, "--data", "sets", expect=2).err
    assert name in message and "Download it again" in message and message.count("\n") == 1

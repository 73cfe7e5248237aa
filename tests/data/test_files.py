import gzip
import unicodedata
from pathlib import Path

import pytest
from support import orders

FRAME = orders(80)
CSV = FRAME.write_csv()
SPELLINGS = {
    "tsv": lambda: FRAME.write_csv(separator="\t").encode(),
    "gzip": lambda: gzip.compress(CSV.encode()),
    "json lines": lambda: FRAME.write_ndjson().encode(),
    "json array": lambda: FRAME.write_json().encode(),
    "decimal commas": lambda: FRAME.write_csv(separator=";").replace(".", ",").encode(),
    "byte-order mark": lambda: CSV.encode("utf-8-sig"),
    "utf-16": lambda: CSV.encode("utf-16"),
    "windows-1252": lambda: CSV.encode("cp1252"),
    "crlf": lambda: CSV.replace("\n", "\r\n").encode(),
    "cr": lambda: CSV.replace("\n", "\r").encode(),
    "title": lambda: f"Orders, March\n\n{CSV}".encode(),
    "blank rows": lambda: CSV.replace("\no0-7,", "\n\n,,,,,\no0-7,").encode(),
    "spaces": lambda: CSV.replace(",", " , ").encode(),
    "header case": lambda: (CSV[:40].split("\n")[0].upper() + CSV[CSV.index("\n") :]).encode(),
    "reordered": lambda: FRAME[FRAME.columns[::-1]].write_csv().encode(),
    "decomposed accents": lambda: unicodedata.normalize("NFD", CSV[:2000]).encode() + CSV[2000:].encode(),
    "yes and no": lambda: CSV.replace("true", "Yes").replace("false", "No").encode(),
    "trailing delimiter": lambda: CSV.replace("\n", ",\n").encode(),
}


def predictions(cli, name):
    cli("learn", f"{name}.model", name, "--target", "label", "--id", "order")
    return cli("predict", f"{name}.model", name, "--proba").out


@pytest.mark.parametrize("form", [*SPELLINGS, "parquet", "xlsx"])
def test_each_way_of_saving_a_table_gives_the_same_result(cli, form):
    Path("clean").write_text(CSV, "utf-8")
    if form in SPELLINGS:
        Path("other").write_bytes(SPELLINGS[form]())
    else:
        with Path("other").open("wb") as file:
            (FRAME.write_parquet if form == "parquet" else FRAME.write_excel)(file)
    assert predictions(cli, "other") == predictions(cli, "clean")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,label\n", "no labelled rows"),
        (b"a,label,label\n1,y,x\n", 'two columns named "label"'),
        (b"a,b,label\n1,2,x\n1,2,3,x\n4,5,y\n", "line 3: there are 4 cells"),
        (b'a,label\n1,x\n2,"y\n3,x\n', "line 3: a quote"),
        (b"a;label\n1,234;x\n2,345;y\n", "--decimal"),
        (b"day,label\n01/02/2024,x\n03/02/2024,y\n", "day-first or month-first"),
        (b'{"a": 1, "label": "x"}\n{"a": \n', "line 2: this is not JSON"),
        (b'// rows\n{"a": 1, "label": "x"}\n', "line 1: this is not JSON"),
        (b"\x00\x01\x02binary", "not text"),
        (gzip.compress(CSV.encode())[:200], "cannot be read"),
        (b"PAR1 broken", "cannot be read"),
        (b"label\nx\ny\n", "no column to learn from"),
    ],
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_cause(cli, content, message):
    Path("bad").write_bytes(content)
    assert message in cli("learn", "model", "bad", "--target", "label", expect=2).err.splitlines()[-1]
    assert not Path("model").exists()


def test_options_settle_what_a_file_leaves_open(cli):
    Path("day").write_text("a;day;label\n1,234;01/02/2024;x\n2,345;03/02/2024;y\n")
    shown = cli("learn", "model", "day", "--target", "label", "--decimal", ",", "--type", "day=date-dmy").err
    assert shown.split() == ["column", "type", "a", "number", "day", "date"]
    assert len(cli("predict", "model", "day").rows) == 2


def test_bare_quotes_in_a_tab_separated_file_are_text(cli):
    Path("day").write_text('size\tlabel\n"big" one\tx\nsmall\ty\n')
    cli("learn", "model", "day", "--target", "label")
    assert cli("status", "model", "--json").json["rows"] == 2

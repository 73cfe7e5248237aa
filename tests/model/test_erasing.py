"""After `forget --erase`, no byte of the rows is left."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import polars as pl
import pytest
import zstandard
from support import orders, sentences

from driftsieve.encoders.cache import cache_file
from driftsieve.store.rounds import Drawn, Rounds

KEY = b"client7x"


def unpacked(content):
    """With every compressed frame in it, as deep as they go."""
    yield content
    start = content.find(zstandard.FRAME_HEADER)
    while start >= 0:
        with suppress(zstandard.ZstdError):
            yield from unpacked(zstandard.ZstdDecompressor().decompressobj().decompress(content[start:]))
        start = content.find(zstandard.FRAME_HEADER, start + 1)


def holders(text, folder="model"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if any(text in content.lower() for content in unpacked(path.read_bytes()))]


def day(number):
    return orders(100, number).with_columns(customer=pl.format("Client{}x", pl.int_range(100) % 10))


def learn_days(cli, *flags):
    for number in range(3):
        day(number).write_csv(f"day{number}.csv")
        cli("learn", "model", f"day{number}.csv", "--target", "label", "--id", "order", *flags)


@pytest.mark.parametrize("earlier", ["", "forget model --where customer=Client7x"])
def test_a_customer_leaves_every_commit_the_tracked_rows_and_the_rounds(cli, earlier):
    learn_days(cli)
    sheet = cli("review", "model", "-n", 100).rows
    with Rounds(Path("model")).changing("a_reviewer") as (own, _):
        own.rows = [Drawn(**row | {"reviewed": None}, cells={"customer": row["customer"]}) for row in sheet]
    day(3).drop("label").write_csv("later.csv")
    cli("predict", "model", "later.csv", "--track")
    pl.DataFrame(sheet).with_columns(reviewed="given").write_csv("sheet.csv")
    cli("correct", "model", "sheet.csv")
    if earlier:
        cli(*earlier.split())
    assert {"tracked.sqlite", "review-rounds.json", "state"} < {path.name for path in holders(KEY)}

    cli("forget", "model", "--where", "customer=client7x", "--erase")
    assert holders(KEY) == holders(b"o1-17") == holders(b"o3-17") == []
    assert holders(b"client8x") and holders(b"o3-18")
    status = cli("status", "model", "--json").json
    assert (status["rows"], status["tracked_rows"], len(status["commits"])) == (270, 90, 1)
    assert status["reviewed_rows"] == sum(row["customer"] != "Client7x" for row in sheet)


def test_an_ignored_column_is_never_stored_and_still_finds_its_rows(cli):
    learn_days(cli, "--ignore", "customer")
    day(3).drop("label").write_csv("later.csv")
    cli("predict", "model", "later.csv", "--track")
    day(3).select("order", "label")[:50].write_csv("labels.csv")
    cli("learn", "model", "labels.csv")
    assert holders(b"client") == []
    assert "Forgot 35 rows" in cli("forget", "model", "--where", "customer=Client7x", "--erase").out
    assert holders(b"o3-17") == holders(b"o3-77") == []


def test_a_file_that_was_rolled_back_is_erased_from_the_undone_commit(cli):
    learn_days(cli)
    cli("rollback", "model")
    assert holders(b"o2-17")
    cli("forget", "model", "--file", "day2.csv", "--erase")
    assert holders(b"o2-17") == [] and cli("status", "model", "--json").json["rows"] == 200


def test_rows_older_than_the_history_are_erased_by_way_of_a_rebuild(cli):
    learn_days(cli, "--history", 200)
    assert "rebuild" in cli("forget", "model", "--id", "o0-17", "--erase", expect=2).err
    assert "100 rows that it had learnt were too old" in cli("rebuild", "model").out
    cli("forget", "model", "--id", "o0-17", "--erase")
    assert holders(b"o0-17") == []


@pytest.mark.parametrize("flags", ["--history 0", "--review-pool 0"])
def test_a_model_without_a_history_keeps_no_cell_that_is_no_feature(cli, flags):
    for name, own in (("model", flags.split()), ("usual", [])):
        day(0).with_columns(note=pl.format("secret-{}", pl.int_range(100))).write_csv("day.csv")
        cli("learn", name, "day.csv", "--target", "label", "--id", "order", *own)
    assert holders(b"secret-") == [] and holders(b"secret-", "usual")
    assert cli("history", "model", "--json").json == []


def test_erased_texts_leave_the_feature_cache(cli, text_encoder, monkeypatch):
    monkeypatch.setenv("DRIFTSIEVE_CACHE", os.path.abspath("cache"))
    texts, labels = sentences(20)
    assert len(set(texts)) == 20
    rows = [
        {"id": row, "text": text, "label": label}
        for row, (text, label) in enumerate(zip(texts, labels.tolist(), strict=True))
    ]
    Path("day.json").write_text(json.dumps(rows))
    cli(
        "learn",
        "model",
        "day.json",
        "--target",
        "label",
        "--id",
        "id",
        "--type",
        "text=text",
        "--encoder",
        text_encoder,
    )
    cli("forget", "model", "--id", 3, "--id", 4, "--erase")
    with closing(sqlite3.connect(cache_file())) as cache:
        (table,) = cache.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchone()
        assert cache.execute(f"SELECT count(*) FROM {table}").fetchone() == (18,)

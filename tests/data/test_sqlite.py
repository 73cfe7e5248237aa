"""A SQLite file is read by table or by query, in bounded chunks, and is never written."""

import sqlite3
from contextlib import closing

import pytest

from driftsieve import InputError
from driftsieve.data.files import Source


@pytest.fixture
def base(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop #1.db", isolation_level=None)) as base:
        base.execute("PRAGMA journal_mode = WAL")
        base.execute("CREATE TABLE orders (id, kg, label)")
        base.executemany("INSERT INTO orders VALUES (?, ?, ?)", [(n, n / 8 or None, "ab"[n % 2]) for n in range(25)])
        yield base


@pytest.fixture
def source(base, tmp_path):
    return lambda **choices: Source(tmp_path / "shop #1.db", "shop", ["label"], **choices)


def test_the_only_table_is_read_in_chunks(source):
    tables = list(source(most_rows=10).tables())
    assert list(map(len, tables)) == [10, 10, 5] and tables[2].where(0) == "shop, row 21"
    assert tables[0].columns["kg"].to_list()[:3] == [None, 0.125, 0.25] and tables[2].labels("label") == list("ababa")


def test_of_several_tables_one_must_be_named_or_queried(base, source):
    base.execute("CREATE TABLE notes AS SELECT id, id * 2 AS twice FROM orders")
    with pytest.raises(InputError, match=r'"notes", "orders". Give --table or --query'):
        source().whole()
    with pytest.raises(InputError, match='Did you mean "orders"'):
        source(table_name="order").whole()
    assert list(source(table_name="Notes").whole().columns) == ["id", "twice"]
    joined = source(query="SELECT * FROM orders JOIN notes ON orders.id = notes.id WHERE kg > 2.8;").whole()
    assert list(joined.columns) == ["id", "kg", "label", "twice"] and joined.columns["twice"].to_list() == [46, 48]
    assert len(source(query="SELECT * FROM orders WHERE 0").whole()) == 0


def test_a_new_row_or_another_query_is_another_input(base, source):
    digests = {source().digest(), source().digest(), source(query="SELECT kg, label FROM orders").digest()}
    base.execute("INSERT INTO orders VALUES (25, 1, 'a')")
    assert len(digests | {source().digest()}) == 3


@pytest.mark.parametrize(
    "query", ["DELETE FROM orders", "VACUUM INTO '{}'", "ATTACH '{}' AS other", "SELEC 1", "-- none"]
)
def test_anything_but_a_select_is_refused_and_writes_nothing(source, tmp_path, query):
    with pytest.raises(InputError, match="one SELECT statement"):
        source(query=query.format(tmp_path / "copy.db")).whole()
    assert len(source().whole()) == 25 and not (tmp_path / "copy.db").exists()


def test_a_model_learns_a_table_and_predicts_a_query(base, cli):
    assert "Learnt 25 rows" in cli("learn", "model", "shop #1.db", "--table", "orders", "--target", "label").out
    assert len(cli("predict", "model", "shop #1.db", "--query", "SELECT * FROM orders LIMIT 3").rows) == 3

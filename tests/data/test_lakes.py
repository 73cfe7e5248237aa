"""Of a table that keeps its replaced files, only the live rows are read."""

import json
import struct
import sys
import zlib
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from driftsieve import InputError
from driftsieve.data.files import Source


def rows(*amounts, city="Oslo"):
    return pl.DataFrame({"amount": amounts, "city": city}).to_arrow()


def read(folder):
    tables = Source(folder, "lake").tables()
    return [row for table in tables for row in pl.DataFrame(table.columns).iter_rows(named=True)]


def amounts(folder):
    return [row["amount"] for row in read(folder)]


def test_replaced_and_deleted_rows_are_not_read_and_the_rest_come_as_they_were_written(tmp_path):
    write_deltalake(tmp_path / "orders", rows(-1, -2))
    write_deltalake(tmp_path / "orders", rows(1, 2), mode="overwrite")
    for amount in range(3, 7):
        write_deltalake(tmp_path / "orders", rows(amount), mode="append")
    DeltaTable(tmp_path / "orders").delete("amount = 4")
    assert amounts(tmp_path / "orders") == amounts(tmp_path) == [1, 2, 3, 5, 6]


def test_a_partition_gives_its_column_and_can_be_read_alone(tmp_path):
    write_deltalake(tmp_path, rows(-1, city="São Paulo 100%"), partition_by="city")
    write_deltalake(tmp_path, rows(1, city="São Paulo 100%"), mode="overwrite")
    (partition,) = tmp_path.glob("city=*")
    write_deltalake(tmp_path, rows(2), mode="append")
    assert read(tmp_path) == [{"amount": 1, "city": "São Paulo 100%"}, {"amount": 2, "city": "Oslo"}]
    assert amounts(partition) == [1]


def test_a_column_that_was_added_later_is_empty_in_earlier_files(tmp_path):
    write_deltalake(tmp_path, rows(1).drop(["city"]))
    write_deltalake(tmp_path, rows(2), mode="append", schema_mode="merge")
    assert read(tmp_path) == [{"amount": 1, "city": None}, {"amount": 2, "city": "Oslo"}]


def test_renamed_columns_and_deletion_vectors_are_followed(tmp_path):
    pl.DataFrame({"col-1": [1, 2, 3], "col-2": 0}).write_parquet(tmp_path / "part.parquet")
    # A Roaring bitmap of 64 bits with one container, which holds row 1.
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 1)
    stored = b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (tmp_path / "deleted.bin").write_bytes(stored)
    vector = {"storageType": "p", "pathOrInlineDv": (tmp_path / "deleted.bin").as_uri(), "offset": 1}
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    schema = {"type": "struct", "fields": [{"name": "amount", "type": "long", "nullable": True, "metadata": mapping}]}
    features = ["deletionVectors", "columnMapping"]
    actions = {
        "protocol": {"minReaderVersion": 3, "minWriterVersion": 7}
        | dict.fromkeys(["readerFeatures", "writerFeatures"], features),
        "metaData": {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": []}
        | {"schemaString": json.dumps(schema), "configuration": {"delta.columnMapping.mode": "name"}},
        "add": {"path": "part.parquet", "partitionValues": {}, "modificationTime": 0, "dataChange": True}
        | {"size": (tmp_path / "part.parquet").stat().st_size, "stats": '{"numRecords": 3}'}
        | {"deletionVector": vector | {"sizeInBytes": len(bitmap), "cardinality": 1}},
    }
    (tmp_path / "_delta_log").mkdir()
    lines = (json.dumps({name: action}) + "\n" for name, action in actions.items())
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("".join(lines))
    assert read(tmp_path) == [{"amount": 1}, {"amount": 3}]


def test_a_table_that_lacks_a_live_file_or_the_extra_is_refused(tmp_path, monkeypatch):
    write_deltalake(tmp_path, rows(1))
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match="Copy the whole table"):
        read(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"Delta table.*\[delta\]"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("kind", "log"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
@pytest.mark.parametrize("given", [".", "orders", "orders/data"])
def test_another_format_that_keeps_dead_files_is_refused_by_name(tmp_path, kind, log, given):
    for path in (Path(tmp_path, "orders", log), tmp_path / "orders/data/1.parquet"):
        path.parent.mkdir(parents=True)
        pl.DataFrame(rows(1)).write_parquet(path)
    with pytest.raises(InputError, match=f"{kind} table"):
        read(tmp_path / given)

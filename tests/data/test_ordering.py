import numpy as np
import polars as pl

from driftsieve.data.files import Source
from driftsieve.data.ordering import in_order, time_order


def test_a_row_without_a_time_stays_behind_the_one_before_it():
    assert time_order(np.array([np.nan, 5, np.nan, 2, 5, 2])).tolist() == [0, 3, 5, 1, 2, 4]
    assert time_order(np.array([np.nan, 1, np.nan, 1, 2])) is None


def test_rows_are_sorted_across_tables_and_keep_their_lines(tmp_path):
    frame = pl.DataFrame({"t": np.random.default_rng(0).integers(0, 90, 1050), "line": np.arange(1050) + 2})
    frame.write_csv(tmp_path / "rows.csv")
    source = Source(tmp_path / "rows.csv", "rows.csv", most_rows=200)
    tables = list(in_order(source.tables, [table.column("t").cast(float).to_numpy() for table in source.tables()]))
    assert [(table.start, len(table)) for table in tables] == [(at, min(200, 1050 - at)) for at in range(0, 1050, 200)]
    lines = [int(line) for table in tables for line in table.column("line")]
    assert lines == frame.sort("t", maintain_order=True)["line"].to_list() == [n for t in tables for n in t.places]
    assert [number + 2 for table in tables for number in table.row_numbers] == lines

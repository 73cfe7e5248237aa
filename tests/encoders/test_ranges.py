import copy

import numpy as np
import pytest

from driftsieve.encoders.layout import Layout
from driftsieve.encoders.number import Number
from driftsieve.encoders.parsed import Cells
from driftsieve.encoders.ranges import holding_codes, settled, write_ranges


def kinds_of_values(rng, rows):
    usual = rng.normal(size=rows)
    every_third = np.arange(rows) % 3 == 0
    return {
        "usual": usual,
        "constant": np.zeros(rows),
        "one differs": np.arange(rows) // (rows - 1.0),
        "gaps": np.where(every_third, np.nan, usual),
        "empty": np.full(rows, np.nan),
        "moved": usual + 1e4,
        "every third moved": usual + 1e4 * every_third,
    }


@pytest.mark.parametrize("rows", [30, 3000])
def test_a_column_is_settled_only_if_adapting_would_change_nothing(rows):
    rng = np.random.default_rng(0)
    found = set()
    for first, earlier in kinds_of_values(rng, rows).items():
        for second, later in kinds_of_values(rng, rows).items():
            column, layout = Number("x", 1.0), Layout()
            column.adapt(earlier, layout)
            if list(settled([column], Cells({"x": later}, rows), layout)):
                found.add((first, second))
                before = copy.deepcopy((column, layout))
                column.adapt(later, layout)
                assert (column, layout) == before, (first, second)
    assert {("usual", "usual"), ("constant", "constant"), ("gaps", "empty")} <= found


def test_each_range_holds_the_asinh_of_the_values_inside_it():
    layout = Layout([1, 1, 1], centre=[1, 100, 0], scale=[2, 1, 0])
    columns = [Number("a", 1.0, ranges=[(0, None, None), (1, 50, 150)]), Number("b", 1.0, ranges=[(2, None, None)])]
    x = np.zeros((4, 3))
    write_ranges(columns, Cells({"a": np.array([3, np.nan, 102, 1e30]), "b": np.ones(4)}, 4), x, layout)
    assert x == pytest.approx(np.array([[np.arcsinh(1), 0, 0], [0, 0, 0], [*np.arcsinh([50.5, 2]), 0], [12, 0, 0]]))


def test_codes_are_many_different_whole_numbers():
    count = np.arange(100.0)
    values = {"codes": np.where(count == 5, np.nan, count), "few": count % 20, "fractions": count / 2}
    assert list(holding_codes(list(values), Cells(values, 100))) == ["codes"]

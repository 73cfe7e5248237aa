import numpy as np
import pytest
from scipy.spatial.distance import cdist

from driftsieve.ops.neighbours import as_points, as_queries, smallest


@pytest.mark.parametrize(("n", "k"), [(1, 1), (24, 24), (129, 24), (2000, 24), (5000, 256)])
@pytest.mark.parametrize("layout", ["random", "equal", "periodic"])
def test_the_nearest_come_in_order_and_ties_go_to_the_lower_index(n, k, layout):
    rng = np.random.default_rng(n)
    queries, points = (rng.integers(-9, 10, (count, 3)).astype(np.float32) for count in (70, n))
    points = {"random": points, "equal": points * 0, "periodic": points[np.arange(n) % 128]}[layout]
    expected = cdist(queries, points, "sqeuclidean").argsort(axis=1, kind="stable")[:, :k]
    assert np.array_equal(smallest(as_queries(queries, 1), as_points(points), k), expected)

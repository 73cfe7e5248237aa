import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from driftsieve.ops.trees import LEAST_LEAF, count_leaves, descend, grow_tree


def walked(row, feature, threshold, children):
    node = len(feature) - 1
    while children[node, 0] != node:
        node = children[node, int(row[feature[node]] > threshold[node])]
    return node


@settings(deadline=None)
@given(
    arrays(np.float32, st.tuples(st.integers(1, 300), st.integers(1, 4)), elements=st.floats(-12, 12, width=32)),
    st.integers(1, 50),
    st.booleans(),
    st.integers(0, 2**63),
)
def test_every_leaf_is_reached_by_enough_rows_and_as_a_walk_would(x, n_classes, searched, seed):
    y = np.random.default_rng(seed).integers(n_classes, size=len(x))
    tree = grow_tree(x, y, 200, 2, searched, seed)
    (leaves,) = descend(x, *(table[None] for table in tree))
    assert leaves.tolist() == [walked(row, *tree) for row in x]
    sizes = np.bincount(leaves)
    assert len(sizes) == count_leaves(tree[2][None]) and sizes.min() >= min(LEAST_LEAF, len(x))


@pytest.mark.parametrize("seed", range(5))
def test_a_searched_split_lands_in_the_middle_of_the_gap_between_two_classes(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=400)
    x = np.column_stack([rng.normal(size=400), rng.random(400) + 3 * y, np.ones(400)])
    feature, threshold, children = grow_tree(x, y, 300, 2, True, seed)
    assert feature[-1] == 1 and threshold[-1] == pytest.approx(2, abs=0.05) and count_leaves(children[None]) == 2


def test_tables_that_are_too_small_are_refused():
    with pytest.raises(ValueError, match="nodes"):
        grow_tree(np.zeros((30, 1)), np.zeros(30, int), 10, 1, True, 0)

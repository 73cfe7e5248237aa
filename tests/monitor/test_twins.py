import numpy as np
import pytest

from driftsieve.assessment.faults import misspelling
from driftsieve.monitor.twins import near_twins


@pytest.mark.parametrize(
    ("new", "known"),
    [("spam.", "spam"), ("Not_Spam", "not spam"), ("no.", "no"), ("cafe", "café"), ("fruad", "fraud"),
     ("returns", "return"), ("1.", "1"), ("in-store", "instore"), ("cancelled", "canceled")],
)  # fmt: skip
def test_a_slip_is_a_twin(new, known):
    assert near_twins(["other", known, new], [2], [0, 1]) == {2: 1}


@pytest.mark.parametrize(
    ("new", "known"),
    [("cat", "car"), ("class 11", "class 1"), ("A+", "A"), (-1, 1), (1.5, 15), ("type a", "type b"),
     ("unpaid", "paid"), (2024, 2042), ("north", "south"), ("?", "!")],
)  # fmt: skip
def test_different_classes_are_not(new, known):
    assert near_twins([known, new], [1], [0]) == {}


def test_the_gate_objects_to_a_twin_that_replaces_a_class_but_not_to_a_few_slips_or_a_new_class():
    names, past = ["ham", "spam", "spam.", "eggs"], np.arange(200) % 2
    assert misspelling(past * 2, past, names).reason == 'the new label "spam." has taken the place of "spam"'
    assert misspelling(np.r_[past, 2, 2], past, names) is None and misspelling(past * 3, past, names) is None

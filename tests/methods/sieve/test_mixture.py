import numpy as np
import pytest

from driftsieve.methods.sieve.mixture import HALF_LIFE, Mixture

LABELS = np.arange(1000) % 2
RIGHT, WRONG = np.eye(2)[LABELS], np.eye(2)[1 - LABELS]


def judged(*opinions):
    mixture = Mixture(list("abc"[: len(opinions)]))
    mixture.update(np.array(opinions), LABELS, elapsed=len(LABELS))
    return mixture


def test_equal_experts_share_the_weight_and_a_wrong_one_gets_none():
    assert judged(RIGHT, WRONG, RIGHT).weights == pytest.approx([0.5, 0, 0.5], abs=0.01)


def test_an_expert_that_errs_differently_outweighs_each_of_two_that_err_alike():
    first, second = RIGHT.copy(), RIGHT.copy()
    first[:200], second[200:400] = WRONG[:200], WRONG[200:400]
    twin, _, other = judged(first, first, second).weights
    assert other > 1.2 * twin


def test_an_old_record_fades():
    mixture = judged(RIGHT, WRONG)
    mixture.update(np.array([WRONG, RIGHT]), LABELS, elapsed=int(8 * HALF_LIFE))
    assert mixture.weights[1] > 0.95


def test_a_new_expert_leaves_the_blend_as_it_was_until_it_has_been_judged():
    mixture = judged(0.3 + 0.4 * RIGHT, WRONG)
    before = mixture.blend(np.array([RIGHT, WRONG]))
    mixture.admit(["a", "new", "b"])
    assert mixture.blend(np.array([RIGHT, 7 * RIGHT, WRONG])) == pytest.approx(before)
    mixture.update(np.array([WRONG, RIGHT, WRONG]), LABELS, elapsed=len(LABELS))
    assert mixture.weights[1] > 0.9

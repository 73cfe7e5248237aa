import numpy as np
import pytest

from driftsieve.methods.sieve.mixture import HALF_LIFE, Mixture

LABELS = np.arange(1000) % 2
RIGHT, WRONG = np.eye(2)[LABELS], np.eye(2)[1 - LABELS]


def judged(*opinions):
    mixture = Mixture(list("abc"[: len(opinions)]))
    update(mixture, *opinions)
    return mixture


def update(mixture, *opinions, elapsed=1000, lasting=1):
    places = np.arange(len(opinions))
    mixture.judge(np.array(opinions), LABELS, elapsed)
    mixture.weigh(is_lasting=places < lasting, is_costly=places < 0)


def test_equal_experts_share_the_weight_and_a_wrong_one_gets_none():
    assert judged(RIGHT, WRONG, RIGHT).weights == pytest.approx([0.5, 0, 0.5], abs=0.01)


def test_an_expert_that_errs_differently_outweighs_each_of_two_that_err_alike():
    first, second = RIGHT.copy(), RIGHT.copy()
    first[:200], second[200:400] = WRONG[:200], WRONG[200:400]
    twin, _, other = judged(first, first, second).weights
    assert other > 1.2 * twin


def test_an_old_record_fades():
    mixture = judged(RIGHT, WRONG)
    update(mixture, WRONG, RIGHT, elapsed=8 * HALF_LIFE)
    assert mixture.weights[1] > 0.95


def test_a_new_expert_leaves_the_blend_as_it_was_until_it_has_been_judged():
    mixture = judged(0.3 + 0.4 * RIGHT, WRONG)
    first, second = mixture.weights
    mixture.admit(["a", "new", "b"], np.array([True, False, False]))
    assert mixture.weights == pytest.approx([first, 0, second])
    update(mixture, WRONG, RIGHT, WRONG)
    assert mixture.weights[1] > 0.9


def test_the_long_memory_takes_the_best_of_its_own_opinions_while_they_belong_to_it():
    mixture = Mixture(list("abc"))
    update(mixture, WRONG, 0.3 + 0.4 * RIGHT, RIGHT, lasting=2)
    assert mixture.weights[2] > 0.95 and mixture.lasting == pytest.approx([0, 1, 0])
    mixture.admit(mixture.names, np.array([True, False, False]))
    assert mixture.lasting.tolist() == [1, 0, 0]

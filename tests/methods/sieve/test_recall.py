import numpy as np

from driftsieve.methods.sieve.recall import Recall

RECENT = 1 + np.arange(500) % 2


def after_class_0_left(strength=0.5):
    recall = Recall(strength, prefer_long=False)
    recall.grow(3, None)
    for labels in [np.arange(500) % 3] * 4 + [RECENT] * 4:
        recall.count(labels, labels)
    return recall


def test_a_class_is_absent_although_noise_still_gives_out_its_label():
    recall = after_class_0_left()
    recall.count(np.where(np.arange(500) % 5, RECENT, 0), RECENT)
    assert recall.absent.tolist() == [True, False, False]
    recall.count(np.arange(500) % 3, np.arange(500) % 3)
    assert not recall.absent.any()


def test_the_long_memory_answers_only_where_it_sees_the_absent_class():
    recall, agreed = after_class_0_left(), np.eye(3)[RECENT]
    recall.decide(agreed, agreed, RECENT, 0.0)
    mixed, long = np.array([[0, 0.9, 0.1]] * 2), np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])
    assert recall.apply(mixed, long).argmax(1).tolist() == [0, 1]


def test_it_stays_silent_where_recent_labels_contradict_it_or_at_no_strength():
    agreed, stale = np.eye(3)[RECENT], np.eye(3)[0 * RECENT]
    for recall, long in ((after_class_0_left(), stale), (after_class_0_left(strength=0), agreed)):
        recall.decide(agreed, long, RECENT, 0.0)
        assert np.array_equal(recall.apply(agreed, stale), agreed)

import numpy as np

from driftsieve.methods.sieve.recall import Recall

RECENT = 1 + np.arange(500) % 2
FAMILIAR = np.ones(500)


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
    recall.decide(agreed, agreed, FAMILIAR, RECENT, 0.0)
    mixed, long = np.array([[0, 0.9, 0.1]] * 2), np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])
    assert recall.apply(mixed, long, FAMILIAR[:2]).argmax(1).tolist() == [0, 1]


def test_it_stays_silent_where_recent_labels_contradict_it_or_at_no_strength():
    agreed, stale = np.eye(3)[RECENT], np.eye(3)[0 * RECENT]
    for recall, long in ((after_class_0_left(), stale), (after_class_0_left(strength=0), agreed)):
        recall.decide(agreed, long, FAMILIAR, RECENT, 0.0)
        assert np.array_equal(recall.apply(agreed, stale, FAMILIAR), agreed)


def test_on_an_encoders_features_the_long_memory_answers_for_unfamiliar_rows_where_recent_ones_need_the_mixture():
    recall, agreed, stale = Recall(0.5, prefer_long=True), np.eye(3)[RECENT], np.eye(3)[3 - RECENT]
    recall.grow(3, None)
    recall.count(np.arange(500) % 3, np.arange(500) % 3)
    recall.decide(agreed, stale, FAMILIAR, RECENT, 0.0)
    assert recall.apply(agreed[:2], stale[:2], np.array([1.0, 0.1])).argmax(1).tolist() == [1, 1]
    recall.decide(agreed, agreed, FAMILIAR, RECENT, 0.0)
    assert recall.everywhere

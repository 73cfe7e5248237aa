import datetime
import json

import pytest

from driftsieve import DriftsieveWarning, InputError
from driftsieve.core.labels import Vocabulary


def vocabulary(*batches, from_text=False):
    classes = Vocabulary()
    for labels in batches:
        classes.extend(labels, from_text)
    return classes


def test_spellings_of_a_whole_number_are_one_class_but_leading_zeros_count():
    classes = vocabulary([1], [1.0, "1", "1.0"], ["01"])
    assert classes.labels == [1, "01"]
    assert classes.find(["1", 1.0, "01", None, "2"]).tolist() == [0, 0, 1, -1, -1]


def test_classes_keep_their_order_of_arrival():
    classes = vocabulary(["b", "c", "b"], ["a", "c"])
    assert classes.labels == ["b", "c", "a"]
    assert classes.sorted_order().tolist() == [2, 0, 1]


def test_a_file_may_change_a_labels_case_but_short_codes_side_by_side_stay_apart():
    with pytest.warns(DriftsieveWarning, match="differ only in case"):
        assert vocabulary(["Spam", "UP"], ["spam", "up"], from_text=True).labels == ["Spam", "UP"]
        assert vocabulary(["a", "A"], from_text=True).labels == ["a", "A"]


@pytest.mark.parametrize("from_text", [True, False])
@pytest.mark.parametrize(
    "stray", ["very high.", "very high\u200b", "very\u00a0high", "\ufeffVery  High", "very high ;"]
)
def test_a_stray_mark_or_another_case_makes_no_class_of_its_own(stray, from_text):
    assert vocabulary(["low", "very high"]).find([stray]).tolist() == [1]
    with pytest.warns(DriftsieveWarning, match="read as one class"):
        classes = vocabulary([stray, "low", "very high"], from_text=from_text)
    assert len(classes) == 2 and classes.find([stray, "very high"]).tolist() == [0, 0]


def test_a_class_is_named_by_its_tidy_spelling_and_signs_tell_classes_apart():
    with pytest.warns(DriftsieveWarning):
        assert vocabulary(["high.", "C", "C#", "C++", "high", "A-", "A"]).labels == [
            "high",
            "C",
            "C#",
            "C++",
            "A-",
            "A",
        ]


def test_a_class_is_named_by_its_commonest_spelling():
    with pytest.warns(DriftsieveWarning):
        assert vocabulary(["LOW", "high", "low", "low"]).labels == ["low", "high"]


def test_classes_that_were_declared_or_stored_apart_stay_apart():
    classes = Vocabulary()
    classes.declare(["high", "High", "high."])
    classes.extend(["high.", "High"])
    assert classes.find(["high", "High", "high."]).tolist() == [0, 1, 2]


def test_a_mark_for_a_missing_value_is_no_label_unless_it_was_declared():
    labels, classes = ["NA", "NULL", "\\N", "nan", "?", "\u200b", "None", "Na", 3, None], Vocabulary()
    with pytest.warns(DriftsieveWarning, match="no label, in 6 of 10 rows"):
        assert classes.stated(labels, "rows") == [None] * 6 + ["None", "Na", 3, None]
    classes.declare(["NA"])
    assert classes.stated(labels)[:2] == ["NA", None]


def test_labels_keep_their_types_through_json():
    labels = [True, 2, 2.5, "x", datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3), b"\x00", (1, "a")]
    restored = Vocabulary()
    restored.restore(json.loads(json.dumps(vocabulary(labels).state())))
    assert [(type(label), label) for label in restored.as_array()] == [(type(label), label) for label in labels]


def test_a_label_that_cannot_be_stored_is_refused():
    with pytest.raises(InputError, match="cannot be stored"):
        vocabulary([object()])


@pytest.mark.parametrize(
    "batches", [[["250.0", "250.00"]], [["1"], ["1.0"]], [[1, "1"]], [["a", "a "]], [[True, "true"]]]
)
def test_two_labels_are_never_merged_without_a_word(batches):
    with pytest.warns(DriftsieveWarning, match="read as one class"):
        assert len(vocabulary(*batches)) == 1


@pytest.mark.parametrize("labels", [["1", "1,000"], [1, True], [False, 0.0]])
def test_labels_that_only_look_alike_are_two_classes(labels):
    classes = vocabulary(labels)
    assert classes.find(labels).tolist() == [0, 1] and list(map(type, classes.labels)) == list(map(type, labels))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("spelt", "values"),
    [
        (["TRUE", "False"], [True, False]),
        (["2", "-1"], [2, -1]),
        (["0.5", "2.0"], [0.5, 2.0]),
        (["1.10", "1.1"], ["1.10", "1.1"]),
        (["07", "8"], ["07", "8"]),
    ],
)
def test_a_text_files_labels_come_back_as_what_they_spell_and_are_found_again(spelt, values):
    classes = vocabulary(spelt, from_text=True)
    back = classes.as_array().tolist()
    assert back == values and list(map(type, back)) == list(map(type, values))
    classes.extend(back)
    assert classes.find(back).tolist() == [0, 1]

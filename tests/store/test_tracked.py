import pytest

from driftsieve import ModelError
from driftsieve.store.tracked import FILE, Tracked, TrackedRows


def rows(numbers, guess="a"):
    return [
        Tracked(f"id'{number}\0", -number, {"x": number / 3, "t": "\ud800é"}, guess, {guess: 1.0}) for number in numbers
    ]


@pytest.fixture(params=["file", "memory"])
def store(request, tmp_path):
    return TrackedRows(tmp_path if request.param == "file" else None)


def test_the_oldest_rows_expire_and_in_the_end_their_ids_are_forgotten(store):
    for start in range(0, 100, 7):
        with store.adding(limit=10) as add:
            add(rows(range(start, min(start + 7, 100))))
    found, expired = store.find([row.id for row in rows(range(200))])
    assert list(store.rows()) == rows(range(90, 100)) == sorted(found.values(), key=lambda row: -row.content)
    assert expired == {row.id for row in rows(range(50, 90))}


def test_an_id_that_is_tracked_again_is_replaced_and_a_failed_call_adds_nothing(store):
    with store.adding(10) as add:
        add([*rows([1, 2]), *rows([1], "b")])
    with pytest.raises(KeyError), store.adding(10) as add:
        add(rows(range(3, 30)))
        raise KeyError
    assert list(TrackedRows.from_bytes(store.as_bytes()).rows()) == [*rows([2]), *rows([1], "b")]


def test_looking_creates_nothing_and_a_damaged_file_is_explained(tmp_path):
    assert TrackedRows(tmp_path).find(["a"]) == ({}, set()) and not any(tmp_path.iterdir())
    (tmp_path / FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(ModelError, match="delete it and track the rows again"):
        TrackedRows(tmp_path).find(["a"])

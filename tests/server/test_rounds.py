"""Reviewers' rounds on a real server, while time passes and the model changes under them."""

import time

import polars as pl
import pytest
from support import blobs

from driftsieve.store.rounds import FILE, IDLE_SECONDS, Rounds

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(serving, learn):
    """Of the classes a to d, with an input that is named as a sheet's own column is."""
    x, y = blobs(400, range(4), width=4)
    frame = pl.DataFrame(x[:, :3], ["ticket", "b", "c"]).with_columns(label=pl.Series(list("abcd"))[y])
    with serving("serve", folder := learn(frame)) as server:
        server.folder = folder
        yield server


@pytest.fixture
def call(server):
    def call(action, reviewer, expect=200, **body):
        answer = server.client.post(f"/review/{action}", params={"reviewer": reviewer}, json=body)
        assert answer.status_code == expect, answer.text
        return answer.json()

    (server.folder / FILE).unlink(missing_ok=True)
    return call


def tickets(shown):
    return {row["ticket"] for row in shown["rows"]}


def test_the_rows_of_a_reviewer_who_left_go_to_another_who_saves_the_answers_too(server, call):
    first, *others = call("draw", "who_left")["rows"]
    assert list(first["cells"]) == ["ticket", "b", "c"]
    call("answer", "who_left", ticket=first["ticket"], reviewed="a")
    assert "no class" in call("answer", "who_left", 422, ticket=first["ticket"], reviewed="lost")["detail"]
    call("answer", "who_stays", 409, ticket=first["ticket"], reviewed="a")
    with Rounds(server.folder).changing("who_left") as (own, _):
        own.touched = time.time() - IDLE_SECONDS - 1
    assert call("draw", "who_stays")["rows"] == others
    saved = call("save", "who_stays")
    assert saved["after"]["reviewed_rows"] == saved["before"]["reviewed_rows"] + 1 and saved["rows"] == others
    assert list(Rounds(server.folder).read()) == ["who_stays"]


def test_a_draw_that_is_rolled_back_leaves_no_row_with_two_reviewers(server, call, cli):
    undone = call("draw", "the_first")
    cli("rollback", server.folder)
    assert tickets(call("draw", "the_second")) == tickets(undone)
    assert not tickets(call("draw", "the_first")) & tickets(undone)
    cli("rollback", server.folder)
    assert "Left out 25" in call("save", "the_first")["warnings"][0]


def test_a_round_follows_classes_that_are_renamed_or_retired(server, call, cli):
    rows = call("draw", "reviewer")["rows"]
    renamed, reopened, *_ = (row["ticket"] for row in rows if row["given"] == "b")
    call("answer", "reviewer", ticket=renamed, reviewed="b")
    call("answer", "reviewer", ticket=reopened, reviewed="d")
    cli("classes", server.folder, "--rename", "b=bee", "--retire", "d")
    saved = call("save", "reviewer")
    assert saved["outcome"]["confirmed"] == 1 and saved["classes"] == ["a", "bee", "c"]
    assert tickets(saved) == {row["ticket"] for row in rows if row["given"] != "d"} - {renamed}
    assert {row["given"] for row in saved["rows"]} == {"a", "bee", "c"} and "retired" in saved["warnings"][0]

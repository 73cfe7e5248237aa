import http.client
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import orders, snapshot

from driftsieve.server.guards import Access
from driftsieve.server.limits import MAX_BODY, MAX_ROWS
from driftsieve.server.tokens import own_token_file
from driftsieve.store.folder import ModelFolder

JSON = {"Content-Type": "application/json"}
ROW = orders(1).to_dicts()[0]


def test_an_address_beyond_loopback_needs_a_token_and_other_mistakes_are_one_message(cli, tmp_path, monkeypatch):
    assert "needs a token" in cli("serve", "model", "--host", "0.0.0.0", expect=2).err
    (tmp_path / "token").write_text(" \n")
    assert "must hold the token" in cli("serve", "model", "--token-file", "token", expect=2).err
    assert "There is no model" in cli("serve", "model", "--port", 0, expect=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli("serve", "model", "--port", taken.getsockname()[1], expect=2).err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[serve]"' in cli("serve", "model", expect=2).err


def test_a_host_is_known_if_no_other_site_can_own_its_name():
    private, public = Access("token"), Access("token", hosts=["Models.example"], is_public=True)
    assert all(map(private.knows, ["localhost:80", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"]))
    assert not any(
        map(private.knows, ["", "[", "other.example", "localhost.example", "127.0.0.1.example", "192.0.2.1"])
    )
    assert public.knows("192.0.2.1:80") and public.knows("models.example") and not public.knows("other.example")


@pytest.mark.slow
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(shop, headers):
    for path in ("/learn", "/predict", "/review/draw?reviewer=reviewer"):
        assert shop.client.post(path, json={"rows": [ROW]}, headers=headers).status_code == 403
    for path in ("/", "/status", "/health", "/review/picture"):
        assert shop.client.get(path, headers=headers).status_code == 403
    assert shop.client.get("/status", headers={"Origin": shop.url}).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("", 400, "not JSON"),
        (b'{"rows": [{"city": "\xff"}]}', 400, "UTF-8"),
        ("[]", 422, "must be an object"),
        ('{"rows": {}}', 422, "a list of objects"),
        ('{"rows": [{}, 3]}', 422, "row 1"),
        ('{"rows": [{"other": 1, "label": "fine"}]}', 422, "columns"),
        (json.dumps({"rows": [ROW | {"amount": {"a": [1]}}]}), 422, 'row 0: column "amount"'),
        (json.dumps({"rows": [ROW], "encoder": "/some/folder"}), 422, "no option"),
        (json.dumps({"rows": [{}] * (MAX_ROWS + 1)}), 413, "10,000 rows"),
        (json.dumps({"rows": [{f"c{row}": 1} for row in range(2000)]}), 413, "cells"),
        (json.dumps({"rows": [{"a" * 501: 1}]}), 413, "500 characters"),
        (json.dumps({"rows": [{"a." * 20: 1}]}), 413, "nested"),
        ('{"rows": ' + "[" * 20 + "]" * 20 + "}", 413, "nested"),
        ("[" * 100_000, 413, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_body_is_refused_with_its_cause(shop, body, status, words):
    commit = shop.get("/health")["commit"]
    for path in ("/predict", "/learn"):
        answer = shop.client.post(path, content=body, headers=JSON)
        assert answer.status_code == status and words in answer.json()["detail"], answer.text
    assert shop.get("/health")["commit"] == commit


@pytest.mark.slow
def test_a_column_that_is_empty_so_far_cannot_be_made_one_of_paths(shop):
    rows = [ROW | {"scan": "some/file.PNG "}]
    assert "never reads" in shop.post("/learn", rows, 422)["detail"]
    assert "never reads" in shop.post("/predict", rows, 422, track=True)["detail"]
    assert shop.post("/predict", rows) == shop.post("/predict", [ROW])


@pytest.mark.slow
def test_a_large_body_is_refused_before_it_is_sent_or_as_it_passes_the_limit(shop):
    connection = http.client.HTTPConnection("127.0.0.1", shop.port, timeout=30)
    connection.request("POST", "/predict", headers=JSON | {"Content-Length": str(MAX_BODY + 1)})
    assert connection.getresponse().status == 413
    connection.close()
    assert shop.client.post("/predict", content=iter([b" " * 1_000_000] * 17), headers=JSON).status_code == 413
    assert shop.client.post("/learn", content="{}", headers={"Content-Type": "text/plain"}).status_code == 415


@pytest.mark.slow
def test_odd_text_comes_back_as_it_was_sent(shop):
    body = json.dumps({"rows": [ROW | {"order": "=1+1 <b>\0", "city": "\ud83d", "\udc00": "x"}]})
    answer = shop.client.post("/predict", content=body, headers=JSON)
    assert answer.json()["predictions"][0]["id"] == "=1+1 <b>\0"
    assert (
        answer.headers["content-type"] == "application/json" and answer.headers["x-content-type-options"] == "nosniff"
    )


@pytest.mark.slow
def test_a_token_guards_all_but_health_and_read_only_refuses_every_write(serving, copy_of_orders, tmp_path):
    (tmp_path / "token").write_text("s3cret\r\n")
    before = snapshot(folder := copy_of_orders())
    flags = "--token-file", tmp_path / "token", "--read-only", "--allow-host", "models.example"
    with serving("serve", folder, *flags) as server:
        client, writes = server.stranger, ["/learn", "/correct", "/review/draw", "/review/answer", "/review/save"]
        assert client.get("/health", headers={"Host": "models.example"}).status_code == 200
        for headers in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Bearer é".encode()}):
            for path in ("/", "/review", "/review/picture", "/status", "/metrics", "/openapi.json", "/health/", "/x"):
                assert client.get(path, headers=headers).status_code == 401
            for path in ("/predict", "/login", *writes):
                assert client.post(path, json={"rows": [ROW]}, headers=headers).status_code == 401

        cookie = client.post("/login", headers={"Authorization": "Bearer s3cret"}).headers["set-cookie"]
        assert "HttpOnly" in cookie and "s3cret" not in cookie
        assert "read-only" in client.get("/review").raise_for_status().text
        assert client.post("/predict", json={"rows": [ROW]}).status_code == 401  # the cookie opens the pages alone

        assert "s3cret" not in server.log.read_text()
        assert len(server.post("/predict", [ROW])["predictions"]) == 1
        assert all("read-only" in server.post(path, [ROW], 403)["detail"] for path in writes)
        server.post("/predict", [ROW], 403, track=True)
    assert snapshot(folder) == before


@pytest.mark.slow
def test_by_default_rows_and_changes_need_the_token_that_the_server_made(shop):
    stranger, body = shop.stranger, {"rows": [ROW]}
    assert shop.token_file.parent == shop.folder and shop.token_file.stat().st_mode & 0o777 == 0o600
    for path in ("/", "/review", "/review/picture", "/review/round", "/review?token=wrong", "/review?token="):
        assert stranger.get(path).status_code == 401
    for path in ("/learn", "/correct", "/predict?track=1", "/review/draw", "/review/answer", "/review/save"):
        assert stranger.post(path, json=body).status_code == 401
    assert stranger.post("/predict", json=body | {"track": True}).status_code == 401
    assert stranger.post("/predict", json=body | {"explain": True}).status_code == 200
    for path in ("/health", "/status", "/metrics", "/openapi.json"):
        head = stranger.head(path)
        assert stranger.get(path).status_code == head.status_code == 200 and not head.content
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=120) as browser:
        assert browser.get(shop.link).raise_for_status().url == f"{shop.url}/review"
        assert browser.get(shop.url).status_code == 200
        browser.post(f"{shop.url}/logout").raise_for_status()
        assert browser.get(shop.url).status_code == 401


def test_a_token_lasts_until_others_can_read_it_and_a_read_only_server_leaves_no_file(tmp_path):
    def token(read_only=False):
        with own_token_file(tmp_path, read_only) as path:
            assert not path.stat().st_mode & 0o077
            return path.read_text()

    assert token(read_only=True) != token(read_only=True) and not list(tmp_path.iterdir())
    first = token()
    assert token() == token(read_only=True) == first
    (path,) = tmp_path.iterdir()
    path.chmod(0o640)
    assert first not in (token(read_only=True), token())


@pytest.mark.slow
def test_a_request_that_lacks_a_column_in_all_its_rows_is_refused(shop):
    misspelt = {name.replace("amount", "amont"): cell for name, cell in ROW.items()}
    for path in ("/predict", "/learn"):
        assert 'Is "amont" meant for "amount"?' in shop.post(path, [misspelt], 422)["detail"]
    assert "null" in shop.post("/predict", [{}], 422)["detail"]
    (empty,) = shop.post("/predict", [ROW | {"amount": None}])["predictions"]
    assert shop.post("/predict", [misspelt, ROW])["predictions"][0] == empty


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", ["/learn?force=true", "/correct?column=x", "/predict?explane=1", "/predict?id=a&id=b", "/predict?rows=1"]
)
def test_an_option_in_the_wrong_place_is_refused(shop, path):
    assert path.partition("?")[2].partition("=")[0] in shop.post(path, [ROW], 422)["detail"]


def stalled(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/predict", b'{"rows": [', JSON | {"Content-Length": "100"})
    return connection


@pytest.mark.slow
def test_a_stalled_client_is_dropped_and_a_stopping_server_finishes_only_the_work_under_way(serving, copy_of_orders):
    with serving("serve", folder := copy_of_orders()) as server, ThreadPoolExecutor(1) as client:
        with ModelFolder(folder).locked():
            learning = client.submit(server.post, "/learn", orders(20, 1))
            answer = stalled(server).getresponse()
            assert answer.status == 408 and answer.will_close
            connection = stalled(server)
            server.stranger.get("/health")  # so the server has taken up the stalled request too
            server.process.terminate()
            assert connection.getresponse().status == 503
        assert learning.result()["learnt"] == 20 and server.process.wait(60) == 0

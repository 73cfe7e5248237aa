"""The API of a real server, against the commands on the same model."""

import base64
import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import polars as pl
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from support import orders, pictures, same, sentences

from driftsieve.store.folder import ModelFolder

pytestmark = pytest.mark.slow


def as_written(predictions):
    """In the columns of `predict --proba`."""
    return [
        {"id": own["id"], "prediction": own["prediction"] or "", "confidence": own["confidence"]}
        | {f"p_{label}": share for label, share in own["probabilities"].items()}
        | {f"{key}_{n}": value for n, reason in enumerate(own.get("reasons", ()), 1) for key, value in reason.items()}
        | own.get("kept", {})
        for own in predictions
    ]


def assert_equal(answer, outcome):
    assert [
        {name: str(cell) for name, cell in row.items()} for row in as_written(answer["predictions"])
    ] == outcome.rows


def figures(server):
    families = text_string_to_metric_families(server.client.get("/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return {(sample.name.removeprefix("driftsieve_"), *sample.labels.values()): sample.value for sample in samples}


def test_predictions_and_their_options_are_those_of_the_command(shop, cli):
    (rows := orders(150, 1).drop("label")).write_csv("new.csv")
    answer = shop.post("/predict", rows)
    assert_equal(answer, cli("predict", shop.folder, "new.csv", "--proba"))
    assert answer["commit"] == max(ModelFolder(shop.folder).commits())
    assert shop.post("/predict", rows[7:8])["predictions"] == answer["predictions"][7:8]
    assert shop.post("/predict", [])["predictions"] == []

    sure = sorted(own["confidence"] for own in answer["predictions"])[30]
    options = {"threshold": {"late": 0.3}, "min_confidence": sure, "class_weight": {"late": 2}, "keep": ["city"]}
    flags = ["--threshold", "late=0.3", "--min-confidence", sure, "--class-weight", "late=2", "--keep", "city"]
    answer = shop.post("/predict", rows, explain=True, **options)
    assert_equal(answer, cli("predict", shop.folder, "new.csv", "--proba", "--explain", *flags))
    assert {own["prediction"] for own in answer["predictions"]} == {"fine", "late", None}


def test_learning_and_correcting_give_the_state_that_the_commands_give(shop, cli, monkeypatch):
    shutil.copytree(shop.folder, "twin")
    (rows := orders(200, 2)).write_csv("day.csv")
    learnt, expected = shop.post("/learn", rows), cli("learn", "twin", "day.csv", "--json").json
    assert learnt["learnt"] == 200 and learnt == expected | {"warnings": learnt["warnings"]}
    (fixes := rows[:5].select(id="order", label=pl.lit("late"))).write_csv("fixes.csv")
    corrected = shop.post("/correct", fixes)
    assert f"Replaced {corrected['replaced']} label" in cli("correct", "twin", "fixes.csv").out
    assert corrected["replaced"] == (rows[:5]["label"] == "fine").sum() > 0
    assert same(*(ModelFolder(folder).read()["driver"] for folder in ("twin", shop.folder)))
    again = shop.post("/correct", fixes)
    assert again["unchanged"] == 5 and again["commit"] == corrected["commit"] == learnt["commit"] + 1
    monkeypatch.chdir(shop.folder.parent)
    assert shop.get("/status") == cli("status", "model", "--json").json | {"commit": corrected["commit"]}


def test_sources_weights_and_a_sheet_give_the_state_that_the_commands_give(shop, cli):
    shutil.copytree(shop.folder, "twin")
    who, worth = pl.Series(["ann", "bob", "cy"] * 20), pl.Series([0, 0.5, 1, 3] * 15, strict=False)
    (first := orders(60, 11).with_columns(who=who, worth=worth)).write_csv("first.csv")
    (votes := first[:8].with_columns(who=pl.lit("dee"))).write_csv("votes.csv")
    learnt = shop.post("/learn", first, source="who", weight="worth")
    assert (learnt["learnt"], learnt["weightless"]) == (45, 15)
    assert shop.post("/learn", votes)["further_votes"] == 6  # the columns are remembered
    assert {own["source"] for own in shop.get("/status")["sources"]} == {"ann", "bob", "cy", "dee"}
    assert "row 1: the weight" in shop.post("/learn", first[:2].with_columns(worth=pl.Series([1, -1])), 422)["detail"]
    cli("learn", "twin", "first.csv", "votes.csv", "--source", "who", "--weight", "worth")

    sheet = cli("review", shop.folder, "-n", 6).rows
    assert sheet == cli("review", "twin", "-n", 6).rows
    sheet[0]["reviewed"], sheet[1]["reviewed"] = sheet[0]["given"], {"late": "fine", "fine": "late"}[sheet[1]["given"]]
    assert "row 1" in shop.post("/correct", [sheet[0], sheet[1] | {"reviewed": "lost"}], 422)["detail"]
    corrected = shop.post("/correct", sheet)
    assert [corrected[name] for name in ("confirmed", "replaced", "added")] == [1, 1, 0]
    pl.DataFrame(sheet).write_csv("sheet.csv")
    cli("correct", "twin", "sheet.csv")
    assert same(*(ModelFolder(folder).read()["driver"] for folder in ("twin", shop.folder)))


def test_only_a_key_makes_a_request_a_repeat(shop):
    rows = orders(30, 3).drop("order")

    def send(key, rows=rows, **options):
        return shop.client.post("/learn", json={"rows": rows.to_dicts(), **options}, headers={"Idempotency-Key": key})

    assert [shop.post("/learn", rows[:1])["learnt"] for _ in range(2)] == [1, 1]
    with ThreadPoolExecutor(3) as clients:
        answers = [answer.json() for answer in clients.map(send, "aaa")]
    assert sorted(answer["learnt"] for answer in answers) == [0, 0, 30]
    assert len({answer["commit"] for answer in answers}) == 1
    assert send("b", force=True).json()["learnt"] == 30
    assert send("b", force=True).json()["learnt"] == 0  # a retry of a forced request is a retry too
    for other in (send("a", rows[1:]), send("a", rows.with_columns(label=pl.lit("late"))), send("a", bad_cells="gap")):
        assert other.status_code == 422 and "Idempotency-Key" in other.json()["detail"]


def test_a_key_outlasts_a_restart_and_other_commits(serving, copy_of_orders, cli):
    request = {"json": {"rows": orders(30, 3).drop("order").to_dicts()}, "headers": {"Idempotency-Key": "order-17"}}
    with serving("serve", folder := copy_of_orders()) as server:
        assert server.client.post("/learn", **request).json()["learnt"] == 30
        server.stop()
        cli("review", folder, "-n", 1)
        server.start()
        again = server.client.post("/learn", **request).json()
    assert again["learnt"] == 0 and "Idempotency-Key" in again["warnings"][0]


def test_a_refused_request_does_not_use_up_its_key(shop):
    rows, key = orders(5, 14).drop("order").to_dicts(), {"Idempotency-Key": "mended"}
    assert shop.client.post("/learn", json={"rows": [rows[0] | {"amount": "lots"}]}, headers=key).status_code == 422
    assert shop.client.post("/learn", json={"rows": rows}, headers=key).json()["learnt"] == 5


def test_a_stored_threshold_is_followed_unless_the_request_has_its_own_rule(serving, copy_of_orders, cli):
    (rows := orders(200, 1).drop("label")).write_csv("new.csv")
    cli("learn", folder := copy_of_orders(), "--threshold", "late=share:0.9")
    late = []
    with serving("serve", folder) as server:
        for rule, flag in [(None, None), ("none", "none"), ({"late": "share:0.05"}, "late=share:0.05")]:
            answer = server.post("/predict", rows, threshold=rule)
            assert_equal(answer, cli("predict", folder, "new.csv", "--proba", *["--threshold", flag] * bool(flag)))
            late.append([own["prediction"] for own in answer["predictions"]].count("late"))
        assert "recall:R" in server.post("/predict", rows, 422, threshold={"late": "best"})["detail"]
    assert late[0] - 30 > late[1] > 30 > late[2]


def test_the_status_that_anyone_may_read_does_not_say_where_the_model_is(serving, learn):
    frame = orders(600).with_columns(pl.col("label").shuffle(0))
    with serving("serve", folder := learn(frame, "--batch-size", 200)) as server:
        answer = server.stranger.get("/status")
    assert answer.json()["verdict"]["next"].startswith("driftsieve review model ")
    assert str(folder) not in answer.text


def test_tracked_rows_are_learnt_from_ids_and_labels(shop):
    rows = orders(40, 4)
    shop.post("/predict", rows.drop("label"), track=True)
    assert shop.get("/status")["tracked_rows"] == 40
    assert shop.post("/learn", rows.select("label", id="order"))["learnt"] == 40


def test_a_bad_row_is_named_and_nothing_changes(shop):
    rows, before = orders(50, 5).to_dicts(), shop.get("/status")
    rows[31]["amount"] = "lots"
    for path, options in [("/predict", {"track": True}), ("/learn", {}), ("/correct", {})]:
        detail = shop.post(path, rows, 422, **options)["detail"]
        assert "row 31" in detail and '"amount"' in detail and '"lots"' in detail
    assert shop.get("/status") == before
    assert any('"amount" has 1 cell' in text for text in shop.post("/predict", rows, bad_cells="gap")["warnings"])
    assert 'Did you mean "explain"' in shop.post("/predict", [], 422, explane=True)["detail"]


def test_predictions_go_on_while_a_write_waits_for_another_writer(shop):
    commit = shop.get("/health")["commit"]
    with ThreadPoolExecutor(1) as client:
        with ModelFolder(shop.folder).locked():
            learning = client.submit(shop.post, "/learn", orders(20, 6))
            assert {shop.post("/predict", orders(n))["commit"] for n in [1, 200] * 5} == {commit}
            assert not learning.done()
        assert learning.result()["commit"] == shop.post("/predict", orders(1))["commit"] == commit + 1


def test_a_commit_of_the_command_line_is_taken_up_and_a_damaged_one_is_not(shop, cli):
    first, done = shop.get("/health")["commit"], Event()

    def keep_asking():
        return [shop.post("/predict", orders(1))["commit"] for _ in iter(done.is_set, True)]

    orders(100, 7).write_csv("day.csv")
    with ThreadPoolExecutor(1) as client:
        commits = client.submit(keep_asking)
        try:
            cli("learn", shop.folder, "day.csv")
            shop.until(lambda health: health["commit"] == first + 1)
            good = shop.post("/predict", orders(5))
            shutil.copytree(shop.folder / f"commit-{first + 1:06d}", shop.folder / "copy")
            (shop.folder / "copy" / "state").write_bytes(b"torn")
            (shop.folder / "copy").rename(shop.folder / f"commit-{first + 2:06d}")
            health = shop.until(lambda health: health["status"] == "degraded")
        finally:
            done.set()
    assert commits.result() == sorted(commits.result()) and set(commits.result()) == {first, first + 1}
    assert f"commit {first + 2} is damaged" in health["problem"] and str(shop.folder) not in health["problem"]
    assert shop.post("/predict", orders(5)) == good and figures(shop)["degraded",] == 1
    assert "rollback" in shop.post("/learn", orders(5, 8), 503)["detail"]
    cli("rollback", shop.folder, "--to", first + 1)
    assert shop.until(lambda health: health["status"] == "ok")["commit"] == first + 3


def test_metrics_count_requests_and_hold_the_alerts_of_check_and_the_estimates_of_status(shop, cli):
    before = figures(shop)
    (rows := orders(300, 9).drop("label").with_columns(pl.col("amount") * 100)).write_csv("cents.csv")
    predicted = [
        own["prediction"] for n in range(3) for own in shop.post("/predict", rows.slice(100 * n, 100))["predictions"]
    ]
    shop.client.get("/no/such/page")
    after, status = figures(shop), shop.get("/status")

    def added(*key):
        return after[key] - before.get(key, 0)

    assert added("requests_total", "/predict", "200") == added("request_seconds_count", "/predict") == 3
    assert added("requests_total", "other", "404") == 1
    assert added("predictions_total", "late") == predicted.count("late")
    alerts = cli("check", shop.folder, "cents.csv", "--json", expect=1).json["alerts"]
    assert {key[1:]: value for key, value in after.items() if key[0] == "alert_severity"} == {
        (own["column"] or "", own["kind"]): own["severity"] for own in alerts
    }
    assert [after["noise_rate_low",], after["noise_rate_high",]] == status["noise_interval"]
    assert after["clean_accuracy",] == status["clean_accuracy"] and after["commit",] == status["commit"]


def test_openapi_describes_the_routes_and_no_page_loads_it_from_elsewhere(shop):
    paths = shop.get("/openapi.json")["paths"]
    assert set(paths) == {"/predict", "/learn", "/correct", "/status", "/health", "/metrics"}
    assert "explain" in paths["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert shop.client.get("/docs").status_code == shop.client.get("/redoc").status_code == 404


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_images_and_texts_are_predicted_as_the_command_does_and_never_read_from_a_path(
    serving, learn, cli, image_encoder, text_encoder
):
    pixels, labels = pictures(44)
    paths = [Path(f"{row}.png").resolve() for row in range(44)]
    for path, own in zip(paths, pixels, strict=True):
        path.write_bytes(png(own))
    frame = pl.DataFrame({"x0": list(map(str, paths)), "label": labels})
    frame[40:].write_csv("images.csv")
    encoded = [base64.b64encode(path.read_bytes()).decode() for path in paths[40:]]
    with serving("serve", folder := learn(frame[:40], "--encoder", image_encoder)) as server:
        answer = server.post("/predict", [{"x0": f"data:image/png;base64,{own}"} for own in encoded])
        assert_equal(answer, cli("predict", folder, "images.csv", "--proba"))
        files = [("image", (path.name, path.read_bytes())) for path in paths[40:]]
        uploaded = server.client.post("/predict", files=files).json()["predictions"]
        assert uploaded == [own | {"id": f"{40 + own['id']}.png"} for own in answer["predictions"]]
        broken = server.client.post("/predict", files=[*files, ("image", ("cut.png", files[0][1][1][:90]))])
        assert broken.status_code == 422 and 'row 4: column "x0" holds no image' in broken.json()["detail"]

        named = [str(paths[0]), paths[0].as_uri(), {"bytes": None, "path": str(paths[0])}, f"{server.url}/0.png"]
        for path in ("/predict", "/learn", "/correct"):
            for row in [{"x0": cell, "label": "red"} for cell in named] + [{" X0": named[0]}, {"0": named[0]}]:
                assert "reads no path" in server.post(path, [row], 422)["detail"]
        rows = [{"x0": own, "label": label} for own, label in zip(encoded, labels[40:], strict=True)]
        assert server.post("/learn", rows)["learnt"] == 4

        drawn = server.client.post("/review/draw?reviewer=reviewer").json()["rows"][0]
        jpeg = server.client.get("/review/picture", params={"ticket": drawn["ticket"], "column": "x0"}).content
        red, _, blue = Image.open(io.BytesIO(jpeg)).resize((1, 1)).getpixel((0, 0))
        assert drawn["given"] == ("red" if red > blue else "blue")
        sheet = [row | {"reviewed": row["given"]} for row in cli("review", folder, "-n", 9).rows]
        assert any(row["x0"].endswith(".png") for row in sheet)
        assert server.post("/correct", sheet)["confirmed"] == 9

        # The folder now gets a model of texts, which the same server takes up.
        texts, labels = sentences(70)
        frame = pl.DataFrame({"text": texts, "label": labels})
        frame[60:].write_csv("texts.csv")
        other = learn(frame[:60], "--encoder", text_encoder)
        folder.rename(folder.with_name("old"))
        other.rename(folder)
        server.until(lambda health: health == {"status": "ok", "commit": 1, "problem": None})
        assert_equal(server.post("/predict", frame[60:]), cli("predict", folder, "texts.csv", "--proba"))


def test_metrics_have_the_format_that_is_asked_for_and_no_control_characters(serving, learn):
    frame = orders(60).with_columns(label="\x1b[2J" + pl.col("label") + "\r!")
    with serving("serve", learn(frame)) as server:
        server.post("/predict", frame)
        plain = server.client.get("/metrics")
        asked = server.client.get("/metrics", headers={"Accept": "application/openmetrics-text; version=1.0.0"})
    assert plain.headers["content-type"].startswith("text/plain") and "[2Jlate" in plain.text
    assert asked.headers["content-type"].startswith("application/openmetrics-text") and asked.text.endswith("# EOF\n")
    assert (plain.text + asked.text).replace("\n", "").isprintable()


def test_a_named_commit_is_served_read_only(shop, serving):
    commit = shop.get("/health")["commit"]
    with serving("serve", f"{shop.folder}@{commit}") as server:
        assert shop.post("/learn", orders(5, 12))["commit"] == commit + 1
        assert "read-only" in server.post("/learn", orders(5, 13), 403)["detail"]
        assert server.post("/predict", orders(1))["commit"] == commit

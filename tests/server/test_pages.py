"""The pages of a real server, in Chromium."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright
from support import blobs, flip, orders, unavailable

from driftsieve.model.status import headline
from driftsieve.store.rounds import LOCK, Rounds

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=document.title='run'>"
PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    expect.set_options(timeout=60_000)
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[only_loopback])


@pytest.fixture
def visit(browser):
    """Opens a page as a new reviewer. It may ask no other host for anything, and its scripts may not fail."""
    pages, faults = [], []

    def visit(server, path, **options):
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda own: own.url.startswith((server.url, "data:")) or faults.append(own.url))
        page.goto(server.url + path)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def press(page, keys, tally):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#tally")).to_contain_text(tally)


def held(folder):
    """The rows of each round, in the order in which the rounds were drawn."""
    return [own.rows for own in Rounds(folder).read().values()]


def test_a_round_by_keyboard_survives_a_reload_and_a_restart_and_corrects_the_model(
    serving, learn, visit, tmp_path, cli
):
    x, y = blobs(40, range(12), width=12)
    y[:12] = range(12)
    names = np.array([MARKUP, *(f"class {letter}" for letter in "abcdefghij"), "Zürich"])
    frame = pl.DataFrame(x[:, :3], [MARKUP, "a", "b"]).with_columns(
        note=pl.lit(MARKUP * 5), label=names[flip(y, 0.1, 12)]
    )
    (tmp_path / "token").write_text("s3cret")
    with serving("serve", folder := learn(frame), "--token-file", tmp_path / "token") as server:

        def signed_in(**options):
            page = visit(server, "/review", **options)
            page.fill("#token", "s3cret")
            page.keyboard.press("Enter")
            expect(page.locator("#waiting")).to_be_hidden()
            return page

        page = visit(server, "/review")
        page.fill("#token", "guess")
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_have_text("That is not the token.")
        page = signed_in()
        expect(page.locator("#place")).to_have_text("Row 1 of 25")
        (rows,) = held(folder)
        assert MARKUP * 5 in page.inner_text("#row") and page.locator("img").count() == 0
        assert (page.inner_text("#suggested"), page.text_content("#given")) == (rows[0].suggested, rows[0].given)

        press(page, ["Enter", "g", "s", "s"], "2 skipped")
        with FileLock(folder / LOCK):  # the search begins while the undo waits
            press(page, "u/z", "2 skipped")
        expect(page.locator("#place")).to_have_text("Row 4 of 25")
        press(page, [*"uri", "Enter"], "1 skipped")
        expect(page.locator("#place")).to_have_text("Row 5 of 25")
        answers = [rows[0].suggested, rows[1].given, None, "Zürich", None]
        assert [row.reviewed for row in held(folder)[0][:5]] == answers

        server.stop()
        page.keyboard.press("g")
        expect(page.locator("#notice")).to_contain_text("does not answer")
        server.start()
        page.reload()
        expect(page.locator("#place")).to_have_text("Row 5 of 25")

        phone = signed_in(viewport=PHONE, has_touch=True)
        expect(phone.locator("#place")).to_have_text("Row 1 of 15")
        assert len({row.ticket for own in held(folder) for row in own}) == 40
        assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        expect(phone.locator("#accept")).to_be_in_viewport()
        phone.tap("#skip")
        expect(phone.locator("#place")).to_have_text("Row 2 of 15")
        expect(signed_in().locator("#empty")).to_contain_text("driftsieve learn", use_inner_text=True)

        before = cli("status", folder, "--json").json
        page.keyboard.press("w")
        replaced = sum(label not in (None, row.given) for label, row in zip(answers, rows, strict=False))
        expect(page.locator("#outcome")).to_contain_text(f"replaced {replaced} label")
        after = cli("status", folder, "--json").json
        assert (before["reviewed_rows"], after["reviewed_rows"]) == (0, 3)
        for cell, status in zip(
            page.locator("#moves tbody tr").first.locator("td").all(), (before, after), strict=True
        ):
            assert re.findall(r"[\d.]+%", cell.inner_text()) == re.findall(
                r"[\d.]+%", dict(headline(status))["noise rate"]
            )
        page.keyboard.press("Enter")
        expect(page.locator("#place")).to_have_text("Row 1 of 21")
        assert page.title() == "Review model · driftsieve"


def test_the_report_follows_commits_and_another_origin_gets_nothing(shop, visit, browser):
    page, status = visit(shop, f"/?token={shop.token}"), shop.get("/status")
    expect(page.locator("dl")).to_contain_text(f"rows{status['rows']:,}")
    assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth > 0)")
    commit = shop.post("/learn", orders(25, 20))["commit"]
    expect(page.locator("dl")).to_contain_text(f"rows{status['rows'] + 25:,}")

    other = browser.new_page()
    other.goto(f"http://localhost:{shop.port}/health")  # the same server under another name is another site
    attempts = """async (url) => {
        await fetch(`${url}/review/draw?reviewer=intruder`, {method: "POST", mode: "no-cors"}).catch(() => {});
        return fetch(`${url}/status`).then(() => "read", () => "refused");
    }"""
    assert other.evaluate(attempts, shop.url) == "refused" and shop.get("/health")["commit"] == commit
    assert 'route="/review/draw",status="403"' in shop.client.get("/metrics").text


def test_the_demo_serves_digits_to_review_by_their_own_keys(serving, visit):
    with serving("demo", "--serve") as server:
        page = visit(server, f"/review?token={server.token}")
        expect(page.locator("#row canvas")).to_be_visible()
        assert page.evaluate(
            "document.querySelector('canvas').getContext('2d').getImageData(0, 0, 8, 8).data.includes(255)"
        )
        press(page, [page.text_content("#given")], "1 kept")
        press(page, ["Enter"] * 24, "0 skipped")
        expect(page.locator("#finished")).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.locator("#basis")).to_contain_text("25 reviewed rows")

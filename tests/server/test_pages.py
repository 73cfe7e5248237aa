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
from driftsieve.store.rounds import FILE, LOCK, Rounds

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
    """Opens a page as a new reviewer, or in a tab `beside` another.

    It may ask no other host for anything, and its scripts may not fail.
    """
    pages, faults = [], []

    def visit(server, path, beside=None, script=None, **options):
        page = (beside.context if beside else browser.new_context(**options)).new_page()
        pages.append(page)
        if script:
            page.add_init_script(script)
        allowed = (server.url, f"http://localhost:{server.port}", "data:")
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda own: own.url.startswith(allowed) or faults.append(own.url))
        page.goto(path if path.startswith("http") else server.url + path)
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert not faults


def ready(page):
    """Wait until the page takes input."""
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def press(page, keys, tally):
    for key in keys:
        ready(page).keyboard.press(key)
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

        press(page, ["Enter", "Alt+g", "Alt+s", "Alt+s"], "2 skipped")
        with FileLock(folder / LOCK):  # the search begins while the undo waits
            press(page, ["Alt+u"], "2 skipped")
            page.keyboard.press("z")
        expect(page.locator("#place")).to_have_text("Row 4 of 25")
        press(page, [*"uri", "Enter"], "1 skipped")
        expect(page.locator("#place")).to_have_text("Row 5 of 25")
        answers = [rows[0].suggested, rows[1].given, None, "Zürich", None]
        assert [row.reviewed for row in held(folder)[0][:5]] == answers

        server.stop()
        ready(page).keyboard.press("Alt+g")
        expect(page.locator("#notice")).to_contain_text("does not answer")
        server.start()
        page.reload()
        expect(page.locator("#place")).to_have_text("Row 5 of 25")

        phone = signed_in(viewport=PHONE, has_touch=True)
        expect(phone.locator("#place")).to_have_text("Row 1 of 15")
        assert len({row.ticket for own in held(folder) for row in own}) == 40
        assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        expect(phone.locator("#accept")).to_be_in_viewport()
        ready(phone).tap("#skip")
        expect(phone.locator("#place")).to_have_text("Row 2 of 15")
        expect(signed_in().locator("#empty")).to_contain_text("driftsieve learn", use_inner_text=True)

        before = cli("status", folder, "--json").json
        ready(page).keyboard.press("Alt+w")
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
        ready(page).keyboard.press("Enter")
        expect(page.locator("#place")).to_have_text("Row 1 of 21")
        assert page.title() == "Review model · driftsieve"


def test_the_report_follows_commits_and_another_origin_gets_nothing(shop, visit, browser):
    page, status = visit(shop, f"/?token={shop.token}"), shop.get("/status")
    expect(page.locator("dl")).to_contain_text(f"rows{status['rows']:,}")
    assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth > 0)")
    page.click("#review summary")
    page.fill("[data-searches=columns]", "amount")
    commit = shop.post("/learn", orders(25, 20))["commit"]
    expect(page.locator("dl")).to_contain_text(f"rows{status['rows'] + 25:,}")
    expect(page.locator("#columns tbody tr:visible")).to_have_count(1)
    expect(page.locator("[data-searches=columns]")).to_be_focused()
    expect(page.locator("#suspects")).to_be_visible()
    page.click("#leave")
    expect(page.locator("#token")).to_be_visible()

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
        assert str(server.token_file.parent) in server.log.read_text().partition("Serving on")[0]
        expect(page.locator("#row canvas")).to_be_visible()
        assert page.evaluate(
            "document.querySelector('canvas').getContext('2d').getImageData(0, 0, 8, 8).data.includes(255)"
        )
        press(page, [page.text_content("#given")], "1 kept")
        press(page, ["Enter"] * 24, "0 skipped")
        expect(page.locator("#finished")).to_be_visible()
        ready(page).keyboard.press("Enter")
        expect(page.locator("#basis")).to_contain_text("25 reviewed rows")


@pytest.fixture(scope="module")
def many(serving, learn):
    """A server of 30 classes, whose names hold the letters of the shortcuts."""
    x, y = blobs(600, range(30), width=30)
    names = np.array(["weapons", "stalking", "''=quoted", *(f"class {number}" for number in range(27))])
    with serving("serve", folder := learn(pl.DataFrame(x).with_columns(label=names[y]))) as server:
        server.folder = folder
        yield server


@pytest.fixture
def reviewer(many, visit):
    (many.folder / FILE).unlink(missing_ok=True)
    return lambda **options: ready(visit(many, many.link, **options))


def answers(folder):
    return [row.reviewed or "skipped" for own in held(folder) for row in own if not row.is_open]


def test_only_a_row_that_was_seen_gets_an_answer(many, reviewer):
    page = reviewer()
    with FileLock(many.folder / LOCK):  # the first answer is on its way
        page.click("#skip", click_count=3)
        page.keyboard.press("Enter")
    expect(ready(page).locator("#place")).to_have_text("Row 2 of 25")
    # The second tap comes just as the next row appears.
    page.evaluate("new MutationObserver(() => skip.click()).observe(document.getElementById('row'), {childList: true})")
    page.click("#skip")
    expect(ready(page).locator("#place")).to_have_text("Row 3 of 25")
    assert answers(many.folder) == ["skipped"] * 2


def test_a_second_tab_is_the_same_reviewer_under_either_name_and_overwrites_nothing(many, reviewer, visit):
    first = reviewer()
    second = ready(visit(many, f"http://localhost:{many.port}/review", beside=first))
    assert len(held(many.folder)) == 1
    second.route("**/health", lambda route: route.abort())
    first.click("#skip")
    expect(first.locator("#place")).to_have_text("Row 2 of 25")
    ready(second).click("#accept")
    expect(second.locator("#notice")).to_contain_text("another tab")
    expect(second.locator("#place")).to_have_text("Row 2 of 25")
    assert answers(many.folder) == ["skipped"]


def test_typing_a_name_fires_no_shortcut_and_every_class_can_be_saved(many, reviewer):
    page, names = reviewer(), ["stalking", "weapons", "'=quoted"]
    assert page.locator("#classes button").count() == 30
    for number, name in enumerate(names, 2):
        page.keyboard.type(name)
        press(page, ["Enter"], "0 skipped")
        expect(page.locator("#place")).to_have_text(f"Row {number} of 25")
    ready(page).click("#classes button:has-text('class 26')")
    expect(page.locator("#place")).to_have_text("Row 5 of 25")
    assert answers(many.folder) == [*names, "class 26"]
    ready(page).click("#save")
    expect(page.locator("#outcome")).to_contain_text("You replaced")


def test_a_save_whose_reply_is_lost_is_not_called_unsaved(many, reviewer):
    page, before = reviewer(), many.get("/status")["reviewed_rows"]
    press(page, ["Alt+g"], "1 kept")
    page.route("**/review/save*", lambda route: route.abort(), times=1)
    ready(page).click("#save")
    expect(page.locator("#notice")).to_contain_text("may or may not be saved")
    page.route("**/review/save*", lambda route: (route.fetch(), route.abort()))
    ready(page).click("#save")
    expect(page.locator("#outcome")).to_contain_text("your answers are saved")
    assert many.get("/status")["reviewed_rows"] == before + 1


def test_without_local_storage_a_round_survives_a_reload(many, reviewer):
    page = reviewer(script="Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied'); }})")
    press(page, ["Alt+s"], "1 skipped")
    page.reload()
    expect(page.locator("#place")).to_have_text("Row 2 of 25")


@pytest.mark.parametrize("size", [(390, 700), (667, 375), (844, 390)])
def test_on_a_phone_the_row_the_classes_and_an_error_can_be_seen(reviewer, size):
    page = reviewer(viewport=dict(zip(("width", "height"), size, strict=True)))
    first_cell = page.locator("#row dd").first.bounding_box()
    at_cell = "([x, y]) => document.elementFromPoint(x + 2, y + 2).tagName"
    assert page.evaluate(at_cell, [first_cell["x"], first_cell["y"]]) == "DD"
    for part in ("#accept", "#search", "#skip"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    page.route("**/review/answer*", lambda route: route.abort())
    page.evaluate("scrollTo(0, 10000)")
    page.click("#accept")
    expect(page.locator("#notice")).to_be_in_viewport(ratio=0.99)


def test_an_open_page_follows_the_model_and_says_what_became_of_its_answers(serving, learn, visit, cli):
    x, y = blobs(200, range(2))
    frame = pl.DataFrame(x.astype(float)).with_columns(
        id=pl.format("r{}", pl.int_range(200)), label=pl.Series(y + 1).cast(str)
    )
    with serving("serve", folder := learn(frame, "--id", "id")) as server:
        page = ready(visit(server, server.link))
        (rows,) = held(folder)
        relabelled = frame.filter(id=rows[0].id).with_columns(label=pl.lit("new"))
        server.post("/learn", pl.concat([relabelled, frame[:1].with_columns(id=pl.lit("z"), label=pl.lit("0"))]))
        expect(page.locator("#given")).to_have_text("new")
        expect(page.locator("#notice")).to_contain_text("classes have changed")
        press(page, "103", "0 skipped")
        expect(page.locator("#place")).to_have_text("Row 4 of 25")
        assert answers(folder) == ["1", "0", "new"]

        def as_if_too_old(route):
            reply = route.fetch().json()
            route.fulfill(json=reply | {"outcome": reply["outcome"] | {"replaced": 0, "too_old": 2}})

        page.route("**/review/save*", as_if_too_old)
        ready(page).keyboard.press("w")
        expect(page.locator("#outcome")).to_contain_text(re.compile("replaced 0 labels.* 2 rows had become too old"))

        ready(page).keyboard.press("Enter")
        press(page, "gg", "2 kept")
        cli("learn", folder, folder.with_name("rows.csv"), "--review-pool", 0)
        page.reload()
        expect(page.locator("#tally")).to_contain_text("2 kept")
        cli("rollback", folder, "--to", 1)
        expect(page.locator("#notice")).to_contain_text("2 of your unsaved answers")

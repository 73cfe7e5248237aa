import base64
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from support import blobs, flip, pictures, unavailable

from driftsieve import StreamClassifier
from driftsieve.report.inputs import period

MARKUP = "<img src=x onerror=document.title='run'>"
OVERFLOW = "[document.documentElement, ...document.querySelectorAll('.wide')].map(e => e.scrollWidth - e.clientWidth)"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


def opened(browser, path):
    """The page, once it has shown that it asks for nothing else and that all its pictures draw."""
    page, requests = browser.new_page(offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(path).resolve().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    return page


@pytest.mark.slow
def test_the_page_has_charts_events_and_suspects_and_users_text_stays_text(cli, browser):
    x, y = blobs(1500)
    x[1000:, 0] += 9
    frame = pl.DataFrame(x, [MARKUP, *"abcde"]).with_columns(label=np.array([MARKUP, "$x^$", "{{ 7 }}"])[flip(y, 0.2)])
    frame.write_csv("rows.csv")
    cli(
        "learn",
        "model",
        "rows.csv",
        "--target",
        "label",
        "--method",
        "cnldd",
        "--batch-size",
        250,
        "--buffer-size",
        200,
    )
    cli("report", "model", "-o", "report.html")
    page = opened(browser, "report.html")
    assert page.title() == "model · driftsieve" and page.locator("img").count() == 7
    assert f"the inputs moved ({MARKUP}" in page.locator("#events").inner_text()
    assert all(label in page.locator("#matrix").inner_text() for label in frame["label"].unique())
    assert page.locator("#columns tbody th").count() == 6 and page.locator("#columns svg").count() == 6
    assert "step 6\nmedian 9." in page.locator("#columns tbody tr", has_text=MARKUP).inner_text()
    suspects = page.locator("#suspects tbody tr:visible")
    assert suspects.count() == 0
    page.click("#review summary")
    texts = suspects.all_inner_texts()
    page.fill("#review input", "$X^$")
    given, suggested = (
        page.locator(f"#suspects [data-title={name}]").all_text_contents() for name in ("given", "suggested")
    )
    assert all(map(str.__ne__, given, suggested))
    assert len(texts) == 100 and 0 < suspects.count() == sum("$x^$" in text for text in texts) < 100


@pytest.mark.slow
def test_suspect_images_have_thumbnails_and_one_batch_is_enough(browser, image_encoder, tmp_path):
    images, labels = pictures(60)
    labels[:4] = labels[:4][::-1]
    StreamClassifier(encoder=image_encoder).fit(images, labels).report(tmp_path / "report.html")
    page = opened(browser, tmp_path / "report.html")
    page.click("#review summary")
    assert page.locator("#suspects img").count() >= 4
    assert sorted(page.locator("#suspects td:first-child").all_inner_texts()[:4]) == list("0123")


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0.3, 3.0])
def test_an_exact_matrix_and_line_are_drawn_only_where_noise_is_told_from_overlap(spread, tmp_path):
    x, y = blobs(2000, spread=spread)
    model = StreamClassifier(options={"random_features": 16}).fit(x, flip(y, 0.1))
    model.report(tmp_path / "report.html")
    page, is_clear = (tmp_path / "report.html").read_text("utf-8"), spread < 1
    chart = re.search(r'alt="Label noise over time" src="[^,]*,([^"]*)', page)[1]
    assert model.status()["noise_is_clear"] == is_clear
    assert (b'id="estimate"' in base64.b64decode(chart)) == ("background: rgba(" in page) == is_clear


@pytest.mark.slow
def test_all_classes_fit_a_phone_in_reading_order_and_paper_gets_every_section(browser, tmp_path):
    x, y = blobs(1800, range(30), width=30)
    names = np.array([f"שם {letter}" for letter in "אבגדהוזחטיכלמנסעפצקרשתךםןףץ"] + ["w" * 60, "b", "c"])
    StreamClassifier(batch_size=600).fit(x, names[flip(y, 0.1, 30)]).report(tmp_path / "report.html")
    page = opened(browser, tmp_path / "report.html")
    assert sorted(page.locator("#matrix tbody th").all_inner_texts()) == sorted(names)
    assert all("%" in recall for recall in page.locator("#matrix td:nth-child(3)").all_inner_texts())
    keys = [key.bounding_box() for key in page.locator("#decisions .key").all()]
    assert len(keys) > 2 and keys == sorted(keys, key=lambda box: (round(box["y"] / 10), box["x"]))

    page.fill("[data-searches=matrix]", "www")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#suspects").is_visible() and page.locator("#matrix tbody tr:visible").count() == 30
    page.set_viewport_size({"width": 390, "height": 800})
    assert not any(page.evaluate(OVERFLOW))
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("#suspects").is_hidden() and page.locator("#matrix tbody tr:visible").count() == 1


def learn_day(cli, number, labels=lambda y: y, *flags):
    """`cy` is wrong four times in ten, and the incumbent `old` three times."""
    x, y = blobs(240, seed=number)
    who = np.resize(["ann", "bob", "dee", "cy"], len(y))
    given = labels(np.where(who == "cy", flip(y, 0.4, seed=number), y))
    columns = {"label": given, "who": who, "old": flip(y, 0.3, seed=100 + number)}
    pl.DataFrame(x).with_columns(**columns).write_csv(name := f"the orders of day {number}.csv")
    cli("learn", "my model", name, "--target", "label", "--source", "who", *flags)


@pytest.mark.slow
def test_a_reader_finds_the_broken_days_and_the_worst_source_and_the_commands_work(cli, browser):
    def report():
        cli("report", "my model", "-o", "report.html")
        return opened(browser, "report.html")

    learn_day(cli, 1, lambda y: y, "--set", "random_features=16", "--incumbent", "old", "--threshold", "2=recall:0.9")
    for number in range(2, 11):
        learn_day(cli, number, (lambda y: (y + 1) % 3) if number == 3 else (lambda y: y))
    learn_day(cli, 11, np.random.default_rng(0).permutation, "--force")
    page, status, history = report(), *(cli(name, "my model", "--json").json for name in ("status", "history"))

    page.set_viewport_size({"width": 390, "height": 700})
    assert status["verdict"]["level"] == "act" and "day 11.csv" in status["verdict"]["message"]
    assert all(status["verdict"][key] in page.inner_text("#verdict") for key in ("message", "next"))
    assert page.locator("#verdict code").bounding_box()["y"] < 600
    assert page.inner_text("#dates").startswith(f"commit 11 · as of {status['commit_log'][-1]['time'][:10]}")
    assert f"{history[-1]['agreement']:.1%} agreed" in page.inner_text("dl")
    assert f"{status['thresholds'][0]['threshold']:.3g} (recall:0.9)" in page.inner_text("dl")
    shadow = page.locator("#incumbent tbody tr").first.inner_text()
    assert all(f"{status['incumbent'][side]['accuracy']:.1%}" in shadow for side in ("model", "rival"))
    assert "day 3.csv" in page.locator("#events tr", has_text="was held").locator("bdi").inner_text()

    assert page.locator("#input-3").is_visible() and page.locator("#input-2").is_hidden()
    page.click("#timeline a[href='#input-2']")
    for own in history:
        agreement = "–" if own["agreement"] is None else f"{own['agreement']:.0%}"
        row = page.inner_text(f"#input-{own['input']}")
        assert all(part in row for part in (own["name"], own["state"], agreement))
    assert history[2]["state"] == "held" and history[2]["agreement"] < 0.2
    assert [bar.get_attribute("href") for bar in page.locator("#timeline a.low").all()] == ["#input-11"]
    assert not any(page.evaluate(OVERFLOW))

    assert "day 11.csv" in cli(*shlex.split(page.inner_text("#input-11 code"))[1:]).out
    page = report()
    assert "forgotten" in page.inner_text("#input-11") and not page.locator("#input-11 code").count()
    assert page.get_attribute("#verdict", "class") != "act" and '"cy" is right' in page.inner_text(".advice")
    assert page.locator("#sources tbody th").first.inner_text() == "cy"


@pytest.mark.parametrize(
    ("first", "last", "words"),
    [
        ("2024-03-01", "2024-03-01", "2024-03-01"),
        ("2024-03-01T00:04:00", "2024-03-01T23:50:00", "2024-03-01"),
        ("2024-03-01T09:30:10", "2024-03-01T10:00:00", "2024-03-01 09:30"),
        ("2024-03-01T09:30:10", "2024-03-03", "2024-03-01 to 2024-03-03"),
        ("1990", "1995.5", "1990 to 1995.5"),
        (None, None, ""),
    ],
)
def test_a_period_is_as_exact_as_its_length_needs(first, last, words):
    assert period(first, last) == words


def test_a_model_without_a_history_has_a_report(tmp_path):
    StreamClassifier(history=0, batch_size=100).fit(*blobs(300)).report(tmp_path / "report.html")
    assert "300 learnt rows are older than the history" in (tmp_path / "report.html").read_text("utf-8")

import base64
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from support import blobs, flip, pictures, unavailable

from driftsieve import StreamClassifier

MARKUP = "<img src=x onerror=document.title='run'>"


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
    overflow = (
        "[document.documentElement, ...document.querySelectorAll('.wide')].map(e => e.scrollWidth - e.clientWidth)"
    )
    assert not any(page.evaluate(overflow))
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("#suspects").is_hidden() and page.locator("#matrix tbody tr:visible").count() == 1

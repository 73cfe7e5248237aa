"""A round and the report in Firefox and WebKit, whose Debian builds Playwright cannot drive.

They are skipped without Selenium and `geckodriver` or `WebKitWebDriver`. WebKit needs a display, as from `xvfb-run`.
"""

import os
import shutil

import numpy as np
import polars as pl
import pytest
from support import blobs

from driftsieve.store.rounds import Rounds

webdriver = pytest.importorskip("selenium.webdriver")
WebDriverWait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait
pytestmark = pytest.mark.slow


def firefox():
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


def webkit():
    return webdriver.WebKitGTK(service=webdriver.WebKitGTKService(shutil.which("WebKitWebDriver")))


@pytest.fixture(params=[(firefox, "geckodriver"), (webkit, "WebKitWebDriver")], ids=["firefox", "webkit"])
def browser(request):
    start, program = request.param
    if not shutil.which(program) or (start is webkit and not os.environ.get("DISPLAY")):
        pytest.skip(f"{program} cannot run here")
    with start() as driver:
        yield driver


def test_a_round_is_answered_and_saved_and_the_report_follows(browser, serving, learn):
    def until(script):
        return WebDriverWait(browser, 120).until(lambda _: browser.execute_script(f"return {script}"))

    def at_row(number):
        until(f"document.querySelector('main[aria-busy=false] #place')?.textContent === 'Row {number} of 25'")

    def element(selector):
        return browser.find_element("css selector", selector)

    x, y = blobs(600, range(30), width=30)
    names = np.array(["weapons", "stalking", *(f"class {number}" for number in range(28))])
    frame = pl.DataFrame(x.astype(float)).with_columns(label=names[y])
    with serving("serve", folder := learn(frame, "--batch-size", 200)) as server:
        browser.get(server.link)
        for number, name in enumerate(["stalking", "weapons"], 1):
            at_row(number)
            webdriver.ActionChains(browser).send_keys(name + webdriver.Keys.ENTER).perform()
        at_row(3)
        browser.execute_script("skip.click(); skip.click()")
        at_row(4)
        browser.refresh()
        at_row(4)
        (own,) = Rounds(folder).read().values()
        answers = [row.reviewed or "skipped" for row in own.rows if not row.is_open]
        assert answers == ["stalking", "weapons", "skipped"]
        element("#save").click()
        assert "You replaced" in until("document.getElementById('outcome').textContent")

        browser.get(server.url)
        assert until("document.images.length") and until("[...document.images].every(image => image.naturalWidth)")
        element("[data-searches=matrix]").send_keys("weapons")
        commit = server.post("/learn", frame[:5])["commit"]
        until(f"document.getElementById('dates')?.textContent.startsWith('commit {commit} ')")
        until("document.querySelectorAll('#matrix tbody tr:not([hidden])').length === 1")
        element("#leave").click()
        until("document.getElementById('token') !== null")

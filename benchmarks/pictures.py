"""The pictures of the report and of the review page, on made-up rows. It needs Chromium.

python benchmarks/pictures.py docs/guides
"""

import argparse
import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from driftsieve.cli.app import main

DAYS, ROWS = 21, 500
TEAMS = {"north": 0.03, "south": 0.04, "east": 0.03, "agency": 0.3}
"""Who labels the orders, and how often they are wrong."""
OUTCOMES = np.array(["on time", "late", "returned"])
SHIFTED, SWAPPED, SLOPPY = 8, 14, 19
"""The days on which distances move, two labels are swapped, and over a third of the labels are wrong."""


def orders(day: int) -> pl.DataFrame:
    rng = np.random.default_rng(day)
    amount = rng.lognormal(4, 0.7, ROWS).round(2)
    distance = rng.gamma(3, 100 + 90 * (day >= SHIFTED), ROWS).round()
    carrier = rng.choice(["post", "courier", "freight"], ROWS)
    is_late = distance + 150 * (carrier == "freight") > 480
    truth = np.where(amount > 110, 2, is_late)
    team = rng.choice(list(TEAMS), ROWS)
    is_wrong = rng.random(ROWS) < (0.38 if day == SLOPPY else np.array([TEAMS[name] for name in team]))
    label = (truth + is_wrong * rng.integers(1, 3, ROWS)) % 3
    columns = {
        "order": [f"A{day:02}{row:03}" for row in range(ROWS)],
        "day": date(2025, 2, 28) + timedelta(day),
        "amount": amount,
        "distance_km": distance,
        "carrier": carrier,
        "items": rng.integers(1, 6, ROWS),
        "team": team,
        "outcome": OUTCOMES[np.array([1, 0, 2])[label] if day == SWAPPED else label],
    }
    return pl.DataFrame(columns)


def learn_orders() -> None:
    names = [f"orders-03-{day:02}.csv" for day in range(1, DAYS + 1)]
    for day, name in enumerate(names, 1):
        orders(day).write_csv(name)
    flags = ["--target", "outcome", "--id", "order", "--time", "day", "--ignore", "day", "--source", "team"]
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(SystemExit):
        main(["learn", "orders", *names, *flags])


@contextlib.contextmanager
def served(folder: str) -> Iterator[str]:
    """The link to the review page."""
    command = [sys.executable, "-m", "driftsieve", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"page at (\S+)", server.stderr.readline())[1]
        finally:
            server.terminate()


def draw(link: str, into: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 540}, device_scale_factor=1.5)
        page.set_default_timeout(120_000)
        page.goto(link)
        for answered in range(24):
            page.wait_for_selector("main[aria-busy=false]")
            if answered > 7 and page.is_visible("#keep"):  # the suggestion differs from the label
                break
            page.keyboard.press("Enter")
        page.screenshot(path=into / "review.png")
        page.set_viewport_size({"width": 1130, "height": 1040})
        page.click("text=Report")
        page.wait_for_selector("#timeline")
        page.screenshot(path=into / "report.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("into", type=lambda name: Path(name).resolve())
    into = parser.parse_args().into
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        learn_orders()
        with served("orders") as link:
            draw(link, into)

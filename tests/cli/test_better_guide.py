"""The guide "Is it better than my model?", run as it is written."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "better.md"


def without_measures(text):
    return re.sub(r"\d+\.\d+", "N", text)


@pytest.mark.slow
def test_each_step_says_what_the_guide_shows_and_the_switched_model_needs_no_incumbent(cli):
    printed = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```$", GUIDE.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "text":
            assert without_measures(code) in without_measures(printed)
        for line in code.splitlines() if language == "sh" else ():
            printed = cli(*shlex.split(line)[1:]).out
    assert "<img" in Path("evaluation.html").read_text("utf-8")
    week = pl.read_csv("week2.csv")
    made = pl.read_csv("predictions.csv")["prediction"]
    assert (made.filter(week["label"] == "late") == "late").mean() == pytest.approx(0.8, abs=0.08)
    week.drop("old").write_csv("without.csv")
    assert [row["prediction"] for row in cli("predict", "model", "without.csv").rows] == made.to_list()

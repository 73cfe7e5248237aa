"""The guide to a daily pipeline, run as it is written."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "daily.md"


@pytest.mark.slow
def test_the_job_learns_late_labels_and_stops_at_the_broken_feed_with_the_alerts_shown(cli):
    names, printed = {}, ""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```$", GUIDE.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "bash":
            Path("daily.sh").write_text(code)
        elif language == "text":
            assert code in printed
        for line in code.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            if program == "driftsieve":
                cli(*arguments)
            else:
                job = subprocess.run([program, *arguments], env=os.environ | {"PATH": path}, capture_output=True)
                assert job.returncode == line.endswith("# fails"), job.stderr
                printed = job.stdout.decode()
    assert json.loads(Path("learnt-16.json").read_text())["learnt"] == 400
    decided = pl.read_csv("predictions-16.csv").join(pl.read_csv("outcomes-16.csv"), "id")
    assert (decided["prediction"] == decided["label"]).mean() > 0.8
    assert decided["column_1"].is_in(["wind", "hour"]).mean() > 0.8
    assert not Path("predictions-17.csv").exists()
    assert cli("status", "model", "--json").json["rows"] == 17 * 400

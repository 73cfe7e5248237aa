import json

import pytest
from model.recorded import FOLDER, RUNS


@pytest.mark.parametrize("name", RUNS)
def test_each_day_gives_the_recorded_probabilities_audit_and_estimates(name):
    """Processors round differently, and fitted values stop within a tolerance."""
    recorded = map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines())
    for day, expected in zip(RUNS[name](), recorded, strict=True):
        assert day == pytest.approx(expected, abs=5e-3)

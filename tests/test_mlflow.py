"""The recipe of the MLflow guide, run from the page."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_wine

from driftsieve import StreamClassifier

PAGE = Path(__file__).parents[1] / "docs" / "guides" / "mlflow.md"


@pytest.mark.slow
def test_a_model_comes_back_from_mlflow_without_pickle_and_goes_on_learning(tmp_path):
    module, logging, loading = re.findall(r"^```python\n(.*?)^```$", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    store, elsewhere = tmp_path / "store", tmp_path / "elsewhere"
    settings = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")} | {
        "MLFLOW_TRACKING_URI": store.as_uri(),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    }
    (tmp_path / "mlflow_model.py").write_text(module)
    steps = [
        logging,
        "import os; os.mkdir('elsewhere'); os.rename('wine', 'elsewhere/original'); os.remove('mlflow_model.py')",
        loading,
        "answers.to_parquet('elsewhere/answers.parquet'); restored.partial_fit(X + 1, y).save('elsewhere/continued')",
    ]
    subprocess.run([sys.executable, "-c", "\n".join(steps)], cwd=tmp_path, env=settings, check=True)

    X, y = load_wine(return_X_y=True, as_frame=True)
    original, continued = (StreamClassifier.load(elsewhere / name) for name in ("original", "continued"))
    pd.testing.assert_frame_equal(pd.read_parquet(elsewhere / "answers.parquet"), original.decide(X))
    assert (continued.predict_proba(X) == original.partial_fit(X + 1, y).predict_proba(X)).all()
    (logged,) = (path.parent for path in store.rglob("MLmodel"))
    files = [path for path in logged.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
    assert {path.suffix for path in files} - {".lock"} == {"", ".json", ".py", ".txt", ".yaml"}
    assert not any(path.read_bytes().startswith(pickle.PROTO) for path in files)

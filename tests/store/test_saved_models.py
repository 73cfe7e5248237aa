import tarfile

import numpy as np
import pytest
from store.saved_models import FOLDER, rows_for
from support import METHODS

from driftsieve import StreamClassifier
from driftsieve.store.migrations import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_models_of_every_format_open_predict_the_same_and_go_on_learning(version, tmp_path):
    with tarfile.open(FOLDER / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    names = [path.stem for path in tmp_path.glob("*.npy")]
    assert len(names) >= 24 and (version < FORMAT or set(METHODS) <= set(names))
    for name in names:
        model, (x, y) = StreamClassifier.load(tmp_path / name), rows_for(name, 2)
        assert model.predict_proba(x) == pytest.approx(np.load(tmp_path / f"{name}.npy"), abs=1e-4), name
        assert (model.audit(*rows_for(name, 1))["score"] == 0).sum() >= 3, name  # the reviewed rows
        model.partial_fit(x, y).save(tmp_path / name)
        assert StreamClassifier.load(tmp_path / name).status()["rows"] == 3 * len(y), name

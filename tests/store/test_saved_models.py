import json

import numpy as np
import pytest
from store.continued import OPTIONS, going_on
from store.saved_models import rows_for, unpacked
from support import METHODS

from driftsieve import StreamClassifier
from driftsieve.store.migrations import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_models_of_every_format_open_predict_the_same_and_go_on_learning(version, tmp_path):
    unpacked(version, tmp_path)
    names = [path.stem for path in tmp_path.glob("*.npy")]
    assert len(names) >= 24 and (version < FORMAT or set(METHODS) <= set(names))
    for name in names:
        model, (x, y) = StreamClassifier.load(tmp_path / name), rows_for(name, 2)
        assert model.predict_proba(x) == pytest.approx(np.load(tmp_path / f"{name}.npy"), abs=1e-4), name
        assert (model.audit(*rows_for(name, 1))["score"] == 0).sum() >= 3, name  # the reviewed rows
        model.partial_fit(x, y).save(tmp_path / name)
        assert StreamClassifier.load(tmp_path / name).status()["rows"] == 3 * len(y), name


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("method", OPTIONS)
def test_a_released_model_goes_on_learning_as_well_as_it_did(method, version, tmp_path):
    unpacked(version, tmp_path, "continued")
    before = np.array(json.loads((tmp_path / f"{method}.json").read_text()))
    assert (going_on(StreamClassifier.load(tmp_path / method)) >= before - 0.03).all()
    assert going_on(StreamClassifier(method, options=OPTIONS[method]))[0] < before[0] - 0.1  # the past does count

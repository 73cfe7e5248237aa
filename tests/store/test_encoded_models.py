import numpy as np
import pytest
from store.encoded import MODELS, rows_for
from store.saved_models import unpacked

from driftsieve import StreamClassifier
from driftsieve.encoders import backbone


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_models_of_images_and_texts_predict_the_same_and_go_on_learning(version, tmp_path, monkeypatch):
    from huggingface_hub import constants

    unpacked(version, tmp_path, "encoded")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(backbone, "_LOADED", {})
    for name in MODELS:
        x, y = rows_for(name, 1)
        model = StreamClassifier.load(tmp_path / name)
        assert model.predict_proba(x) == pytest.approx(np.load(tmp_path / f"{name}.npy"), abs=1e-4), name
        model.partial_fit(x, y).save(tmp_path / name)
        assert np.array_equal(StreamClassifier.load(tmp_path / name).predict_proba(x), model.predict_proba(x)), name

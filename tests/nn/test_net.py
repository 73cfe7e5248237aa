import numpy as np
import pytest
import torch
from support import blobs, driver, pictures

from driftsieve import InputError, StreamClassifier
from driftsieve.core.space import Space
from driftsieve.nn.views import views_for


def test_growth_keeps_weights_and_optimiser_moments():
    run = driver("finetune")
    run.learn(*blobs(40))
    before = run.state()["method"]["net"]
    run.context.n_classes, run.context.space = 5, Space.of("table", 8)
    run.make_room()
    after = run.state()["method"]["net"]
    assert np.array_equal(
        after["weights"]["body.0.weight"], np.pad(before["weights"]["body.0.weight"], ((0, 0), (0, 2)))
    )
    assert np.array_equal(after["moments"]["2"]["exp_avg"], np.pad(before["moments"]["2"]["exp_avg"], ((0, 2), (0, 0))))


@pytest.mark.parametrize("view", ["weak", "strong", "augmix", "contrastive"])
def test_augmented_pixels_differ_but_keep_their_shape_and_range(view):
    x = pictures(8)[0].transpose(0, 3, 1, 2).copy()
    views = views_for(Space.of("pixels", 3, 20, 20), torch.device("cpu"), mirror=True)
    plain, changed = views.plain(x), getattr(views, view)(x)
    assert changed.shape == plain.shape and changed.min() >= 0 and changed.max() <= 1
    assert not torch.equal(changed, plain)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_is_a_clear_error():
    with pytest.raises(InputError, match="--device cpu"):
        StreamClassifier("er", device="cuda").fit(*blobs(20))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", ["er", "cnldd"])
def test_a_network_trained_on_a_gpu_opens_on_a_cpu(method, tmp_path):
    options = {"network": "resnet18", "width": 8, "epochs": 10}
    StreamClassifier(method, options=options, device="cuda").fit(*pictures(200)).save(tmp_path)
    assert StreamClassifier.load(tmp_path).score(*pictures(40, seed=1)) > 0.9

import numpy as np
import pytest
import torch
from support import blobs, driver, pictures

from driftsieve import InputError, StreamClassifier
from driftsieve.core.space import Space
from driftsieve.nn import device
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


def test_only_passes_that_train_use_bfloat16(monkeypatch):
    monkeypatch.setattr(device, "has_bfloat16", lambda _: True)
    net = driver("er", space=Space.of("pixels", 3, 8, 8), network="convnet").method.net
    types = []
    net.module.body.register_forward_hook(lambda module, inputs, output: types.append(output.dtype))
    net(torch.rand(4, 3, 8, 8))
    net.outputs(np.zeros((4, 3, 8, 8), np.uint8))
    net.guess(torch.rand(4, 3, 8, 8))
    assert types == [torch.bfloat16, torch.float32, torch.float32]
